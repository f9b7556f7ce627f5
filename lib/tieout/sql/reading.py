"""One side of a plan as SQL: its relation, its columns, and the conditions of a scope."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import assert_never

from tieout.model import scope as s
from tieout.model.period import ONE_DAY, Period
from tieout.model.plan import NUMBERS, Column, ColumnType, Family, Kind, Operand, Plan, Role
from tieout.sql.dialect import Dialect

_LIST_ITEMS = 10_000  # Snowflake takes 16,384 in one list
_SAFE_INTEGER = 2**61


@dataclass(frozen=True)
class Reading:
    """Builds the SQL that reads one side for one plan. It runs nothing."""

    dialect: Dialect
    plan: Plan
    role: Role
    relation: str
    where: str | None = None
    arrived: Operand | None = None
    updated: Operand | None = None
    cutoff: datetime | None = None
    indexed: bool = False  # the side can seek a range of the key

    def select(self, items: str, scope: s.Scope, sampling: str = "") -> str:
        conditions = [self.where, *(self.condition(condition) for condition in scope)]
        where = " AND ".join(condition for condition in conditions if condition)
        return f"SELECT {items} FROM {self.relation_for(scope)}{sampling}" + (f" WHERE {where}" if where else "")

    def relation_for(self, scope: s.Scope) -> str:
        """Return a relation that has at least the scope's rows."""
        return self.relation

    def value(self, column: Column) -> str:
        return self.dialect.column_value(column, self.role, self.plan.zone)

    def text(self, column: Column) -> str:
        return self.dialect.column_text(column, self.role, self.plan.zone)

    def wire(self, column: Column) -> str:
        return self.dialect.column_wire(column, self.role, self.plan.zone)

    def ordered(self, column: Column) -> str:
        """The column in an order, and with an equality, that every system agrees on."""
        return self.value(column) if column.whole else self.dialect.in_byte_order(self.text(column))

    def utc_text(self, operand: Operand) -> str:
        return self.dialect.render(self.dialect.value(operand, Kind.TIMESTAMP, self.plan.zone), Kind.TIMESTAMP)

    @property
    def key_text(self) -> str:
        """The key as one text. It is only ever hashed to choose rows, so two keys may share it."""
        return self.dialect.joined("'|'", [f"COALESCE({self.text(column)}, '')" for column in self.plan.key])

    @property
    def late(self) -> str | None:
        if not (self.arrived and self.cutoff):
            return None
        return f"{self.arrived.sql} > {self.dialect.moment(self.cutoff, self.arrived)}"

    @property
    def stamps(self) -> list[Operand]:
        """The columns that say when a row changed. What reaches the target late is the matter of `late_arrivals`."""
        return [each for each in (self.updated, self.arrived if self.role == "source" else None) if each]

    @property
    def period_operand(self) -> Operand:
        """The period as a date, a zoneless timestamp or an instant: bare, wherever it is stored so."""
        assert self.plan.period
        column = self.plan.period
        operand = column.operand(self.role)
        if operand.type.family is not Family.TEXT:
            return operand
        family = Family.DATE if column.kind is Kind.DATE else Family.TIMESTAMP
        return Operand(f"({self.value(column)})", ColumnType(family, family.value))

    def condition(self, condition: s.Condition) -> str:  # noqa: C901 - one case each
        match condition:
            case s.During(periods):
                return _any([self._during(period) for period in periods])
            case s.Outside(periods):
                return f"(NOT {self.condition(s.During(periods))} OR {self.period_operand.sql} IS NULL)"
            case s.Before(period):
                return f"{self.period_operand.sql} < {self._bounds(period)[0]}"
            case s.KeyIn(keys):
                return self._among(keys)
            case s.NullKey(wanted):
                null = _any([f"{column.operand(self.role).sql} IS NULL" for column in self.plan.key])
                return null if wanted else f"NOT {null}"
            case s.Equals(position, value):
                return f"COALESCE({self.text(self.plan.segments[position])}, '(null)') = {self.dialect.string(value)}"
            case s.Sampled(one_in, seed, native):
                hashed = self._hash(self.dialect.concat(self.dialect.string(seed + "|"), self.key_text), native)
                return f"MOD({hashed}, {one_in}) = 0"
            case s.Arrived(after, until):
                assert self.arrived
                low, high = (self.dialect.moment(moment, self.arrived) for moment in (after, until))
                return f"{self.arrived.sql} > {low} AND {self.arrived.sql} <= {high}"
            case s.Changed(since):
                return _any([f"{stamp.sql} > {self.dialect.moment(since, stamp)}" for stamp in self.stamps])
            case s.SharesKey():
                return self._shares_key(condition)
            case s.KeyRange():
                return self._within(condition)
            case s.RangeSlice(stripes):
                return f"{self.value(self.plan.key[0])} BETWEEN {stripes[0].low} AND {stripes[-1].high}"
            case s.HashSlice():
                return f"{self._within(condition.range)} AND {self.condition(s.NullKey(wanted=False))}"
            case s.InBuckets():
                return self._in_buckets(condition)
            case s.Sql(text):
                return text
        assert_never(condition)

    def bucket(self, piece: s.Slice) -> str:
        if isinstance(piece, s.HashSlice):
            return f"MOD({self._hash(self.key_text, piece.native)}, {piece.buckets})"
        key = self.value(self.plan.key[0])
        fits = fits_64_bits(piece.stripes[0].low, piece.stripes[-1].high)
        wide = self.dialect.cast_integer(key) if fits else f"CAST({key} AS DECIMAL(38, 0))"
        # Division rounds on Snowflake, so a bucket is named by what MOD leaves.
        starts = [f"{wide} - MOD({wide} - ({stripe.low}), {stripe.width})" for stripe in piece.stripes]
        whens = [
            f"WHEN {key} <= {stripe.high} THEN {start}" for stripe, start in zip(piece.stripes, starts, strict=True)
        ]
        return starts[0] if len(starts) == 1 else f"CASE {' '.join(whens)} END"

    def _hash(self, text: str, native: bool) -> str:
        """A hash of the text. It chooses rows and proves nothing, so it need not be strong."""
        return self.dialect.native_hash(text) if native else self.dialect.key_hash(text)

    def _bounds(self, period: Period) -> tuple[str, str]:
        operand = self.period_operand
        if operand.type.family is Family.DATE:
            return f"DATE '{period.first}'", f"DATE '{period.last + ONE_DAY}'"
        return self.dialect.moment(period.start, operand), self.dialect.moment(period.end, operand)

    def _during(self, period: Period) -> str:
        start, end = self._bounds(period)
        return f"({self.period_operand.sql} >= {start} AND {self.period_operand.sql} < {end})"

    def _within(self, span: s.KeyRange) -> str:
        column = self.plan[span.column]
        operand, value = column.operand(self.role), self.ordered(column)
        native = column.kind is Kind.UUID and self.dialect.native_lookup(column, self.role)
        if native and all(re.fullmatch(native[1], str(b)) for b in (span.low, span.high) if b is not None):
            value = operand.sql  # a uuid sorts as its text does, and costs no conversion
        low, high = (b if b is None or isinstance(b, int) else self.dialect.string(b) for b in (span.low, span.high))
        if low is not None:
            return f"{value} >= {low}" + ("" if high is None else f" AND {value} < {high}")
        if high is None:
            return "TRUE"
        if self.dialect.enforces_not_null and not operand.type.nullable:
            return f"{value} < {high}"  # an OR would keep it from using the index
        return f"({value} < {high} OR {operand.sql} IS NULL)"

    def _shares_key(self, others: s.SharesKey) -> str:
        key = list(map(self.ordered, self.plan.key))
        select = self.select(", ".join(f"{part} AS tieout_{at}" for at, part in enumerate(key)), others.scope)
        if others.repeated:
            select += f" GROUP BY {', '.join(str(at + 1) for at in range(len(key)))} HAVING COUNT(*) > 1"
        return f"({', '.join(key)}) IN ({select})"

    def _among(self, keys: tuple[s.Key, ...]) -> str:
        values = []
        spellings: list[tuple[str, str | None]] = []
        for column in self.plan.key:
            operand = column.operand(self.role)
            if operand.type.whole and column.kind in NUMBERS and not operand.factor:
                values.append(operand.sql)
                spellings.append(("-?[0-9]{1,38}", None))
            elif native := self.dialect.native_lookup(column, self.role):
                values.append(operand.sql)
                spellings.append((native[1], native[0]))
            else:
                values.append(self.text(column))
                spellings.append(("[^\x00]*", self.dialect.text_type))
        rows = [
            [
                f"CAST({self.dialect.string(part)} AS {type_name})" if type_name else part
                for part, (_, type_name) in zip(key, spellings, strict=True)
            ]
            for key in keys
            # A key that the column's type cannot hold is not in it.
            if all(re.fullmatch(pattern, part) for part, (pattern, _) in zip(key, spellings, strict=True))
        ]
        if not rows:
            return "FALSE"
        narrowing = self.dialect.narrowing_lookup(self.plan.key[0], self.role, [key[0] for key in keys])
        return " AND ".join(filter(None, [narrowing, self.dialect.among(values, rows)]))

    def _in_buckets(self, wanted: s.InBuckets) -> str:
        piece, buckets = wanted.slice, wanted.buckets
        if isinstance(piece, s.RangeSlice) and self.indexed:
            key = self.value(self.plan.key[0])
            return _any([f"{key} BETWEEN {low} AND {high}" for low, high in _key_ranges(piece, buckets)])
        lists = [buckets[at : at + _LIST_ITEMS] for at in range(0, len(buckets), _LIST_ITEMS)]
        listed = _any([f"{self.bucket(piece)} IN ({', '.join(map(str, ids))})" for ids in lists])
        return f"{self.condition(piece)} AND {listed}"


def fits_64_bits(low: int, high: int) -> bool:
    """Tell whether sums and differences of the keys from `low` to `high` fit in 64 bits."""
    return low > -_SAFE_INTEGER and high < _SAFE_INTEGER


def _key_ranges(piece: s.RangeSlice, buckets: tuple[int, ...]) -> list[tuple[int, int]]:
    ranges: list[tuple[int, int]] = []
    for low in sorted(buckets):
        stripe = next(stripe for stripe in piece.stripes if low <= stripe.high)
        start = ranges.pop()[0] if ranges and ranges[-1][1] + 1 == low else low
        ranges.append((start, min(low + stripe.width - 1, stripe.high)))
    return ranges


def _any(conditions: list[str]) -> str:
    return f"({' OR '.join(conditions)})"
