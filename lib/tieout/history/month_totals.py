"""The totals that a month's close signs, and whether later runs have read other ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from tieout.evidence.records.books import Books
from tieout.evidence.records.days import LookBack
from tieout.history.coverage import PastRun
from tieout.history.history import History
from tieout.history.source_totals import RunningTotals, adds_up, source_totals
from tieout.model.period import Period


@dataclass(frozen=True)
class MonthTotals:
    history: History
    period: Period
    prepared_at: int | None  # the place in the chain at which the month was last prepared

    @cached_property
    def standing(self) -> dict[Period, Books]:
        """Return the totals that stand for each of its days, and for each range that has a day with none of its own."""
        by_day = self.days_with_totals(self.prepared_at)
        runs = {period: self.history.books_of(past.run.period) for period, past, _ in self._totalled}
        books = {period: run.books for period, run in runs.items() if run and run.books}
        return {own: totals for own, totals in books.items() if own.is_day or not by_day.issuperset(own.days())}

    @cached_property
    def _totalled(self) -> list[tuple[Period, PastRun, Books]]:
        """List the runs that have the totals of one or more of its whole days, the oldest first."""
        return [
            (period, past, past.run.books)
            for past in self.history.runs
            if (period := past.period) and past.run.books and past.run.is_final and past.counts
            if period.hour is None and self.period.first <= period.first and period.last <= self.period.last
        ]

    def days_with_totals(self, before: int | None = None) -> set[date]:
        """Return the days that have had a run of their own, or had by that place in the chain."""
        runs = (period for period, past, _ in self._totalled if before is None or past.sequence < before)
        return {period.first for period in runs if period.is_day}

    def outdated(self) -> Iterator[str]:
        """Say which totals a later run has shown to be out of date, each with its fix."""
        for label in dict.fromkeys([*self._with_new_totals(), *self._contradicted()]):
            first, _, last = label.partition("..")
            again = f"full --from {first} --to {last}" if last else f"daily --date {first}"
            yield f"the totals of {label} have changed on both sides since its run: run `tieout {again}`"
        for period, run_id in self._ranges_with_other_totals():
            yield (
                f"{run_id} has read other totals for {period.label} than its days had: "
                f"run `tieout daily --from {period.first} --to {period.last}`"
            )

    def _with_new_totals(self) -> list[str]:
        """List its days and ranges in which a look-back has found other totals than their last run did."""
        history = self.history
        found = {
            label: entry.sequence for entry in history.entries.of(LookBack) for label in entry.body.new_totals or ()
        }
        own = (period.label for period in self.standing) if found else ()
        return [label for label in own if (run := history.books_of(label)) and run.sequence < found.get(label, 0)]

    def _contradicted(self) -> list[str]:
        """List its days and ranges whose totals do not fit those that later runs have read."""
        known, last = RunningTotals(), {period: past.sequence for period, past, _ in self._totalled}
        newest_first = sorted(self.standing.items(), key=lambda each: -last[each[0]])
        return [period.label for period, books in newest_first if self._totals_add_up and not known.add(period, books)]

    def _ranges_with_other_totals(self) -> Iterator[tuple[Period, str]]:
        """Yield each range whose run has shown that one of its days has changed, until that day has been run again.

        A range that fitted the days when it was run shows nothing, even if a day has changed since. Under `matching`,
        the run of a range renews its days' totals itself.
        """
        standard, sealed = self.history.versions.standard, self.standing
        if not self._totals_add_up or (standard and "matching" in standard.settings):
            return
        days = [(period, past.sequence, books) for period, past, books in self._totalled if period.is_day]
        now, last = {own: sealed[own] for own in sealed if own.is_day}, {own.first: at for own, at, _ in days}
        ranges = {period: (past, books) for period, past, books in self._totalled if period not in sealed}
        for period, (past, books) in ranges.items():
            # Of each day, the last run before the range's, or else its first.
            then = {own: read for own, _, read in reversed(days)}
            then |= {own: read for own, at, read in days if at < past.sequence}
            has_older_days = any(last[day] < past.sequence for day in period.days())
            if has_older_days and not (adds_up(then, period, books) or adds_up(now, period, books)):
                yield period, past.run.run_id

    def later_runs_agree(self) -> bool:
        """Tell whether the later runs of its ranges, and of days whose own totals were not signed, fit those before."""
        signed_at, signed = self.prepared_at or 0, self.days_with_totals(self.prepared_at)
        before = {period: (past, books) for period, past, books in self._totalled if past.sequence < signed_at}
        known = RunningTotals()
        for period, (_, books) in sorted(before.items(), key=lambda each: -each[1][0].sequence):
            own = self.history.books_of(period.label) if period.is_day else None  # a longer run may have renewed them
            known.add(period, (own and own.books) or books)
        for period, past, books in self._totalled:
            if past.sequence < signed_at or (period.is_day and period.first in signed):
                continue
            if period in before:
                if source_totals(books) != source_totals(before[period][1]):
                    return False
            elif self._totals_add_up and not known.add(period, books):
                return False
            before.setdefault(period, (past, books))
        return True

    @property
    def _totals_add_up(self) -> bool:
        """They do not if the source times its rows: a longer run has a later cut-off, by which fewer rows are late."""
        standard = self.history.versions.standard
        return not (standard and standard.section("source").get("arrived_at"))
