"""Asks a side for its totals, percentiles and fingerprints, and reads the answers exactly."""

from collections import defaultdict
from decimal import Decimal

from tieout.connectors.connection import Row
from tieout.connectors.side import Side
from tieout.errors import ControlError, RunError
from tieout.model.distribution import Ranked, Shape, shape_of
from tieout.model.numbers import ZERO, times
from tieout.model.scope import Scope
from tieout.model.totals import MAX_GROUPS, Group, GroupName, Totals, merged
from tieout.sql import known_answer, statements
from tieout.sql.reading import Reading

_SUM = -6  # its place in a row of totals


def _money(text: str | None, reading: Reading) -> Decimal:
    if text is None or reading.plan.amount is None:
        return ZERO
    return times(Decimal(text), reading.plan.amount.operand(reading.role).factor or 1)


def _group_of(labels: Row, reading: Reading) -> GroupName:
    return (labels[0], labels[1:]) if reading.plan.currency else (None, labels)


def totals(side: Side, reading: Reading, scope: Scope, *, segmented: bool = False) -> Totals:
    rows = side.snapshot.query(statements.totals(reading, scope, segmented=segmented, hopeful=True))
    if not all(Decimal(row[_SUM] or 0).is_finite() for row in rows):
        rows = side.snapshot.query(statements.totals(reading, scope, segmented=segmented))
    if len(rows) > MAX_GROUPS:
        raise ControlError(f"segments: the {side.role} has more than {MAX_GROUPS:,} of them: name coarser columns")
    parts = []
    for *labels, count, null_keys, amount, unsummable, late, late_amount, lowest, highest in rows:
        currency, segment = _group_of(tuple(labels), reading)
        group = Group(
            currency,
            segment,
            int(count),
            _money(amount, reading),
            int(unsummable),
            int(late),
            _money(late_amount, reading),
        )
        span = None if lowest is None else (int(lowest), int(highest))
        parts.append(Totals((group,) if count else (), int(null_keys), span))
    return merged(parts)


def shapes(side: Side, reading: Reading, scope: Scope, known: Totals) -> dict[GroupName, Shape]:
    """The percentiles and the mean of each group, over the rows that were there at the cut-off."""
    ranks: dict[GroupName, list[Ranked]] = defaultdict(list)
    for *labels, value, count, upto, total in side.snapshot.query(statements.order_statistics(reading, scope)):
        ranks[_group_of(tuple(labels), reading)].append(
            Ranked(_money(value, reading), int(count), int(upto), int(total))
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
            (int(name), int(rows), digest, int(odd)) for name, rows, digest, odd in side.snapshot.query(sql)
        ] == expected
    except RunError:
        side.snapshot.confirm()  # a lost pin is no wrong answer
        return False
