"""A month that `starts_on` has passed. Its rows may then be purged, so not every change of them reopens it."""

from datetime import date

from tieout.evidence.records.days import NOTHING, LookBack, has_rows
from tieout.history.day_totals import TotalsHistory
from tieout.history.history import History
from tieout.model.period import Period
from tieout.model.plan import ROLES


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


def changed_while_retiring(history: History, before: History, month: Period) -> bool:
    """Tell whether a read between the edit of the start and its approval saw a change that is no purge.

    `before` is the history up to that edit. A purge only takes rows away.
    """
    later = (s for s in history.versions.stretches if str(s.version.settings.get("starts_on", "")) > str(month.last))
    approvals = (stretch.approval.sequence for stretch in later if stretch.approval)
    edited = len(before.entries)
    after = history.until(min((at for at in approvals if at > edited), default=edited))
    if (standard := before.versions.standard) and "matching" in standard.settings:
        old, new = before.inputs.digests, after.inputs.digests
        days = (day for day in map(str, month.days()) if day in new)
        kept = [d for d in days if all(has_rows(new[d], r) >= has_rows(old.get(d, NOTHING), r) for r in ROLES)]
        return after.inputs.why_changed_after(edited, kept) is not None
    then, now = TotalsHistory(before), TotalsHistory(after)
    totals = ((then.latest(day), now.latest(day)) for day in month.days())
    return any(was and are and are.rows >= was.rows and not are.agree_with(was) for was, are in totals)
