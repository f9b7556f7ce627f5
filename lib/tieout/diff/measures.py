"""Asks a side for its totals, percentiles and fingerprints, and reads the answers exactly."""

from collections import Counter, defaultdict
from collections.abc import Callable
from decimal import Decimal
from functools import partial

from tieout.connectors.connection import Row
from tieout.connectors.side import Side
from tieout.diff.buckets import Bucket, Buckets
from tieout.errors import ControlError, RunError
from tieout.model.distribution import RankedAmount, Shape, shape_of
from tieout.model.numbers import ZERO, times, total
from tieout.model.period import day_label
from tieout.model.scope import NullKey, Scope, Slice
from tieout.model.totals import MAX_GROUPS, Group, GroupName, Totals, merged
from tieout.sql import fingerprint, known_answer, statements
from tieout.sql.fingerprint import HashOptions
from tieout.sql.reading import Reading

_SUM = -6  # its place in a row of totals


def money(text: str | None, reading: Reading) -> Decimal:
    if text is None or reading.plan.amount is None:
        return ZERO
    return times(Decimal(text), reading.plan.amount.operand(reading.role).factor or 1)


def _group_of(labels: Row, reading: Reading) -> GroupName:
    return (labels[0], labels[1:]) if reading.plan.currency else (None, labels)


def totals(side: Side, reading: Reading, scope: Scope, *, segmented: bool = False, span: bool = True) -> Totals:
    rows = _summed(side, partial(statements.totals, reading, scope, segmented=segmented, span=span))
    if len(rows) > MAX_GROUPS:
        raise ControlError(f"segments: the {side.role} has more than {MAX_GROUPS:,} of them: name coarser columns")
    return _totals_of(rows, reading)


def totals_by_day(side: Side, reading: Reading, scope: Scope, *, segmented: bool = True) -> dict[str, Totals]:
    """The totals of each currency and segment, by `day_label`."""
    by_day = defaultdict(list)
    statement = partial(statements.totals, reading, scope, segmented=segmented, span=False, by_day=True)
    for day, *row in _summed(side, statement):
        by_day[day_label(day)].append(tuple(row))
    return {day: _totals_of(rows, reading) for day, rows in by_day.items()}


def rows_by_day(side: Side, reading: Reading, scope: Scope) -> Counter[str]:
    """How many rows the side has on each day, by `day_label`."""
    counts = Counter[str]()
    for day, count in side.snapshot.query(statements.days(reading, scope)):
        counts[day_label(day)] += int(count)
    return counts


def _summed(side: Side, statement: Callable[..., str]) -> list[Row]:
    rows = side.snapshot.query(statement(hopeful=True))
    return rows if all(Decimal(row[_SUM] or 0).is_finite() for row in rows) else side.snapshot.query(statement())


def _totals_of(rows: list[Row], reading: Reading) -> Totals:
    parts = []
    for *labels, count, null_keys, amount, unsummable, late, late_amount, lowest, highest in rows:
        currency, segment = _group_of(tuple(labels), reading)
        group = Group(
            currency,
            segment,
            int(count),
            money(amount, reading),
            int(unsummable),
            int(late),
            money(late_amount, reading),
        )
        keys = None if lowest is None else (int(lowest), int(highest))
        parts.append(Totals((group,) if count else (), int(null_keys), keys))
    return merged(parts)


def key_span(side: Side, reading: Reading, scope: Scope) -> Totals:
    """Only the lowest and highest key, and the rows that have none."""
    ((lowest, highest),) = side.snapshot.query(statements.key_span(reading, scope))
    nullable = reading.plan.key[0].operand(side.role).type.nullable
    null_keys = side.relation.count(reading, (*scope, NullKey())) if nullable else 0
    return Totals((), null_keys, None if lowest is None else (int(lowest), int(highest)))


def fingerprints(side: Side, reading: Reading, scope: Scope, piece: Slice, asked: HashOptions) -> tuple[Buckets, Group]:
    """The buckets, and what they hold together. Its amount is not finite if one of theirs is not."""
    assert side.connection.hashing
    rows = side.snapshot.query(fingerprint.buckets(side.connection.hashing, reading, scope, piece, asked))
    found = {int(name): Bucket(int(n), digest, int(odd) + int(late)) for name, n, digest, odd, late, _, _ in rows}
    sums = [[Decimal(row[at]) for row in rows if row[at] is not None] for at in (5, 6)]
    finite = all(map(Decimal.is_finite, sums[0]))
    amount, late_amount = (money(str(total(each)), reading) if finite else Decimal("NaN") for each in sums)
    count, late_rows = sum(bucket.rows for bucket in found.values()), sum(int(row[4]) for row in rows)
    return found, Group(rows=count, amount=amount, late_rows=late_rows, late_amount=late_amount)


def shapes(side: Side, reading: Reading, scope: Scope, known: Totals) -> dict[GroupName, Shape]:
    """The percentiles and the mean of each group, over the rows that were there at the cut-off."""
    ranks: dict[GroupName, list[RankedAmount]] = defaultdict(list)
    for *labels, value, count, upto, rows in side.snapshot.query(statements.order_statistics(reading, scope)):
        ranks[_group_of(tuple(labels), reading)].append(
            RankedAmount(money(value, reading), int(count), int(upto), int(rows))
        )
    return {name: shape_of(ranks[name], group) for name, group in known.by_segment().items() if group.rows_at_cutoff}


def knows_the_answers(side: Side, *, native: bool, striped: bool) -> bool:
    """Whether the side gives the known fingerprint of known values."""
    assert side.connection.hashing
    sql, expected = known_answer.question(
        side.connection.dialect, side.connection.hashing, native=native, striped=striped
    )
    try:
        return [
            (int(name), int(rows), digest, int(odd)) for name, rows, digest, odd, *_ in side.snapshot.query(sql)
        ] == expected
    except RunError:
        side.snapshot.confirm()  # a lost pin is no wrong answer
        return False
