"""A control's entries, with what each run saw and whether it counts."""

from dataclasses import replace
from datetime import date, timedelta
from functools import cached_property

from tieout.evidence.records.coverage import ControlVersion, Coverage, read_spans
from tieout.evidence.records.drift import StreamSummary
from tieout.evidence.records.entry import Entries, Entry
from tieout.evidence.records.run import Run, VerdictManifest
from tieout.history.contents import RunContents
from tieout.history.coverage import Seen, covers
from tieout.history.hand_matches import HandMatchStatus, HandState, hand_matches
from tieout.history.versions import Versions
from tieout.history.weakening import quantity
from tieout.model.calendar import Calendar
from tieout.model.discrepancy import Class
from tieout.model.period import WHOLE_TABLE
from tieout.model.verdict import RunKind


class History:
    """Make a new one after the chain has grown. `stated` is the calendar as the control file has it now."""

    def __init__(self, stated: Calendar, entries: Entries, contents: RunContents) -> None:
        self._stated, self.entries, self.contents = stated, entries, contents
        self._seen: dict[int, Seen] = {}
        self._format_1: dict[str, ControlVersion | None] = {}

    @cached_property
    def versions(self) -> Versions:
        return Versions(self.entries, self.contents)

    @cached_property
    def calendar(self) -> Calendar:
        """The stated calendar, but no laxer than the standard's, since editing the file needs no run."""
        stated = self._stated
        dated = stated.dated or any(run.books and run.period != WHOLE_TABLE for run in self.entries.runs)
        standard = self.versions.standard if self.versions.stretches else None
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
    def runs(self) -> list[Seen]:
        return [self.seen(run) for run in self.entries.runs]

    @cached_property
    def judges(self) -> list[Seen]:
        """The runs that count, and have a verdict on all of their period."""
        return [seen for seen in self.runs if seen.counts and seen.run.is_whole]

    def seen(self, run: Run) -> Seen:
        if run.sequence not in self._seen:
            stretch = self.versions.stretch_at(run.sequence) if run.coverage else None
            self._seen[run.sequence] = Seen(
                run,
                self._stated.period(run.period),
                stretch,
                lambda: run.coverage or self._shown_by_manifest(run),
                lambda: stretch.version if stretch else None if run.coverage else self._version_of_format_1(run),
                tuple(filter(self._is_undone, run.windows.by_hand)) if run.windows else (),
            )
        return self._seen[run.sequence]

    @cached_property
    def hand_matches(self) -> dict[str, HandMatchStatus]:
        return hand_matches(self.entries)

    def _is_undone(self, match_id: str) -> bool:
        return self.hand_matches[match_id].state is HandState.UNDONE

    def counts(self, summary: Entry[StreamSummary]) -> bool:
        stretch = self.versions.stretch_at(summary.sequence) if summary.body.version else None
        return stretch is None or stretch.counts

    def books_of(self, label: str) -> Run | None:
        """The run whose totals stand for a period: the latest complete one, unless an earlier one read later."""
        standing = None
        for seen in self._complete.get(label, ()):
            if seen.counts and not (standing and seen.run.coverage and covers(standing, seen, sums=False)):
                standing = seen
        return standing.run if standing else None

    @cached_property
    def _complete(self) -> dict[str, list[Seen]]:
        by_label: dict[str, list[Seen]] = {}
        for seen in self.runs:
            if seen.run.is_final:
                by_label.setdefault(seen.run.period, []).append(seen)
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

    def _shown_by_manifest(self, run: Run) -> Coverage:
        """As much of a format 1 run's coverage as its manifest shows. That never says which days were empty."""
        manifest = self.contents.manifest(run.run_id)
        begun_at, wrong_days = manifest.started_at, ()
        if isinstance(manifest, VerdictManifest):
            pins = (point.taken_at for points in manifest.read_points for point in points.values())
            begun_at = min([begun_at, *filter(None, pins)]) if manifest.resumed_chunks else begun_at
            plain = run.kind is not RunKind.STREAM and Class.LATE_ARRIVAL not in manifest.discrepancies
            wrong_days = tuple(manifest.bridge.by_day) if plain else ()  # type: ignore[assignment]
        begun_after = run.sequence - 1
        while begun_after and self.entries[begun_after].timestamp > begun_at:
            begun_after -= 1
        return Coverage(
            version=None,
            systems={},
            stand_in=False,
            asked="",
            loaded_after=begun_after,
            begun_after=begun_after,
            begun_at=begun_at,
            read=read_spans(manifest.read_points),
            wrong_days=wrong_days,
            filled=None,
        )
