"""What `alerts.notify` has still to tell: troubles, and the end of each."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from tieout.evidence.records.follow_up import Channel, Severity
from tieout.evidence.records.run import Run
from tieout.history import status
from tieout.history.history import History
from tieout.history.incidents import incidents
from tieout.history.period_status import State
from tieout.model.verdict import RunKind, Status


class Tone(Enum):
    """In the order of a message."""

    FAILED = auto()
    ERROR = auto()
    WARNING = auto()
    RECOVERED = auto()


@dataclass(frozen=True)
class News:
    subject: str
    tone: Tone
    period: str
    run: Run | None


def news(history: History, told: Collection[str]) -> Iterator[News]:
    """Only of troubles from a time when the control had addresses, so that adding one tells of no old failure."""
    runs = {run.run_id: run for run in history.entries.runs}
    troubles: list[tuple[News, str | None]] = []  # each with the stream's run that healed it
    for each in incidents(history):
        if Channel.NOTIFY in each.channels:
            tone = Tone.FAILED if each.severity is Severity.FAILURE else Tone.WARNING
            troubles.append((News(each.incident_id, tone, each.period, runs.get(each.run_id or "")), each.healed_by))
    for run in runs.values():
        if run.status is Status.ERROR and not run.failed and (run.run_id in told or _had_addresses(history, run)):
            troubles.append((News(run.run_id, Tone.ERROR, run.period, run), None))
    for trouble, healed_by in troubles:
        if trouble.subject not in told:
            yield trouble
        subject = f"recovery:{trouble.subject}"
        if subject not in told and trouble.run and trouble.tone is not Tone.WARNING:
            passing = runs.get(healed_by or _passed_by(history, trouble.run) or "")
            if passing and passing.sequence > trouble.run.sequence:
                yield News(subject, Tone.RECOVERED, trouble.period, passing)


def _had_addresses(history: History, run: Run) -> bool:
    alerts = history.contents.manifest(run.run_id).control.get("alerts")
    return isinstance(alerts, dict) and bool(alerts.get("notify"))


def _passed_by(history: History, run: Run) -> str | None:
    """The run by which that run's period is now passed, as `tieout status` has it."""
    period = history.seen(run).period
    if run.kind is RunKind.STREAM:
        return None
    if period and period.first == period.last:
        lines = status.each_day(history, [period.first])
    else:
        longer = status.longer_periods(history, period.days() if period else [], None, None)
        lines = [line for line in longer if line.period == run.period]
    return next((line.latest_run for line in lines if line.status is State.PASSED), None)
