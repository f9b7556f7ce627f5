"""Where a control starts: whether the opening on which a statement rests still holds."""

from datetime import date

from tieout.evidence.records.coverage import ControlVersion
from tieout.history.coverage import PastRun
from tieout.history.history import History


def opening_of(version: ControlVersion) -> object:
    """Return the settings that say where the books stood. Confirming them changes nothing."""
    return version.settings.get("starts_on"), version.section("balances") | {"confirmed_on": None}


def last_statement(history: History, day: date) -> PastRun | None:
    """Return the last run that counts and gave the balances at the end of that day."""
    counting = (past for past in reversed(history.runs) if past.counts)
    return next((past for past in counting if past.run.windows and past.run.windows.balanced_on == day), None)


def back_dating_since(history: History, sequence: int, version: ControlVersion | None) -> PastRun | None:
    """Return a run after that place in the chain which found that the books' rows before the start had changed.

    It does not count if a second person has confirmed the opening since. `version` is the one in force.
    """
    later = [past for past in history.runs if past.sequence > sequence]
    for past in (past for past in later if past.run.windows and past.run.windows.brought_has_changed):
        then, now = (each.section("balances").get("confirmed_on") if each else None for each in (past.version, version))
        if str(now or "") <= str(then or ""):
            return past
    return None
