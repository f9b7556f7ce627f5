"""Gives each day that a run has read its verdict, so that one read serves every day that it covers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date

from tieout.control.control import Control
from tieout.evidence.records.check import Check
from tieout.evidence.records.days import DayResult
from tieout.matching.windows import is_holiday
from tieout.model.bridge import Bridge
from tieout.model.period import UNDATED, Period
from tieout.model.verdict import Metric, RunKind, Status, verdict
from tieout.run.baseline import Baseline, DayInMonth
from tieout.run.checks import statements
from tieout.run.checks.totals import Figures, books_of
from tieout.run.findings import Findings
from tieout.run.judge import judge_totals
from tieout.run.request import Request


@dataclass(frozen=True)
class DayJudge:
    """A run's own day has the run's verdict. Any other day gets one only if its own run could not fail it."""

    control: Control
    findings: Findings
    bridge: Bridge
    checks: Sequence[Check]
    baseline: Baseline
    moved_from: Collection[str]  # the days of the items that have moved away, and are still wrong

    def results(self, met: Collection[str]) -> dict[str, DayResult]:
        """`met` are further days on which the run met a row or an item."""
        read, request = self.findings.days, self.findings.request
        closed = self.control.calendar.last_closed_day(self.findings.begun.at).label
        gaps = statements.failing_gaps(self.findings, self.baseline, self._first_day())
        touched = read.differences.touched if read.differences else set()
        # The days that this run weighs join their month one by one, with their new totals.
        sums = {day: own for day in read.whole.keys() - touched - {request.day} if day and (own := self._sums(day))}
        results, months = {}, [other for other in self.baseline.month if other.day not in sums]
        for day in sorted(
            {*read.whole, *read.met, *touched, *self.bridge.failures_by_day, *met, *filter(None, [request.day])}
        ):
            result = read.whole.get(day, DayResult(totals=read.totals.get(day)))
            if day == request.day:
                outcome = self._own_verdict()
            elif day <= closed or day == UNDATED:
                in_a_gap = any(str(gap.first_day) <= day <= str(gap.last_day) for gap in gaps)
                outcome = self._other_verdict(day, day in touched, in_a_gap)
            else:
                outcome = None
            if outcome is Status.PASS and day in sums:
                books = books_of(sums[day], self.findings.row_check)
                month = [other for other in months if other.day[:7] == day[:7]]
                outcome = None if any(check.failed for check in judge_totals(sums[day], month)) else outcome
                months.append(DayInMonth(day, books, outcome is Status.PASS))
                result = result.model_copy(update={"weighed": books if outcome else None})
            keeps_books = outcome is Status.PASS and day != request.day
            results[day] = result.model_copy(
                update={"verdict": outcome, "books": result.books if keeps_books else None}
            )
        return results

    def _first_day(self) -> date | None:
        return min((date.fromisoformat(day) for day in self.findings.days.whole if day != UNDATED), default=None)

    def _own_verdict(self) -> Status | None:
        request = self.findings.request
        if request.period and self.findings.started_at < request.period.cutoff(self.control.close_out):
            return None
        if any(check.failed for check in self.checks):
            return Status.FAIL
        passed = verdict(check.status for check in self.checks) is Status.PASS
        return Status.PASS if passed and request.reads_whole_days else None

    def _other_verdict(self, day: str, touched: bool, in_a_gap: bool) -> Status | None:
        read, request, control = self.findings.days, self.findings.request, self.control
        failed = {check.metric_type for check in self.checks if check.failed}
        wrong = self.bridge.failures_by_day.get(day, 0)
        broken = wrong > control.thresholds.rows or (touched and not control.allows_wrong_rows)
        broken |= day in self.moved_from or day in read.untied
        unfit = request.holds(day) and day in read.whole and (in_a_gap or Metric.SCHEMA in failed)
        if failed and (broken or unfit):
            return Status.FAIL if request.holds(day) or day in read.whole or self.baseline.answers_for(day) else None
        if day not in read.whole or day in read.untied or self.findings.error or in_a_gap or Metric.SCHEMA in failed:
            return None
        if day in read.unchanged and not request.holds(day):
            return self.baseline.days[day].result.verdict
        return Status.PASS if not wrong and self._has_rows(day) and not (touched and self._needs_own_run(day)) else None

    def _has_rows(self, day: str) -> bool:
        """An empty day passes only if that is allowed, or if it has a verdict that the run was sent to renew."""
        request = self.findings.request
        renewed = request.is_recheck or day == UNDATED or not request.holds(day)
        if self.findings.days.whole[day].rows or self.control.allow_empty or renewed:
            return True
        return is_holiday(self.control.matching or (), date.fromisoformat(day))

    def _needs_own_run(self, day: str) -> bool:
        """The day's differing rows are all waived. Tell whether its sums could fail all the same."""
        found, findings = self.findings.days.differences, self.findings
        if found is None or not found.totals:
            return True
        changes_segment = not self.bridge.by_column.keys().isdisjoint(findings.layout.plan.segment_names)
        is_tolerated = findings.tolerated.rows or self.bridge.has_tolerated_late_rows
        return bool(day in found.shared or is_tolerated or changes_segment)

    def _sums(self, day: str) -> list[Figures]:
        """Return the day's totals for each amount, as its own run would judge them, if the sides may differ at all."""
        found = self.findings.days.differences
        period = None if day == UNDATED else Period.day(date.fromisoformat(day), self.control.timezone)
        request, plan = Request(RunKind.RECHECK, period), self.findings.layout.plan
        totals = (found.totals or {}).get(day, {}) if found else {}
        return [Figures(self.control.thresholds, request, plan, own, Bridge(), measure=n) for n, own in totals.items()]
