"""Copies rows from the database when a query first needs them, and checks each copy before it is used."""

import re
import threading
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from itertools import pairwise

import pyarrow as pa

from tieout.connectors.copied.driver import Driver, driver_errors
from tieout.connectors.copied.fields import Field
from tieout.connectors.handover import Handover
from tieout.connectors.view import View
from tieout.errors import RunError
from tieout.model.plan import MOMENTS, Family, Role
from tieout.model.words import counted
from tieout.runtime.location import Location

_FLOAT_ERROR = Decimal("1e-9")  # of the sum of the sizes, where the database adds floats


@dataclass(frozen=True)
class CopyRequest:
    """Some columns of some rows."""

    fields: tuple[Field, ...]
    relation: str
    where: str | None = None  # the user's, on the relation's own columns
    conditions: frozenset[str] = frozenset()  # on the fields
    limit: int = 0
    amounts: tuple[Field, ...] = field(default=(), compare=False)  # which are summed
    cut_along: tuple[Field, ...] = field(default=(), compare=False)  # one field or none, for parallel reads
    period: str = field(default="TRUE", compare=False)  # the engine's SQL for what the conditions say of the period

    def select(self, items: str, conditions: Sequence[str] = ()) -> str:
        columns = ", ".join(f"{each.sql} AS {each.alias}" for each in self.fields)
        rows = f"SELECT {columns} FROM {self.relation}" + (f" WHERE {self.where}" if self.where else "")
        where = " AND ".join([*sorted(self.conditions), *conditions])
        return f"SELECT {items} FROM ({rows}) tieout_rows" + (f" WHERE {where}" if where else "")

    def covers(self, other: "CopyRequest") -> bool:
        has_rows = self.where in (None, other.where) and self.conditions <= other.conditions and not self.limit
        return self == other or (has_rows and self.relation == other.relation and {*other.fields} <= {*self.fields})


@dataclass
class _Copy:
    wanted: CopyRequest
    selects: list[str]
    name: str = ""  # in the engine
    is_confirmed: bool = False


class Copies:
    def __init__(
        self,
        role: Role,
        driver: Driver,
        view: View,
        handover: Handover,
        keep: Callable[[Sequence[str]], None],
        rows_per_reader: int,
    ) -> None:
        """`keep` is given the database's statements, for the evidence."""
        self._role, self._driver, self._view, self._handover, self._keep = role, driver, view, handover, keep
        self._rows_per_reader, self._place = rows_per_reader, f"the {role} ({driver.address})"
        self._prefix = f"tieout_{role}_{uuid.uuid4().hex[:12]}"
        self._names: dict[CopyRequest, int] = {}
        self._made: list[_Copy] = []
        self._turn = threading.RLock()

    def name(self, wanted: CopyRequest) -> str:
        """Return a name that stands for the rows in the engine's SQL, until `resolved` replaces it."""
        with self._turn:
            return f"{self._prefix}_{self._names.setdefault(wanted, len(self._names))}"

    def wanted_in(self, sql: str) -> list[CopyRequest]:
        return [list(self._names)[int(number)] for number in re.findall(rf"\b{self._prefix}_(\d+)\b", sql)]

    def resolved(self, sql: str) -> str:
        """Make the copies that the engine's statement names, unless earlier ones have their rows."""

        def relation(found: re.Match[str]) -> str:
            wanted = list(self._names)[int(found[1])]
            return self._typed(
                next((each for each in self._made if each.wanted.covers(wanted)), None) or self._make(wanted)
            )

        with self._turn:
            return re.sub(rf"\b{self._prefix}_(\d+)\b", relation, sql)

    def read_again(self) -> None:
        """Read each new copy a second time, and raise if it differs. This is for a database that is not pinned."""
        with self._turn:
            for copy in (each for each in self._made if not (each.is_confirmed or each.wanted.limit)):
                again, folder = self._copied(copy)
                first, second = (f"SELECT * FROM {name}" for name in (copy.name, again))
                counts = [
                    f"SELECT COUNT(*) FROM ({rows}) AS t" for rows in (f"{first} EXCEPT ALL {second}", first, second)
                ]
                ((lost, before, after),) = self._view.execute(f"SELECT {', '.join(f'({each})' for each in counts)}")
                folder.remove()
                if lost or before != after:
                    raise RunError(
                        f"the {self._role} changed while it was read, and tieout cannot pin it: run again when its "
                        "load is done, or read a copy that stands still"
                    )
                copy.is_confirmed = True

    def forget(self) -> None:
        self._made = []

    def statements(self, wanted: CopyRequest, conditions: Sequence[str] = ()) -> tuple[str, str]:
        """Return the database's statements for the rows, and for their totals."""
        product = self._driver.product
        rows = wanted.select(", ".join(f"{each.sent} AS v{at}" for at, each in enumerate(wanted.fields)), conditions)
        figures = ["COUNT(*)"]
        for each in wanted.amounts:
            number = product.decimal.format(each.alias, each.type.scale)
            figures += [f"SUM({number})", f"SUM(ABS({number}))" if product.is_loosely_typed else "0"]
        items = [product.text.format(figure) for figure in figures]
        for each in self._cuts_along(wanted):
            items += [(each.printing or "{0}").format(f"{end}({each.alias})") for end in ("MIN", "MAX")]
        totals = wanted.select(", ".join(f"{item} AS v{at}" for at, item in enumerate(items)))
        return product.first_rows.format(rows, wanted.limit) if wanted.limit else rows, totals

    def _make(self, wanted: CopyRequest) -> _Copy:
        rows, totals = self.statements(wanted)
        copy, figures = _Copy(wanted, [rows]), None
        if not wanted.limit:
            self._keep([totals])
            with driver_errors(self._place, reading=True):
                (figures,) = self._driver.query(totals)
                if self._driver.product.warnings and not self._driver.sees_warnings:
                    self._driver.query(wanted.select(", ".join(f"MAX(LENGTH({each.alias}))" for each in wanted.fields)))
            if parts := self._parts(wanted, int(figures[0]), figures[1 + 2 * len(wanted.amounts) :]):
                copy.selects = [self.statements(wanted, [part])[0] for part in parts]
        self._keep(copy.selects)
        copy.name, _ = self._copied(copy)
        self._require_exact(copy)
        if figures:
            self._require_totals(copy, figures)
        self._made.append(copy)
        return copy

    def _copied(self, copy: _Copy) -> tuple[str, Location]:
        schema = pa.schema((each.alias, each.sent_type(self._driver.product)) for each in copy.wanted.fields)
        folder, name = self._handover.new_folder(), f"tieout_copy_{uuid.uuid4().hex}"
        with driver_errors(self._place, reading=True):
            self._driver.copy(copy.selects, schema, folder)
        self._view.attach(name, folder, schema)
        return name, folder

    def _typed(self, copy: _Copy) -> str:
        items = (item for each in copy.wanted.fields for item in each.restored(self._view.dialect))
        return f"(SELECT {', '.join(items)} FROM {copy.name}) AS tieout_rows"

    def _require_exact(self, copy: _Copy) -> None:
        tests = {each: test for each in copy.wanted.fields if (test := each.is_exact(self._view.dialect))}
        counts = [f"COUNT({each.alias}) - COUNT(CASE WHEN {test} THEN 1 END)" for each, test in tests.items()]
        inexact = self._view.execute(f"SELECT {', '.join(counts)} FROM {copy.name}")[0] if tests else ()
        for each, count in zip(tests, inexact, strict=True):
            if count:
                raise RunError(
                    f"the {self._role}'s {each.label} ({each.declared}) has {counted(count, 'value')} that "
                    "tieout cannot "
                    f"carry exactly as {each.type.name}: round it or cast it to text, in `{self._role}_sql`"
                )

    def _require_totals(self, copy: _Copy, figures: Sequence[str | None]) -> None:
        wanted, dialect = copy.wanted, self._view.dialect
        sums = (f"SUM(CAST({each.alias} AS DECIMAL(38, {each.type.scale})))" for each in wanted.amounts)
        items = ["COUNT(*)", f"COUNT(CASE WHEN {wanted.period} THEN 1 END)", *map(dialect.cast_text, sums)]
        ((rows, in_the_period, *ours),) = self._view.execute(f"SELECT {', '.join(items)} FROM {self._typed(copy)}")
        why = "it changed meanwhile, or the read was cut short. Run again"
        if rows != int(figures[0] or 0):
            raise RunError(f"read {rows:,} rows of the {self._role}, which itself counts {figures[0]}: {why}")
        for at, each in enumerate(wanted.amounts):
            own, theirs, size = (Decimal(text or 0) for text in (ours[at], *figures[1 + 2 * at : 3 + 2 * at]))
            if own != theirs and not abs(own - theirs) < size * _FLOAT_ERROR:
                raise RunError(
                    f"the {self._role}'s own sum of {each.label} is not that of the rows that it sent: {why}"
                )
        if in_the_period != rows:
            raise RunError(
                f"the {self._role} sent {counted(rows - in_the_period, 'row')} of another period than it was "
                "asked for, so it "
                "reads times otherwise than tieout does: set its sessions' time zone to UTC"
            )

    def _cuts_along(self, wanted: CopyRequest) -> list[Field]:
        return list(wanted.cut_along) if self._driver.readers > 1 else []

    def _parts(self, wanted: CopyRequest, rows: int, ends: Sequence[str | None]) -> list[str]:
        """Cut the span between the lowest and the highest value evenly. The first part also has the NULLs."""
        count, bounds = min(self._driver.readers, rows // self._rows_per_reader), list[str]()
        if count < 2 or not (ends and all(ends)):
            return []
        (along,) = self._cuts_along(wanted)
        with suppress(ValueError, ArithmeticError):  # such as infinity, which `_require_exact` will report
            if along.type.family in MOMENTS:
                first, last = (datetime.fromisoformat(str(each)[:19]) for each in ends)
                length = 10 if along.type.family is Family.DATE else 19
                moments = (str(first + (last - first) * n / count)[:length] for n in range(1, count))
                bounds = [self._driver.product.moment(each, along.type.family) for each in moments]
            else:
                low, high = (int(Decimal(str(each))) for each in ends)
                bounds = [str(low + (high - low) * n // count) for n in range(1, count)]
        column, bounds = along.alias, list(dict.fromkeys(bounds))
        middle = (f"{column} >= {low} AND {column} < {high}" for low, high in pairwise(bounds))
        return [f"({column} < {bounds[0]} OR {column} IS NULL)", *middle, f"{column} >= {bounds[-1]}"] if bounds else []
