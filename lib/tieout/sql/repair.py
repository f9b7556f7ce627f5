"""The statements that fix a target's row. Each holds only while the row is as it was seen, so a second run is idle."""

import re
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation

from tieout.errors import ControlError
from tieout.model.discrepancy import Class, Discrepancy
from tieout.model.plan import NATURAL_KIND, NUMBERS, Column, Family, Kind, Plan
from tieout.model.record import JsonObject
from tieout.model.scope import KeyIn
from tieout.sql.dialect import Dialect
from tieout.sql.reading import Reading
from tieout.sql.user_sql import columns_in, table_name

_Values = Mapping[str, str | None]
_WRITTEN_AS_TEXT = {Kind.TEXT, Kind.DATE, Kind.TIME, Kind.BOOLEAN, Kind.UUID, Kind.FLOAT, Kind.TIMESTAMP, *NUMBERS}
_INTEGER_BITS, _DOUBLE_DIGITS = {3: 8, 5: 16, 10: 32}, 15  # the first by a type's digits
_DAY, _CLOCK = "[0-9]{4}-[0-9]{2}-[0-9]{2}", "([01][0-9]|2[0-3]):[0-9:.]+"
_ORDINARY = {Kind.DATE: _DAY, Kind.TIME: _CLOCK, Kind.TIMESTAMP: f"{_DAY} {_CLOCK}"}
_UNREPAIRABLE = {
    Class.DUPLICATE_KEY: "its key is there more than once, and only a person can say which row is right",
    Class.NULL_KEY: "it has no key to find it by",
}


class CannotRepairError(ValueError):
    """Fixing this row would take a guess."""


@dataclass(frozen=True)
class RepairTarget:
    """How a script for one system is written."""

    dialect: Dialect
    table: str
    opening: Sequence[str]  # which gives the session the settings that canonical texts assume
    closing: Sequence[str] = ()
    takes_json_as_text: bool = False
    has_far_dates: bool = False  # infinity, years BC and after 9999, and the time 24:00
    rewritten: str | None = None  # a pattern of what its client would take for a template


def table_of(settings: JsonObject, dialect: Dialect) -> str:
    if "table" not in settings:
        raise ControlError("the target is a query, so no script can say which table to fix: give it a `table`")
    return table_name(str(settings["table"]), dialect, "target.table")


class RepairWriter:
    def __init__(self, repair_target: RepairTarget, plan: Plan, where: str | None) -> None:
        self._repair_target, self._dialect = repair_target, repair_target.dialect
        self._plan = replace(plan, columns=tuple(map(self._in_the_dialect, plan.columns)))
        self._reading = Reading(self._dialect, self._plan, "target", repair_target.table, where)
        # By such a column, a row may be there and hidden, or be hidden once it is added.
        compared = {(column.target.stored_as or "").casefold() for column in plan.columns}
        self._unseen = columns_in(where, self._dialect) - compared if where else set()

    def statement(self, row: Discrepancy) -> str:
        statement = self._statement(row)
        if self._repair_target.rewritten and (found := re.search(self._repair_target.rewritten, statement)):
            raise CannotRepairError(
                f"a name or the `where` has U+{ord(found[0][0]):04X}, which its client would rewrite"
            )
        return statement

    def _statement(self, row: Discrepancy) -> str:
        if self._plan.repeats:
            raise CannotRepairError("keys may repeat, so no statement can name one row")
        if row.class_ in _UNREPAIRABLE:
            raise CannotRepairError(_UNREPAIRABLE[row.class_])
        table, source, target = self._repair_target.table, row.source_row, row.target_row
        needed = row.differing_columns if source and target else [column.name for column in self._plan.columns]
        if any(name not in cells for name in needed for cells in filter(None, (source, target))):
            raise CannotRepairError(
                "its cells have been erased, or the Delta table no longer has them as they were sealed"
            )
        if source and not target:
            if self._unseen:
                raise CannotRepairError(f"the target's `where` reads {min(self._unseen)}, which is not compared")
            names, values = zip(*(self._assignment(column, source) for column in self._plan.columns), strict=True)
            absent = f"NOT EXISTS (SELECT 1 FROM {table} WHERE {self._key(source)})"
            return f"INSERT INTO {table} ({', '.join(names)}) SELECT {', '.join(values)} WHERE {absent}"
        assert target
        if not source:
            if masked := next((column.name for column in self._plan.columns if column.mask), None):
                raise CannotRepairError(f"{masked} is masked, so nothing could show that the row is as it was seen")
            return f"DELETE FROM {table} WHERE {self._as_seen(target)}"
        if not row.differing_columns:
            raise CannotRepairError("it lies in another period, though no compared column differs")
        changes = (" = ".join(self._assignment(self._plan[name], source)) for name in row.differing_columns)
        return f"UPDATE {table} SET {', '.join(changes)} WHERE {self._as_seen(target)}"

    def _in_the_dialect(self, column: Column) -> Column:
        """An engine that read the target may have quoted its names in another way."""
        stored = column.target.stored_as
        return replace(column, target=replace(column.target, sql=self._dialect.column(stored))) if stored else column

    def _key(self, values: _Values) -> str:
        found = self._reading.condition(KeyIn((tuple(str(values[column.name]) for column in self._plan.key),)))
        if found == "FALSE":
            raise CannotRepairError("the target's key cannot hold its key")
        return found

    def _as_seen(self, target: _Values) -> str:
        seen = (column for column in self._plan.values if column.name in target and not column.mask)
        guards = (self._guard(column, target[column.name]) for column in seen)
        return " AND ".join(filter(None, [self._key(target), *guards, self._reading.where]))

    def _guard(self, column: Column, text: str | None) -> str:
        if column.kind is Kind.FLOAT and text is not None:  # whose text is the engine's, and not the system's
            return f"{self._reading.value(column)} = {self._dialect.text_to_double(self._dialect.string(text))}"
        own = self._reading.text(column)
        return (
            f"({own}) IS NULL" if text is None else f"{self._dialect.in_byte_order(own)} = {self._dialect.string(text)}"
        )

    def _assignment(self, column: Column, source: _Values) -> tuple[str, str]:
        if reason := self._obstacle(column):
            raise CannotRepairError(f"{column.name} is {reason}")
        target, text = column.target, source[column.name]
        if text is None:
            return target.sql, "NULL"
        is_far = column.kind in _ORDINARY and not re.fullmatch(_ORDINARY[column.kind], text)
        if not _holds(column, text) or (is_far and not self._repair_target.has_far_dates):
            raise CannotRepairError(f"{column.name}: the target's {target.type.name} cannot hold the source's value")
        return target.sql, self._dialect.literal(text, target.type)

    def _obstacle(self, column: Column) -> str | None:
        target = column.target
        if column.mask:
            return "masked"
        if target.stored_as is None or target.factor or column.trim or column.ignore_case:
            return "mapped, so what was compared is not what is stored"
        natural = NATURAL_KIND.get(target.type.family)
        if natural is not column.kind and not {natural, column.kind} <= NUMBERS:
            return f"compared as {column.kind}, and stored as {target.type.name}"
        if target.type.family is Family.TIMESTAMP and target.zone != "UTC" and not column.same_wall_clock:
            return f"a clock time of {target.zone}, which can stand for two moments"
        json = target.type.family is Family.JSON and self._repair_target.takes_json_as_text
        return (
            None if json or column.kind in _WRITTEN_AS_TEXT else f"of the type {target.type.name}, which is not written"
        )


def _holds(column: Column, text: str) -> bool:
    """Whether the target would store the value as it is, and neither round nor cut it."""
    stored = column.target.type
    if column.kind in NUMBERS:
        try:
            number = Decimal(text)
        except InvalidOperation:
            return False
        if stored.family is Family.INTEGER:
            half = 2 ** (_INTEGER_BITS.get(stored.digits or 0, 64) - 1)
            return "." not in text and number.is_finite() and -half <= number < half
        places = len(text.partition(".")[2])
        fits = stored.digits is None or number.adjusted() < stored.digits
        return number.is_finite() and fits and (stored.scale is None or places <= stored.scale)
    if column.kind is Kind.FLOAT and (stored.digits or _DOUBLE_DIGITS) < _DOUBLE_DIGITS:
        return array("f", [float(text)])[0] == float(text)
    if column.kind in (Kind.TIMESTAMP, Kind.TIME):
        return len(text.partition(".")[2]) <= (6 if stored.scale is None else stored.scale)
    return column.kind is not Kind.TEXT or stored.digits is None or len(text) <= stored.digits
