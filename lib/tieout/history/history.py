"""A control's entries, with what each run saw and whether it counts."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date, timedelta
from functools import cached_property
from itertools import islice

from tieout.evidence.records.coverage import ControlVersion
from tieout.evidence.records.days import DayResult
from tieout.evidence.records.drift import StreamSummary
from tieout.evidence.records.entry import Entries, Entry
from tieout.evidence.records.follow_up import Acceptance
from tieout.evidence.records.matching import HandMatchStatus, HandState
from tieout.evidence.records.run import Run
from tieout.history import older_formats
from tieout.history.contents import RunContents
from tieout.history.coverage import PastRun, Verdict, covers
from tieout.history.hand_matches import hand_matches
from tieout.history.inputs import Inputs
from tieout.history.item_tables import ItemTables
from tieout.history.second_person import Signatory, why_not_among
from tieout.history.versions import Versions
from tieout.history.weakening import quantity
from tieout.model.calendar import Calendar
from tieout.model.people import person
from tieout.model.period import WHOLE_TABLE, day_label
from tieout.model.verdict import RunKind, Status


class History:
    """Make a new one after the chain has grown. `stated` is the calendar as the control file has it now."""

    def __init__(
        self, stated: Calendar, entries: Entries, contents: RunContents, opens: Callable[[Run], bool] = lambda run: True
    ) -> None:
        self._stated, self.entries, self.contents, self._opens = stated, entries, contents, opens
        self._format_1: dict[str, ControlVersion | None] = {}

    def opening_only(self, opens: Callable[[Run], bool]) -> "History":
        """The same history, with only those runs' items. An audit pack holds the files of no others."""
        return History(self._stated, self.entries, self.contents, opens)

    def until(self, sequence: int) -> "History":
        """The history as it was once that entry had been sealed, with the start that the standard then had."""
        return History(
            replace(self._stated, starts_on=None), Entries(islice(self.entries, sequence)), self.contents, self._opens
        )

    @cached_property
    def versions(self) -> Versions:
        return Versions(self.entries, self.contents)

    @cached_property
    def calendar(self) -> Calendar:
        """The stated calendar, but no laxer than the standard's, since editing the file needs no run."""
        stated = self._stated
        dated = stated.dated or any(run.books and run.period != WHOLE_TABLE for run in self.entries.runs)
        stretches = self.versions.stretches
        standard = (self.versions.standard or stretches[0].version) if stretches else None
        if standard is None:
            return replace(stated, dated=dated)
        settings, has_days = standard.settings, bool(standard.uses["period"])
        agreed = date.fromisoformat(str(settings["starts_on"])) if "starts_on" in settings else None
        start, latest = stated.starts_on, agreed or self.versions.first_day
        return Calendar(
            str(settings["timezone"]),
            min(stated.close_out, timedelta(seconds=float(quantity(settings["close_out"])))),
            agreed if latest and (start is None or start > latest) else start,
            ("also" if has_days else "only") if "stream" in settings else stated.streaming,
            stated.dated or has_days,
        )

    @cached_property
    def runs(self) -> list[PastRun]:
        return list(map(self._past, self.entries.runs))

    @cached_property
    def by_id(self) -> dict[str, PastRun]:
        return {past.run.run_id: past for past in self.runs}

    @cached_property
    def verdicts(self) -> dict[str, list[Verdict]]:
        """Return, by `day_label`, what each run that met the day says of it, in the order of the chain."""
        found: dict[str, list[Verdict]] = {}
        for past in (past for past in self.runs if past.run.kind is not RunKind.STREAM):
            older = older_formats.is_older(past.run)
            results = older_formats.day_results(past, self.calendar, found) if older else dict(past.run.days or {})
            if past.day:
                results.setdefault(past.day, DayResult())
            for day, result in results.items():
                status = past.verdict if day == past.day else result.verdict
                found.setdefault(day, []).append(Verdict(past, status, result))
        return found

    @cached_property
    def inputs(self) -> Inputs:
        owed = {
            past: older_formats.owed_days(past, self.contents, self.verdicts if self._opens(past.run) else ())
            for past in self.runs
            if older_formats.is_older(past.run)
        }
        return Inputs(self.entries, self.runs, self.verdicts, self.versions, owed)

    @cached_property
    def item_tables(self) -> ItemTables:
        return ItemTables([past for past in self.runs if self._opens(past.run)], self.contents)

    def _past(self, run: Run) -> PastRun:
        stretch = self.versions.stretch_at(run.sequence) if run.coverage else None
        return PastRun(
            run,
            self._stated.period(run.period),
            stretch,
            lambda: run.coverage or older_formats.coverage_of(run, self.contents.manifest(run.run_id), self.entries),
            lambda: stretch.version if stretch else None if run.coverage else self._version_of_format_1(run),
            tuple(filter(self._is_undone, run.windows.by_hand)) if run.windows else (),
        )

    @cached_property
    def hand_matches(self) -> dict[str, HandMatchStatus]:
        return hand_matches(self.entries, self.versions)

    def reconciling(self, today: date) -> list[Entry[Acceptance]]:
        """Under `matching`: the acceptances in force that make their rows reconciling items, which are no failures.

        That takes a second person: one of any `approvers`, and not whoever ran the run that last listed the row.
        Once an acceptance has ended, so have any earlier ones of its key.
        """
        ended = {each.body.key: each.sequence for each in self.versions.signoffs(Acceptance) if each.body.until < today}
        return [entry for entry in self._by_a_second_person if entry.sequence > ended.get(entry.body.key, 0)]

    @cached_property
    def _by_a_second_person(self) -> list[Entry[Acceptance]]:
        def is_by_one(entry: Entry[Acceptance]) -> bool:
            runs = (said.by.run for day in entry.body.days for said in self.verdicts.get(day_label(day), ()))
            listed = [run for run in runs if run.sequence < entry.sequence and run.windows and run.item_count]
            last, approvers = max(listed, key=lambda run: run.sequence, default=None), self.versions.approvers
            is_barred = approvers and why_not_among(Signatory.of_entry(entry), approvers)
            return bool(last and person(last.signed_by) != person(entry.signed_by) and not is_barred)

        return list(filter(is_by_one, self.versions.signoffs(Acceptance)))

    def _is_undone(self, match_id: str) -> bool:
        return self.hand_matches[match_id].state is HandState.UNDONE

    def counts(self, summary: Entry[StreamSummary]) -> bool:
        stretch = self.versions.stretch_at(summary.sequence) if summary.body.version else None
        return stretch is None or stretch.counts

    def books_of(self, label: str) -> Run | None:
        """Return the run whose totals stand for a period: the latest complete one, unless an earlier one read later.

        Under `matching`, a longer run that has judged the day's changed rows since brings the day's new totals.
        """
        standing = None
        for past in self._complete.get(label, ()):
            if past.counts and not (standing and past.run.coverage and covers(standing, past, sums=False)):
                standing = past
        for verdict in reversed(self.verdicts.get(label, ())) if standing else ():
            if standing and verdict.result.books and covers(verdict.by, standing, sums=False):
                return verdict.by.run.model_copy(update={"books": verdict.result.books, "status": Status.PASS})
        return standing.run if standing else None

    @cached_property
    def _complete(self) -> dict[str, list[PastRun]]:
        by_label: dict[str, list[PastRun]] = {}
        for past in self.runs:
            if past.run.is_final:
                by_label.setdefault(past.run.period, []).append(past)
        return by_label

    def _version_of_format_1(self, run: Run) -> ControlVersion | None:
        if run.books is None:
            return None
        if run.control_sha256 not in self._format_1:
            self._format_1[run.control_sha256] = self.contents.manifest(self._first_with[run.control_sha256]).version
        return self._format_1[run.control_sha256]

    @cached_property
    def _first_with(self) -> dict[str, str]:
        """The first run with a verdict for each digest of the settings."""
        return {run.control_sha256: run.run_id for run in reversed(self.entries.runs) if run.books}
