"""Gives each column one comparison type, and refuses what cannot be compared before anything is scanned."""

from dataclasses import replace
from decimal import Decimal, InvalidOperation

from tieout.control.control import ColumnConfig, Control
from tieout.control.values import seconds
from tieout.diff.keyless import ACCOUNT, OneSided, currency_among, for_matching
from tieout.diff.operands import operand_of
from tieout.diff.schema_warnings import narrowing, uncompared, unmapped
from tieout.errors import ControlError, NeedsSparkError
from tieout.model.plan import (
    MONEY_DIGITS,
    MONEY_SCALE,
    NATURAL_KIND,
    NUMBERS,
    ROLES,
    Column,
    Family,
    Kind,
    Operand,
    Plan,
    Role,
)
from tieout.model.words import did_you_mean
from tieout.sql.dialect import CONVERTS_FROM, Dialect
from tieout.sql.schema import Schema, loosely, require_one_currency

MAX_COLUMNS = 700
_MIXED: dict[frozenset[Kind | None], Kind] = {
    frozenset({Kind.INTEGER, Kind.DECIMAL}): Kind.DECIMAL,
    frozenset({Kind.INTEGER, Kind.BOOLEAN}): Kind.BOOLEAN,  # a number other than 0 and 1 equals neither
    frozenset({Kind.UUID, Kind.TEXT}): Kind.TEXT,
    frozenset({None, Kind.TEXT}): Kind.TEXT,  # a type with no rule of its own
    frozenset({None, Kind.JSON}): Kind.JSON,
}
_OFFERED = (Kind.DATE, Kind.TIMESTAMP, Kind.DECIMAL, Kind.FLOAT, Kind.BOOLEAN, Kind.UUID, Kind.JSON, Kind.TEXT)


def make_plan(control: Control, source: Schema, target: Schema) -> Plan:
    entries = column_entries(control, source, target)
    if len(entries) > MAX_COLUMNS:
        raise ControlError(f"columns: {len(entries)} are more than the {MAX_COLUMNS} of one control: split it")
    columns, problems = [], []
    for name, entry in entries.items():
        try:
            columns.append(_column(control, name, entry, source, target))
        except NeedsSparkError:
            raise  # as it is, so that `auto` hands the run over
        except ControlError as error:
            problems.append(str(error))
    if problems:
        raise ControlError("\n".join(problems))
    named = {
        setting: tuple(_entry_name(name, entries, setting) for name in names)
        for setting, names in control.named_columns().items()
    }
    if control.matching and not control.currency and (stated := currency_among(entries)):
        named["currency"] = (stated,)
    period, amount, currency = (named.get(setting, (None,))[0] for setting in ("period", "amount", "currency"))
    if control.matching:
        columns = [_in_capitals(each, source, target) if each.name == currency else each for each in columns]
    ignored = _ignored(control)
    warnings = [
        *unmapped(columns, source, {*ignored, *control.source.added_columns}),
        *unmapped(columns, target, {*ignored, *control.target.added_columns}),
        *narrowing(columns),
    ]
    if control.matching:
        warnings = []
    elif control.source.summarize or control.target.summarize:  # most columns of detail have no place in a summary
        summaries = (each for each in (source, target) if not control.side(each.role).summarize)
        warnings = [warning for each in summaries for warning in unmapped(columns, each, ignored)]
    plan = Plan(tuple(columns), named["key"], control.timezone, period, amount, currency, named["segments"])
    plan = replace(plan, account_name=named.get("account", (None,))[0])
    _check_roles(plan, named)
    plan = _with_clear_keys(plan)
    _check_waivers(control, plan)
    further = named.get("amount", ())[1:]
    excused = {*ignored, *control.source.added_columns}
    lost = () if control.columns or control.matching else tuple(uncompared(columns, source, excused))
    repeats = control.repeats is not None
    return replace(plan, warnings=tuple(warnings), repeats=repeats, further_amounts=further, lost_columns=lost)


def _in_capitals(currency: Column, source: Schema, target: Schema) -> Column:
    """`eur` is `EUR`. No rule matches across currencies, so otherwise nothing would match."""

    def capitals(operand: Operand, dialect: Dialect) -> Operand:
        if operand.type.family is not Family.TEXT:
            return operand
        sql = f"UPPER({dialect.trim(dialect.stored(operand))})"
        return replace(operand, sql=sql, type=replace(operand.type, name="text"))

    return replace(
        currency, source=capitals(currency.source, source.dialect), target=capitals(currency.target, target.dialect)
    )


def _check_waivers(control: Control, plan: Plan) -> None:
    compared = [column.name for column in plan.values]
    for waiver in control.waivers or ():
        for name in (name for name in waiver.columns or () if name not in compared):
            fix = did_you_mean(name, compared) or f"give one of {', '.join(compared[:40])}"
            raise ControlError(f"waivers: {waiver.name!r} names {name!r}, which is not a compared column: {fix}")


def column_entries(control: Control, source: Schema, target: Schema) -> dict[str, ColumnConfig]:
    given = {name: entry or ColumnConfig() for name, entry in (control.columns or {}).items()}
    entries = _shared(control, source, target) if control.columns is None else given
    for name, entry in (each for each in given.items() if each[1].aggregate == "count"):
        named = (role for role in ROLES if getattr(entry, role) or getattr(entry, f"{role}_sql"))
        counting = {role for role in ROLES if control.side(role).summarize} - set(named)
        entries[name] = OneSided(**entry.model_dump(by_alias=True), lacking=tuple(counting))
    return for_matching(control, entries, source, target) if control.matching else entries


def _shared(control: Control, source: Schema, target: Schema) -> dict[str, ColumnConfig]:
    for heading in source.repeated:
        if heading not in target.repeated and target.find(heading):
            source.find(heading)  # which says that it is not one column
    entries, taken = {}, set()
    exact = source.columns.keys() & target.columns.keys()
    ignored = _ignored(control)
    if not control.account and any(ACCOUNT in control.side(role).added_columns for role in ROLES):
        ignored.add(ACCOUNT)  # the other side's may be a ledger's, or the payee's
    for stored in (name for name in source.columns if loosely(name) not in ignored):
        partner = target.find(stored)
        if partner is not None and partner not in taken and (stored in exact or partner not in exact):
            taken.add(partner)
            name = stored.lower() if stored.isupper() and stored.lower() not in source.columns else stored
            entries[name] = ColumnConfig(source=stored, target=partner)
    return entries


def _ignored(control: Control) -> set[str]:
    """A column that the control uses, as its key for one, is compared even if it is listed."""
    used = {loosely(name) for names in control.named_columns().values() for name in names}
    return set(map(loosely, control.ignore_columns or ())) - used


def _entry_name(name: str, entries: dict[str, ColumnConfig], setting: str) -> str:
    found = [name] if name in entries else [entry for entry in entries if loosely(entry) == loosely(name)]
    if len(found) != 1:
        fix = " Or ".join(filter(None, [did_you_mean(name, entries), "map it under `columns`"]))
        raise ControlError(f"{setting}: the two sides do not both have a column {name!r}: {fix}")
    return found[0]


def _column(control: Control, name: str, entry: ColumnConfig, source: Schema, target: Schema) -> Column:
    operands = operand_of(name, entry, source, control.source), operand_of(name, entry, target, control.target)
    require_one_currency(name, [operand.type for operand in operands])
    kind = _kind(name, entry, *operands)
    for operand, schema in zip(operands, (source, target), strict=True):
        if reason := schema.dialect.refusal(operand, kind):
            raise ControlError(f"columns.{name}: {reason}: convert it yourself in `{schema.role}_sql`")
    has_text = any(operand.type.family is Family.TEXT for operand in operands)
    if (entry.trim and not has_text) or (entry.ignore_case and kind is not Kind.TEXT):
        raise ControlError(f"columns.{name}: `trim` and `ignore_case` are for text, and this is {kind}: remove it")
    if entry.mask and (entry.tolerance or kind in (Kind.JSON, Kind.FLOAT)):
        raise ControlError(f"columns.{name}: a masked column is compared exactly, as text: no tolerance, json or float")
    if entry.aggregate == "running_sum" and control.source.summarize and control.target.summarize:
        raise ControlError(f"columns.{name}: both sides are detail, so compare their `sum`")
    return Column(name, kind, *operands, _tolerance(name, entry, kind), entry.trim, entry.ignore_case, entry.mask)


def _kind(name: str, entry: ColumnConfig, source: Operand, target: Operand) -> Kind:
    families = {source.type.family, target.type.family}
    pair = f"the source's {source.type.name} and the target's {target.type.name}"
    possible = [kind for kind in _OFFERED if families <= CONVERTS_FROM[kind]]
    naturals = frozenset(NATURAL_KIND.get(family) for family in families)
    kind = Kind(entry.as_) if entry.as_ else next(iter(naturals)) if len(naturals) == 1 else _MIXED.get(naturals)
    if naturals == {None} and source.type.name.partition("(")[0] == target.type.name.partition("(")[0]:
        kind = kind or Kind.TEXT
    if kind is None or not families <= CONVERTS_FROM[kind]:
        options = " or ".join(f"`as: {option}`" for option in possible)
        how = f" as {kind}" if kind else " as they are"
        raise ControlError(f"columns.{name}: {pair} cannot be compared{how}: give it {options}")
    if entry.aggregate in ("sum", "running_sum") and kind is Kind.INTEGER:
        return Kind.DECIMAL  # since a sum may not fit
    if source.factor or target.factor:
        if kind not in (*NUMBERS, Kind.FLOAT):
            raise ControlError(f"columns.{name}: a factor needs numbers, not {pair}: add `as: decimal` or remove it")
        return Kind.DECIMAL if kind is Kind.INTEGER else kind
    return kind


def _tolerance(name: str, entry: ColumnConfig, kind: Kind) -> Decimal | None:
    if entry.tolerance is None:
        return None
    if kind is Kind.TIMESTAMP:
        tolerance, example = seconds(entry.tolerance), "a duration such as 2s or 500ms"
    elif kind in (*NUMBERS, Kind.FLOAT):
        example = f"a number such as 0.005, with at most {MONEY_SCALE} decimals"
        try:
            tolerance = Decimal(entry.tolerance)
        except InvalidOperation:
            tolerance = None
    else:
        raise ControlError(f"columns.{name}.tolerance: it is for numbers and timestamps, and this is {kind}")
    if tolerance is None or not tolerance.is_finite() or not 0 <= tolerance < 10**MONEY_DIGITS:
        raise ControlError(f"columns.{name}.tolerance: give {example}")
    if -int(tolerance.as_tuple().exponent) > MONEY_SCALE:
        raise ControlError(f"columns.{name}.tolerance: give {example}")
    return tolerance


def _with_clear_keys(plan: Plan) -> Plan:
    """A run looks its keys up, so a masked one is masked only as it is stored: see `KeyMask`."""
    return replace(plan, columns=tuple(replace(c, mask=False) if c.name in plan.key_names else c for c in plan.columns))


def _check_roles(plan: Plan, named: dict[str, tuple[str, ...]]) -> None:
    for setting, names in named.items():
        for column in (plan[name] for name in names):
            if column.mask and setting not in ("matching", "key"):
                raise ControlError(
                    f"{setting}: {column.name} is stored to find and add up rows, so it cannot be masked"
                )
            if setting != "amount" and column.kind in (Kind.FLOAT, Kind.JSON):
                raise ControlError(f"{setting}: {column.name} is {column.kind}: give it `as: text` or `as: decimal`")
    if any(column.tolerance is not None for column in plan.key):
        raise ControlError("key: a key is matched exactly: remove its `tolerance`")
    for amount in (plan[name] for name in named.get("amount", ()) if plan[name].kind not in NUMBERS):
        raise ControlError(f"amount: {amount.name} is {amount.kind}, and money is exact: give it `as: decimal`")
    if plan.period and plan.period.kind not in (Kind.DATE, Kind.TIMESTAMP):
        raise ControlError(f"period: {plan.period.name} is {plan.period.kind}: give it `as: date` or `as: timestamp`")


def dated_roles(plan: Plan) -> list[Role]:
    """The sides that know a row's day but not its time."""
    period = plan.period
    assert period
    by_text = period.kind is Kind.DATE
    return [
        role
        for role in ROLES
        if (family := period.operand(role).type.family) is Family.DATE or (family is Family.TEXT and by_text)
    ]
