"""Whether what a verdict rests on is still what the last read saw.

Nothing has to invalidate a verdict. Each read seals what it saw, and a pass counts only while no read since has seen
anything else. So a case that nobody thought of ends as `missing`, and never as `passed`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from tieout.evidence.records.coverage import Coverage
from tieout.evidence.records.days import NOTHING, UNKNOWN, LookBack, Start, has_rows
from tieout.evidence.records.entry import Entries, Entry
from tieout.history import older_formats
from tieout.history.coverage import PastRun, Verdict, read_after
from tieout.history.versions import Versions
from tieout.model.period import UNDATED, Period, day_label, days_in, includes, stamp
from tieout.model.plan import ROLES
from tieout.model.verdict import Status


@dataclass(frozen=True)
class _Look:
    sequence: int
    body: LookBack
    counts: bool  # as a run's version does

    @property
    def coverage(self) -> Coverage:
        return self.body.coverage


@dataclass(frozen=True)
class _Observation:
    by: PastRun | _Look
    digest: str

    @property
    def reader(self) -> str:
        if isinstance(self.by, PastRun):
            return self.by.run.run_id
        return f"the look back of {stamp(self.by.coverage.begun_at)}"


class Inputs:
    """Each `why_` method returns a note for the line of `tieout status`, or None if it has no doubt."""

    def __init__(
        self,
        entries: Entries,
        runs: Sequence[PastRun],
        verdicts: Mapping[str, Sequence[Verdict]],
        versions: Versions,
        owed: Mapping[PastRun, Sequence[str]],
    ) -> None:
        """`owed` are the days in which a run of an older format saw a change, of which it sealed no digest."""
        sealed = [(entry.sequence, entry.body) for entry in entries.of(LookBack)]
        sealed += [(past.sequence, body) for past in runs if (body := older_formats.look_back(past.run))]
        sealed.sort(key=lambda look: look[0])
        self._looks = [_Look(sequence, body, versions.counts(body.coverage)) for sequence, body in sealed]
        self._observations = defaultdict[str, list[_Observation]](list)
        target_keeps_its_days = not versions.standard or versions.standard.settings.get("recheck_days") != 0
        reads: list[PastRun | _Look] = [*runs, *self._looks]
        for read in sorted(reads, key=lambda read: read.sequence):
            for day, digest in _observed(read, owed, target_keeps_its_days).items():
                self._observations[day].append(_Observation(read, digest))
        self._starts, self._runs, self._verdicts = entries.of(Start), runs, verdicts
        self._unfinished = list(_unfinished(self._starts, runs, self._looks))
        self._linked = {day: said for day, all_said in verdicts.items() for said in all_said if _has_links(said)}
        self._linked_to = defaultdict[str, set[str]](set)
        for day, verdict in self._linked.items():
            for other in verdict.result.links or ():
                self._linked_to[other].add(day)

    @property
    def digests(self) -> dict[str, str]:
        """The last digest that was sealed for each day."""
        return {day: observations[-1].digest for day, observations in self._observations.items() if observations}

    def why_changed(self, day: str, verdict: Verdict) -> str | None:
        """A read since has seen other rows on a day that the verdict rests on. A sample overrules no such read."""
        past = verdict.by
        for source in input_days(day, verdict):
            for seen in reversed(self._observations.get(source, ())):
                agrees = seen.by is past or UNKNOWN != seen.digest == verdict.digest(source)
                if past.run.compared_every_row:
                    if seen.by.sequence <= past.coverage.begun_after:
                        break
                    agrees = agrees or read_after(past, seen.by)
                if not (agrees or (seen.digest == NOTHING and not past.run.compared_every_row)):
                    return f"{seen.reader} found that the rows of {source} have changed since {past.run.run_id}"
        return None

    def why_changed_after(self, sequence: int, days: Iterable[str], *, may_be_purged: bool = False) -> str | None:
        """A read after that place in the chain has seen other rows on one of the days than the last read before it.
        With `may_be_purged`, a side may have lost all of a day's rows."""
        for day in days:
            observations = self._observations.get(day, ())
            before = next((seen.digest for seen in reversed(observations) if seen.by.sequence <= sequence), NOTHING)
            for seen in observations:
                is_purged = may_be_purged and any(has_rows(before, r) and not has_rows(seen.digest, r) for r in ROLES)
                if seen.by.sequence > sequence and not (is_purged or UNKNOWN != seen.digest == before):
                    return f"{seen.reader} found that the rows of {day} have changed"
        return None

    def why_unlinked(self, day: str, verdict: Verdict) -> str | None:
        """Under `matching`: a later verdict of another day pairs this day's rows differently, or their partners.

        Say a line of the 4th was matched with a payout of the 3rd, and a run of the 7th takes that payout for a line
        of its own. Then the 3rd is stale, and so is the 4th.
        """
        partners = {other: self._linked[other] for other in verdict.result.links or () if other in self._linked}
        for own, said in (partners | {day: verdict}).items():
            for other, theirs in self._pairing_otherwise(own, said):
                if theirs.by is not verdict.by and not read_after(verdict.by, theirs.by):
                    return f"{theirs.by.run.run_id} matched the rows of {own} and {other} differently"
        return None

    def why_regrouped(self, day: str, verdict: Verdict) -> str | None:
        """The day passed with unmatched rows, and a day within their windows has other unmatched rows since.

        Say an accepted line of 10,000 on the 4th loses a payout of 9,000 on the 3rd to a match by hand.
        """
        for other in input_days(day, verdict) if verdict.result.failures else ():
            said = [each for each in self._verdicts.get(other, ()) if _has_links(each)]
            seen = [each for each in said if each.by is verdict.by or read_after(verdict.by, each.by)]
            if seen and seen[-1].result.failures not in (None, said[-1].result.failures):
                return f"{said[-1].by.run.run_id} found other unmatched rows on {other}"
        return None

    def _pairing_otherwise(self, day: str, verdict: Verdict) -> Iterator[tuple[str, Verdict]]:
        """Yield each other day whose verdict is not older, and has other matches with this day's rows."""
        links = verdict.result.links
        for other in sorted((links.keys() | self._linked_to.get(day, set())) - {day}) if links is not None else ():
            theirs, ours = self._linked.get(other), (links or {}).get(other)
            if theirs is None or (link := (theirs.result.links or {}).get(day)) == ours:
                continue
            # New rules that only turn matches into failures have raised their alarm. Following them further would
            # fail all of history for a new fee.
            new_rules = _rules_of(theirs) != _rules_of(verdict)
            only_lost = theirs.status is Status.FAIL and _rows_in(link) < _rows_in(ours)
            only_lost = only_lost and not self._has_new_matches(other, theirs)
            if not (theirs.by is verdict.by or read_after(verdict.by, theirs.by) or (new_rules and only_lost)):
                yield other, theirs

    def _has_new_matches(self, day: str, verdict: Verdict) -> bool:
        """Tell whether the verdict has matched rows that the day's last one under other rules had not."""
        earlier = (said for said in reversed(self._verdicts[day]) if said.by.sequence < verdict.by.sequence)
        before = next((said for said in earlier if _has_links(said) and _rules_of(said) != _rules_of(verdict)), None)
        known = (before.result.links if before else None) or {}
        links = (verdict.result.links or {}).items()
        return any(link != known.get(other) and _rows_in(link) >= _rows_in(known.get(other)) for other, link in links)

    def why_unfinished(self, day: str, verdict: Verdict) -> str | None:
        """A run began to read since, and has sealed no result. It may have seen a difference."""
        for start in self._unfinished:
            if day_label(day) == day:
                read = any(includes(start.body.days, source) for source in input_days(day, verdict))
            else:  # a quarter, a range or the whole table
                read = start.body.period == day
            last = self._last_whole_read(day, verdict)
            # A sample does not make up for a read of the closed day, which may have met a row that the sample left out.
            sampled = last is verdict.by.coverage and not verdict.by.run.compared_every_row
            if read and (last.begun_after < start.sequence or (sampled and day < str(start.timestamp.date()))):
                return _unfinished_note(start)
        return None

    def why_undated_unfinished(self) -> str | None:
        """The same of undated rows that have no verdict, since no finished run has found any."""
        reads = {start.sequence for start in self._starts if includes(start.body.days, UNDATED)}
        finished = (past.coverage for past in self._runs if past.run.days is not None and past.counts)
        last = max((coverage.begun_after for coverage in finished if reads & set(coverage.starts or ())), default=0)
        since = (start for start in self._unfinished if start.sequence in reads and start.sequence > last)
        return next(map(_unfinished_note, since), None)

    def read_at(self, day: str, verdict: Verdict) -> datetime:
        """When the day's rows were last read whole."""
        return self._last_whole_read(day, verdict).begun_at if verdict.by.run.coverage else verdict.by.run.timestamp

    def searched_at(self, day: str, verdict: Verdict) -> datetime:
        """Any row of the day that changed before this moment has been compared since. A sample does not move that."""
        if not verdict.by.run.compared_every_row:
            passes = [said for said in self._verdicts[day] if said.status is Status.PASS and said.by.counts] or [
                verdict
            ]
            verdict = next((said for said in reversed(passes) if said.by.run.compared_every_row), passes[0])
        looks = (look for look in self._looks_since(verdict) if includes((*look.body.days, *look.body.searched), day))
        return next(looks, verdict.by).coverage.begun_at

    def _last_whole_read(self, day: str, verdict: Verdict) -> Coverage:
        looks = self._looks_since(verdict) if day_label(day) == day else ()
        return next((look for look in looks if includes(look.body.days, day)), verdict.by).coverage

    def _looks_since(self, verdict: Verdict) -> Iterator[_Look]:
        for look in reversed(self._looks):
            if look.sequence < verdict.by.sequence:
                return
            if look.counts and read_after(look, verdict.by):
                yield look


def input_days(day: str, verdict: Verdict) -> list[str]:
    inputs = verdict.result.inputs
    return list(map(str, Period.between(*inputs, "UTC").days())) if inputs else [day]


def _observed(read: PastRun | _Look, owed: Mapping[PastRun, Sequence[str]], with_lost: bool) -> Mapping[str, str]:
    if isinstance(read, _Look):
        lost = days_in(read.body.lost or ()) if with_lost else ()
        return read.body.observed | dict.fromkeys(map(str, lost), UNKNOWN)
    return read.run.observed or dict.fromkeys(owed.get(read, ()), UNKNOWN)


def _unfinished(
    starts: Sequence[Entry[Start]], runs: Sequence[PastRun], looks: Sequence[_Look]
) -> Iterator[Entry[Start]]:
    """A start is finished by the result that names it, or by a later run that counts and was asked the same."""
    finished = {start for look in looks for start in look.coverage.starts or ()}
    redone: dict[str, int] = {}
    for past in runs:
        if (coverage := past.run.coverage) and coverage.starts and past.run.status is not Status.ERROR:
            finished.update(coverage.starts)
            if past.counts:
                redone[coverage.asked] = max(redone.get(coverage.asked, 0), min(coverage.starts))
    return (s for s in starts if s.sequence not in finished and redone.get(s.body.asked, 0) < s.sequence)


def _unfinished_note(start: Entry[Start]) -> str:
    return f"a run that began at {stamp(start.timestamp)} is still reading it, or was stopped"


def _has_links(verdict: Verdict) -> bool:
    return verdict.status is not None and verdict.result.links is not None and verdict.by.counts


def _rules_of(verdict: Verdict) -> object:
    return verdict.by.version and verdict.by.version.settings.get("matching")


def _rows_in(link: str | None) -> int:
    return int(link.partition(":")[0]) if link else 0
