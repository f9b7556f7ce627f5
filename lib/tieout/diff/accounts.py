"""Under `matching`: keeps accounts apart where the control does not say that there are several."""

from tieout.connectors.relation import SAMPLE_ROWS, Relation
from tieout.control.control import ColumnConfig, Control
from tieout.diff.keyless import ACCOUNT, lacks
from tieout.diff.operands import operand_of
from tieout.errors import ControlError
from tieout.model.plan import Kind
from tieout.sql.schema import loosely


def with_its_account(control: Control, source: Relation, target: Relation) -> Control:
    """Return the control with `account: account`, if the source's column of that name has several accounts.

    If it has one, the target's column counts only where it has that one too, or another that the statements name.
    A ledger's `account` may be 1200, or the payee's IBAN, and nothing would then match.
    """
    if control.account or not control.matching or ACCOUNT in map(loosely, control.ignore_columns or ()):
        return control
    named = ((name, entry) for name, entry in (control.columns or {}).items() if loosely(name) == ACCOUNT)
    name, entry = next(named, (ACCOUNT, None))
    entry = entry or ColumnConfig()
    found = [] if lacks(source.schema, name, entry) else _accounts(source, name, entry)
    stated = source.snapshot.stated
    every = sorted({str(each.account) for each in stated.accounts}) if stated else []  # one may have no line yet
    if len(every) > 1 and not source.snapshot.named.where:
        found = every
    if lacks(target.schema, name, entry):
        if len(found) > 1:
            raise ControlError(
                "account: the source has several accounts, and the target has no column `account`. Map it under "
                "`columns`, as `account: {target: bank_account}`. To match across accounts on purpose, list `account` "
                "in `ignore_columns`"
            )
        return control
    known = found + every if len(every) > 1 else found
    if not found or (len(found) == 1 and not any(_accounts(target, name, entry, each) for each in known)):
        return control
    columns = control.columns and {**control.columns, name: entry}
    return control.model_copy(update={"account": name, "columns": columns})


def _accounts(side: Relation, name: str, entry: ColumnConfig, only: str | None = None) -> list[str]:
    """Return up to two of the side's accounts; or the `only` one, if it has that."""
    operand, dialect = operand_of(name, entry, side.schema, side.settings), side.dialect
    if not operand.stored_as and side.copies_rows:  # its sample has only stored columns
        return [only] if only else ["", ""]
    text = dialect.in_byte_order(dialect.value(operand, Kind.TEXT, "UTC"))
    rows = side.rows_to_sample(SAMPLE_ROWS, {operand.stored_as: [only]} if only and operand.stored_as else {})
    if only:
        sql = f"SELECT {text} AS v FROM {rows} WHERE {text} = {dialect.string(only)} LIMIT 1"
    else:
        sql = f"SELECT DISTINCT {text} AS v FROM {rows} WHERE {text} <> '' LIMIT 2"
    return [account for (account,) in side.snapshot.execute(sql)]
