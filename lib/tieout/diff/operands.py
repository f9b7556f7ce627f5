"""Finds what an entry of `columns` reads on one side: a column, an expression, or an amount in two columns."""

from dataclasses import replace

from tieout.control.control import ColumnConfig
from tieout.control.sides import SideOptions
from tieout.diff.keyless import OneSided
from tieout.errors import ControlError
from tieout.model.patterns import portable
from tieout.model.plan import ColumnType, Family, Operand
from tieout.sql.schema import Schema, require_one_currency
from tieout.sql.stops import NEGATIVE_DEBIT, TWO_SIGNS, UNKNOWN_MARK

_MAX_DIGITS, _SAFE_SCALE = 38, 6  # past the first, Spark keeps no more decimals than the second


def operand_of(name: str, entry: ColumnConfig, schema: Schema, side: SideOptions) -> Operand:
    role = schema.role
    parts = parts_of(name, entry, schema)
    if isinstance(entry, OneSided) and role in entry.lacking:
        if entry.aggregate == "count":
            return Operand("1", ColumnType(Family.INTEGER, "int", 1, 0, whole=True))
        return Operand(schema.dialect.cast_text("NULL"), ColumnType(Family.TEXT, "text"))
    if sql := getattr(entry, f"{role}_sql"):
        operand = schema.expression(sql, f"columns.{name}.{role}_sql")
    elif parts.keys() == {"value"}:
        operand = parts["value"]
    else:
        for part, each in parts.items():
            if part != "sign" and each.type.family not in (Family.INTEGER, Family.DECIMAL, Family.FLOAT):
                raise ControlError(
                    f"columns.{name}: {each.stored_as} is {each.type.name}, and no number: convert it in `{role}_sql`"
                )
        operand = _signed(name, parts, schema, side) if "sign" in parts else _net(name, parts, schema, side)
        operand = replace(operand, made_of=tuple((part, str(each.stored_as)) for part, each in parts.items()))
    if pattern := getattr(entry, f"{role}_pattern"):
        found = schema.dialect.extract(schema.dialect.own_text(operand), portable(pattern))
        made_of = ((f"{pattern} in", operand.stored_as or operand.sql),)
        operand = Operand(f"NULLIF({found}, '')", ColumnType(Family.TEXT, "text"), schema.zone, made_of=made_of)
    if entry.aggregate == "count" and side.summarize:
        counted = f"CASE WHEN {operand.sql} IS NOT NULL THEN 1 END"
        made_of = (("values of", operand.stored_as or operand.sql),)
        operand = Operand(counted, ColumnType(Family.INTEGER, "int", 1, 0, whole=True), made_of=made_of)
    factor = getattr(entry, f"{role}_factor")
    return replace(operand, factor=None if factor == 1 else factor)


def parts_of(name: str, entry: ColumnConfig, schema: Schema) -> dict[str, Operand]:
    """The stored columns that the entry names on that side, by their part in it."""
    return {
        part: schema.column(stored, f"columns.{name}" + (f".{schema.role}_{part}" if part != "value" else ""))
        for part, stored in entry.names(schema.role, name).items()
    }


def _number(operand: Operand, schema: Schema) -> str:
    sql = schema.dialect.stored(operand)
    return f"CAST({sql} AS DECIMAL(19, 0))" if operand.type.family is Family.INTEGER else sql


def _result(name: str, operands: list[Operand], schema: Schema) -> ColumnType:
    """A type that holds the difference of the operands."""
    types = [operand.type for operand in operands]
    require_one_currency(name, types)
    currency = next((each.currency for each in types if each.currency), None)
    if any(each.family is Family.FLOAT for each in types):
        return ColumnType(Family.FLOAT, "double", 15, currency=currency)
    if any(each.digits is None or each.scale is None for each in types):
        return ColumnType(Family.DECIMAL, "decimal", currency=currency)
    digits, scale = 1 + max(each.digits or 0 for each in types), max(each.scale or 0 for each in types)
    if digits + scale > _MAX_DIGITS and scale > _SAFE_SCALE and schema.dialect.decimal_text:
        raise ControlError(f"columns.{name}: it needs over {_MAX_DIGITS} digits: work it out in `{schema.role}_sql`")
    return ColumnType(Family.DECIMAL, "decimal", digits, scale, currency=currency)


def _net(name: str, parts: dict[str, Operand], schema: Schema, side: SideOptions) -> Operand:
    """Credit minus debit. An empty one counts as nothing, and two empty ones are NULL.

    A debit of -240 is money out at one bank, and a reversal in a ledger. Unless `debits` says which, it stops the read.
    """
    credit, debit = (_number(parts[part], schema) if part in parts else None for part in ("credit", "debit"))
    out = debit if side.debits == "negative" else f"(-{debit})"
    if debit and side.debits is None:
        sign = f"CASE WHEN {debit} < 0 THEN '{NEGATIVE_DEBIT.format(role=schema.role)}' ELSE '1' END"
        out = f"(CASE WHEN {schema.dialect.cast_integer(sign, 32)} > 0 THEN -{debit} END)"
    sql = credit or str(out)
    if credit and debit:
        sql = f"(CASE WHEN {debit} IS NULL THEN {credit} WHEN {credit} IS NULL THEN {out} ELSE {credit} + {out} END)"
    return Operand(sql, _result(name, list(parts.values()), schema), schema.zone)


def _signed(name: str, parts: dict[str, Operand], schema: Schema, side: SideOptions) -> Operand:
    """A row whose sign is in doubt stops the read, by a cast that fails with words which say so."""
    role, dialect = schema.role, schema.dialect
    if not side.negative_marks:
        raise ControlError(f"columns.{name}.{role}_sign: give `{role}.negative_marks`, such as [DR]")
    amount = _number(parts["value"], schema)
    mark = f"COALESCE({dialect.lower(dialect.trim(dialect.own_text(parts['sign'])))}, '')"
    negative, positive = (
        f"{mark} IN ({', '.join(dialect.lower(dialect.string(each.strip())) for each in marks)})"
        for marks in (side.negative_marks, side.positive_marks or ("",))
    )
    sign = (
        f"CASE WHEN {amount} IS NULL OR {amount} = 0 THEN '1' "
        f"WHEN {amount} < 0 THEN '{TWO_SIGNS.format(role=role)}' "
        f"WHEN {negative} THEN '-1' WHEN {positive} THEN '1' "
        f"ELSE '{UNKNOWN_MARK.format(role=role)}' END"
    )
    sql = f"(CASE WHEN {dialect.cast_integer(sign, 32)} < 0 THEN -{amount} ELSE {amount} END)"
    return Operand(sql, _result(name, [parts["value"]], schema), schema.zone)
