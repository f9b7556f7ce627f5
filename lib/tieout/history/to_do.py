"""What is left to do for a quarter. It is complete only when this is nothing."""

from collections.abc import Iterator, Sequence

from tieout.history.closes import CloseState
from tieout.history.incidents import IncidentState
from tieout.history.period_status import State
from tieout.history.quarter_summary import QuarterSummary
from tieout.history.versions import ChangeState

_NAMED = 3
_LINES = {
    "stream": "The stream",
    "all": "The run over the whole table",
    "undated": "The check of the rows with no period",
}


def to_do(summary: QuarterSummary, outdated: Sequence[str], owing: Sequence[str]) -> Iterator[str]:
    """`outdated` are the passed days whose rows have changed since their run, and `owing` those that owe an entry."""
    yield from _verdicts(summary)
    yield from _listed("Days to run again, since their rows have changed on both sides", outdated)
    yield from _listed("Days that wait for a journal entry, which a later daily run writes", owing)
    for close in (close for close in summary.closes if close.state is not CloseState.REVIEWED):
        said = {CloseState.OPEN: "has not been closed", CloseState.PREPARED: "has not been reviewed by a second person"}
        yield f"{close.month} {said.get(close.state, f'is reopened: {close.note}')}."
    if summary.tie_out.lines and any(line.remainder for line in summary.tie_out.lines):
        yield "The days and the journal do not tie to the quarterly run."
    if count := sum(band.open for band in summary.open_items.by_age):
        yield f"Items that are neither fixed nor accepted: {count:,}."
    unclosed = [each.incident_id for each in summary.incidents if each.state is IncidentState.OPEN]
    yield from _listed("Incidents with no recorded outcome", unclosed)
    unsigned = [entry.adjustment_id for entry in summary.journal if not entry.approved_by]
    yield from _listed("Adjustments that nobody has approved", unsigned)
    unapproved = [change.change_id for change in summary.changes if change.state is ChangeState.UNAPPROVED]
    yield from _listed("Changes of the control that nobody has approved", unapproved)


def _verdicts(summary: QuarterSummary) -> Iterator[str]:
    days, daily = summary.days, summary.dated and summary.streaming != "only"
    yield from _listed("Days that failed", [day.period for day in days if day.status is State.FAILED])
    yield from _listed("Days with no verdict", [day.period for day in days if day.status is State.MISSING])
    if summary.unit == "quarter":  # a month is signed with its outstanding items, and reopens if one fails
        yield from _listed("Days with windows that are still open", [day.period for day in days if day.open_until])
    unrun = [day.period for day in days if daily and day.status is State.PASSED and not day.daily_run]
    yield from _listed("Days that only a longer run passed, with no daily run", unrun)
    for line in summary.other_lines:
        if line.status is not State.PASSED:
            name = _LINES.get(line.period, f"The run of {line.period}")
            outcome = "failed" if line.status is State.FAILED else "has no verdict"
            yield f"{name} {outcome}{f': {line.note}' if line.note else ''}."
    if daily and summary.unit == "quarter" and summary.tie_out.quarterly_run is None:
        yield "There is no quarterly run yet."
    if summary.streaming == "only" and not (days and summary.has_ended):
        yield f"The {summary.unit} has days that the stream has not closed."
    elif not (summary.dated or summary.has_ended):
        yield f"The {summary.unit} has not ended."
    if not (days if summary.dated else summary.other_lines):
        yield f"Nothing was due in this {summary.unit}, so nothing has passed."


def _listed(what: str, names: Sequence[str]) -> Iterator[str]:
    if names:
        yield f"{what}: {len(names):,} ({', '.join(names[:_NAMED])}{', …' if len(names) > _NAMED else ''})."
