"""The checks of counts and sums. Each sets aside the rows that were late and equal, in flight, or waived; and
under `matching`, all but the unmatched."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Self

from tieout.control.control import Thresholds
from tieout.control.values import cap_in
from tieout.evidence.records.books import Amounts, Books
from tieout.evidence.records.changing import SegmentTotal
from tieout.evidence.records.check import Check, RowCheck, RowMode
from tieout.model.bridge import Bridge
from tieout.model.numbers import minus, money, percent_text, plain, times, total, within_percent
from tieout.model.plan import Plan, Role
from tieout.model.record import JsonObject
from tieout.model.totals import Group, Totals, currencies, merged, segment_label
from tieout.model.verdict import Metric, Status
from tieout.run.findings import Findings
from tieout.run.request import Request

MAX_LISTED = 200  # segments or groups in one record
_SEGMENTS_IN_THE_BOOKS = 50  # the largest, since each entry of the chain repeats them


@dataclass(frozen=True)
class Figures:
    """What the checks of totals are made from."""

    thresholds: Thresholds
    request: Request
    plan: Plan
    totals: tuple[Totals, Totals]
    bridge: Bridge
    in_flight: tuple[Totals, Totals] = (Totals(), Totals())
    measure: str | None = None  # the amount's name, unless it is the first
    unmatched: tuple[Totals, Totals] | None = None

    @classmethod
    def of(cls, thresholds: Thresholds, findings: Findings, bridge: Bridge) -> list[Self]:
        """Return the totals of each amount. What a sample has set aside says nothing of the totals."""
        bridge = bridge if findings.row_check.mode is RowMode.ALL else Bridge()
        amounts = {None: (findings.totals, bridge)} | {
            name: (totals, bridge.further.get(name, Bridge())) for name, totals in findings.further.items()
        }
        if findings.request.only:  # a few late rows are no measure of their day, which is read whole: see `run/days.py`
            amounts = {name: (totals, replace(own, tolerated_late=())) for name, (totals, own) in amounts.items()}
        request, plan, nothing = findings.request, findings.layout.plan, (Totals(), Totals())
        unmatched = findings.settled.unmatched if findings.settled else None
        return [
            cls(thresholds, request, plan, *own, findings.in_flight.get(name, nothing), name, unmatched)
            for name, own in amounts.items()
        ]

    def books(self, row_check: RowCheck, *, with_amounts: bool = True) -> Books:
        source, target = (side.all for side in self.totals)
        groups = sorted(self.totals[0].groups, key=lambda group: (-group.rows, str(group)))[:_SEGMENTS_IN_THE_BOOKS]
        segments = [
            SegmentTotal(
                currency=g.currency, segment=segment_label(g.segment), rows=g.rows_at_cutoff, amount=g.amount_at_cutoff
            )
            for g in groups
        ]
        return Books(
            source_rows=source.rows_at_cutoff,
            target_rows=target.rows_at_cutoff,
            late_rows=target.late_rows,
            source_late_rows=source.late_rows or None,
            amounts=tuple(self.amounts()) if with_amounts else (),
            row_check=row_check,
            in_flight_rows=self.in_flight[1].rows - self.in_flight[0].rows or None,
            segments=tuple(segments) if self.request.is_daily and self.plan.segments else None,
        )

    @cached_property
    def accounted(self) -> tuple[Totals, Totals]:
        """The rows in flight; or else those that are matched or in transit."""
        if self.unmatched is None:
            return self.in_flight
        source, target = (merged([own, left.negated()]) for own, left in zip(self.totals, self.unmatched, strict=True))
        return source, target

    @property
    def currencies(self) -> list[str | None]:
        return currencies([*self.totals, *(self.unmatched or ())])

    def groups(self, currency: str | None) -> tuple[Group, Group]:
        source, target = (side.by_currency().get(currency, Group(currency)) for side in self.totals)
        return source, target

    def set_aside(self, currency: str | None) -> Decimal:
        """What those rows explain of the target's sum less the source's."""
        return total(
            [_net(self.accounted, currency), *(line.net for line in self.bridge.aside if line.currency == currency)]
        )

    def amounts(self) -> Iterator[Amounts]:
        """The totals of each currency. There are none where no amount is compared."""
        for currency in self.currencies if self.plan.amount else ():
            source, target = self.groups(currency)
            delta = minus(target.amount_at_cutoff, source.amount_at_cutoff)
            yield Amounts(
                currency=currency,
                source=source.amount_at_cutoff,
                target=target.amount_at_cutoff,
                delta=delta,
                unexplained=minus(delta, self.set_aside(currency)),
                late=target.late_amount,
                late_rows=(target.late_rows or None) if self.plan.currency else None,
                source_late=source.late_amount or None,
                target_rows=target.rows_at_cutoff if self.plan.currency else None,
                in_flight=_net(self.in_flight, currency) or None,
            )


def books_of(figures: Sequence[Figures], row_check: RowCheck, *, with_amounts: bool = True) -> Books:
    """Return the totals of all the amounts, for the evidence."""
    first, *further = figures
    others = {each.measure: tuple(each.amounts()) for each in further}
    return first.books(row_check, with_amounts=with_amounts).model_copy(update={"further": others or None})


def _net(sides: tuple[Totals, Totals], currency: str | None) -> Decimal:
    source, target = (side.by_currency().get(currency, Group()).amount for side in sides)
    return minus(target, source)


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
    unexplained = raw - figures.bridge.aside_rows_net - (figures.accounted[1].rows - figures.accounted[0].rows)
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
    for currency in figures.currencies if figures.plan.amount else ():
        check = sum_check(*figures.groups(currency), figures.set_aside(currency), figures.thresholds)
        yield check.model_copy(update={"measure": figures.measure})


def sum_check(source: Group, target: Group, set_aside: Decimal, thresholds: Thresholds) -> SumCheck:
    """Judges one pair of sums. An empty or all-NULL side sums to 0. NaN and infinity are in no sum, and fail it
    unless both sides have as many."""
    ours, theirs, cap = (
        source.amount_at_cutoff,
        target.amount_at_cutoff,
        cap_in(thresholds.sum_cap, source.currency or target.currency),
    )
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
    """Judge each segment's sum, if the run has totalled them. The record has the values of the worst."""
    source, target = (side.by_segment() for side in figures.totals)
    if not (figures.plan.amount and any(segment for _, segment in source.keys() | target.keys())):
        return
    aside = defaultdict(list)
    for line in figures.bridge.aside:
        aside[line.currency, line.segment].append(line.net)
    for side, sign in zip(figures.accounted, (-1, 1), strict=True):
        for group in side.groups:
            aside[group.currency, segment_label(group.segment)].append(times(group.amount, sign))
    judged = []
    for name in sorted(source.keys() | target.keys(), key=str):
        groups, label = (source.get(name, Group()), target.get(name, Group())), segment_label(name[1])
        check = sum_check(*groups, total(aside[name[0], label]), figures.thresholds)
        judged.append(check.model_copy(update={"segment": label, "measure": figures.measure}))
    judged.sort(key=lambda check: (check.failed, Decimal(check.unexplained_delta).copy_abs()), reverse=True)
    failed = [check for check in judged if check.failed]
    yield SegmentCheck.of(
        judged[0],
        metric_type=Metric.SEGMENT_SUM,
        segments=len(judged),
        segments_failed=len(failed),
        failures=[check.document() for check in failed[:MAX_LISTED]],
    )
