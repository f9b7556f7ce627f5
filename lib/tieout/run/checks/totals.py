"""The checks of counts and sums. Each sets aside the late rows that were shown to be equal."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from tieout.control.control import Thresholds
from tieout.evidence.records.check import Check
from tieout.evidence.records.run import Amounts
from tieout.model.bridge import Bridge
from tieout.model.numbers import ZERO, minus, money, percent_text, plain, total, within_percent
from tieout.model.plan import Plan, Role
from tieout.model.record import JsonObject
from tieout.model.totals import Group, Totals, currencies, segment_label
from tieout.model.verdict import Metric, Status
from tieout.run.request import Request

MAX_LISTED = 200  # segments or groups in one record


@dataclass(frozen=True)
class Figures:
    """What the checks of totals are made from."""

    thresholds: Thresholds
    request: Request
    plan: Plan
    totals: tuple[Totals, Totals]
    bridge: Bridge

    def groups(self, currency: str | None) -> tuple[Group, Group]:
        source, target = (side.by_currency().get(currency, Group()) for side in self.totals)
        return source, target

    def set_aside(self, currency: str | None) -> Decimal:
        """What late rows explain of the target's sum less the source's."""
        return total(line.net for line in self.bridge.late if line.currency == currency)

    def amounts(self) -> Iterator[Amounts]:
        """The totals of each currency. There are none where no amount is compared."""
        for currency in currencies(self.totals) if self.plan.amount else ():
            source, target = self.groups(currency)
            delta = minus(target.amount_at_cutoff, source.amount_at_cutoff)
            yield Amounts(
                currency=currency,
                source=source.amount_at_cutoff,
                target=target.amount_at_cutoff,
                delta=delta,
                unexplained=minus(delta, self.set_aside(currency)),
                late=target.late_amount,
                target_rows=target.rows_at_cutoff if self.plan.currency else None,
            )


class SumCheck(Check):
    unexplained_delta: str
    unexplained_pct: str | None
    unsummable_amounts: dict[Role, int] | None = None


class SegmentCheck(SumCheck):
    segments: int
    segments_failed: int
    failures: tuple[JsonObject, ...]


def count(figures: Figures) -> Iterator[Check]:
    source, target = (side.all.rows_at_cutoff for side in figures.totals)
    raw, limit = target - source, figures.thresholds.count
    unexplained = raw - figures.bridge.late_rows_net
    yield Check(
        metric_type=Metric.COUNT,
        status=Status.passing_if(abs(unexplained) <= limit),
        source_value=str(source),
        target_value=str(target),
        delta_abs=str(abs(raw)),
        delta_pct=percent_text(raw, source),
        threshold_pct=percent_text(limit, source),
        threshold_abs=str(limit),
        raw_delta=str(raw),
        unexplained_delta=str(unexplained),
    )


def sums(figures: Figures) -> Iterator[Check]:
    """One for each currency."""
    for currency in currencies(figures.totals) if figures.plan.amount else ():
        yield sum_check(*figures.groups(currency), figures.set_aside(currency), figures.thresholds)


def sum_check(source: Group, target: Group, set_aside: Decimal, thresholds: Thresholds) -> SumCheck:
    """Judges one pair of sums. An empty or all-NULL side sums to 0. NaN and infinity are in no sum, and fail it
    unless both sides have as many."""
    ours, theirs, cap = source.amount_at_cutoff, target.amount_at_cutoff, thresholds.sum_cap
    raw = minus(theirs, ours)
    unexplained = minus(raw, set_aside)
    allowed = within_percent(unexplained, ours, thresholds.sum) and (cap is None or unexplained.copy_abs() <= cap)
    unsummable: dict[Role, int] = {"source": source.unsummable, "target": target.unsummable}
    return SumCheck(
        metric_type=Metric.SUM,
        status=Status.passing_if(allowed and source.unsummable == target.unsummable),
        source_value=money(ours),
        target_value=money(theirs),
        delta_abs=money(raw.copy_abs()),
        delta_pct=percent_text(raw, ours),
        threshold_pct=plain(thresholds.sum),
        threshold_abs=None if cap is None else money(cap),
        raw_delta=money(raw),
        unexplained_delta=money(unexplained),
        unexplained_pct=percent_text(unexplained, ours),
        currency=source.currency or target.currency,
        unsummable_amounts=unsummable if any(unsummable.values()) else None,
    )


def segments(figures: Figures) -> Iterator[Check]:
    """Judges each segment's sum, in a daily run. The record's own values are those of the worst segment."""
    source, target = (side.by_segment() for side in figures.totals)
    if not (figures.request.is_daily and figures.plan.amount and figures.plan.segments and (source or target)):
        return
    late = {(line.currency, line.segment): line.net for line in figures.bridge.late}
    judged = []
    for name in sorted(source.keys() | target.keys(), key=str):
        groups, label = (source.get(name, Group()), target.get(name, Group())), segment_label(name[1])
        check = sum_check(*groups, late.get((name[0], label), ZERO), figures.thresholds)
        judged.append(check.model_copy(update={"segment": label}))
    judged.sort(key=lambda check: (check.failed, Decimal(check.unexplained_delta).copy_abs()), reverse=True)
    failed = [check for check in judged if check.failed]
    yield SegmentCheck.of(
        judged[0],
        metric_type=Metric.SEGMENT_SUM,
        segments=len(judged),
        segments_failed=len(failed),
        failures=[check.document() for check in failed[:MAX_LISTED]],
    )
