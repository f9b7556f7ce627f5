"""The check of each segment's percentiles and mean. It only warns."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Context, Decimal
from fractions import Fraction

from tieout.control.control import Thresholds
from tieout.evidence.records.check import Check, Movement
from tieout.model.distribution import Shape
from tieout.model.numbers import grouped, percent_text, plain
from tieout.model.record import Record
from tieout.model.totals import GroupName, segment_label
from tieout.model.verdict import Metric, Status
from tieout.run.checks.totals import MAX_LISTED
from tieout.run.findings import Shapes

_SHOWN = Context(prec=18)


class GroupShapes(Record):
    segment: str
    currency: str | None
    source: dict[str, int | str] | None
    target: dict[str, int | str] | None


class DistributionCheck(Check):
    groups: tuple[GroupShapes, ...]
    groups_too_small: int


class _LargestMove(DistributionCheck):
    currency: str | None


@dataclass(frozen=True)
class _Move:
    group: GroupName
    measure: str
    source: Fraction
    target: Fraction

    @property
    def gap(self) -> Fraction:
        return abs(self.target - self.source)

    @property
    def share(self) -> Fraction:
        return self.gap / abs(self.source) if self.source else self.gap and Fraction(10**18)


def distribution(shapes: Shapes | None, thresholds: Thresholds) -> Iterator[Check]:
    """The record's own values are those of the measure that moved most."""
    if shapes is None:
        return
    groups, findings, moves, too_small = [], [], [], 0
    for name in sorted(shapes[0].keys() | shapes[1].keys(), key=str):
        (ours, theirs), currency, label = (side.get(name) for side in shapes), name[0], segment_label(name[1])
        groups.append(GroupShapes(segment=label, currency=currency, source=_listed(ours), target=_listed(theirs)))
        found = []
        if ours is None or theirs is None or ours.measures.keys() != theirs.measures.keys():
            found = [f"only in the {'source' if ours and (not theirs or ours.measures) else 'target'}"]
        elif max(ours.rows, theirs.rows) < thresholds.min_group_size:
            too_small += 1
        else:
            own = [_Move(name, measure, value, theirs.measures[measure]) for measure, value in ours.measures.items()]
            far = (move for move in own if move.gap * 100 > abs(move.source) * Fraction(thresholds.distribution))
            found = [
                f"{move.measure} is {_short(move.target)} in the target and {_short(move.source)} in the source"
                for move in far
            ]
            moves += own
        findings += [Movement(segment=label, currency=currency, finding=finding) for finding in found]
    check = DistributionCheck.of(
        Check.of_figures(Metric.DISTRIBUTION, Status.WARN if findings else Status.PASS),
        threshold_pct=plain(thresholds.distribution),
        findings=findings[:MAX_LISTED],
        groups=groups[:MAX_LISTED],
        groups_too_small=too_small,
    )
    yield _with_move(check, max(moves, key=lambda move: move.share)) if moves else check


def _with_move(check: DistributionCheck, move: _Move) -> Check:
    return _LargestMove.of(
        check,
        source_value=_text(move.source),
        target_value=_text(move.target),
        delta_abs=_text(move.gap),
        delta_pct=percent_text(_rounded(move.gap), _rounded(move.source)),
        segment=segment_label(move.group[1]),
        currency=move.group[0],
        measure=move.measure,
    )


def _listed(shape: Shape | None) -> dict[str, int | str] | None:
    return {"rows": shape.rows, **{name: _text(value) for name, value in shape.measures.items()}} if shape else None


def _rounded(value: Fraction) -> Decimal:
    return _SHOWN.divide(value.numerator, value.denominator)


def _short(value: Fraction) -> str:
    return grouped(f"{_rounded(value):.4f}")


def _text(value: Fraction) -> str:
    return plain(_rounded(value))
