"""A month that `starts_on` has passed. Its rows may then be purged, so not every change of them reopens it."""

from datetime import date
from itertools import pairwise

from tieout.evidence.records.days import LookBack
from tieout.history.day_totals import TotalsHistory
from tieout.history.history import History
from tieout.model.period import Period


def last_entry_with(history: History, day: date) -> int:
    """Return the place in the chain just before the reads began for which `starts_on` lies after that day."""
    reads = [(past.sequence, past.run.coverage) for past in history.runs]
    reads += [(look.sequence, look.body.coverage) for look in history.entries.of(LookBack)]
    end = len(history.entries)
    for sequence, coverage in sorted(reads, key=lambda read: -read[0]):
        if coverage and (version := history.entries.versions.get(coverage.version or "")):
            if str(version.settings.get("starts_on", "")) <= str(day):
                return max(sequence, end)
            end = coverage.begun_after
    return end


def has_changed_but_for_a_purge(history: History, before: History, month: Period) -> bool:
    """Tell whether a read since the edit of the start has seen a change. `before` is the history up to that edit.

    Until the edit is approved, only a day with no rows left counts as purged. After that, any day with fewer does.
    """
    later = (s for s in history.versions.stretches if str(s.version.settings.get("starts_on", "")) > str(month.last))
    approvals, edited = (stretch.approval.sequence for stretch in later if stretch.approval), len(before.entries)
    approved = min((at for at in approvals if at > edited), default=edited)
    if history.until(approved).inputs.why_changed_after(edited, map(str, month.days()), may_be_purged=True):
        return True
    then, since = TotalsHistory(before), TotalsHistory(history)
    for day in month.days():
        if signed := then.latest(day):
            reads = [(edited, signed), *(read for read in sorted(since.sealed(day).items()) if read[0] > edited)]
            for (_, last), (at, totals) in pairwise(reads):
                is_purged = not totals.rows or (at > approved and totals.rows < last.rows)
                if not (is_purged or totals.agree_with(last) or totals.agree_with(signed)):
                    return True
    return False
