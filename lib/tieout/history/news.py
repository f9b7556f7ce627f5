"""What `alerts.notify` has still to tell: troubles, and the end of each."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto

from tieout.evidence.records.follow_up import Channel, Severity
from tieout.evidence.records.run import Run
from tieout.history import status
from tieout.history.coverage import PastRun
from tieout.history.days import day_states
from tieout.history.history import History
from tieout.history.incidents import incidents
from tieout.history.period_status import all_passed
from tieout.model.verdict import RunKind, Status


class MessageKind(Enum):
    """The kinds of line in a message, in the order in which it lists them."""

    FAILED = auto()
    ERROR = auto()
    WARNING = auto()
    RECOVERED = auto()


@dataclass(frozen=True)
class Notification:
    subject: str
    tone: MessageKind
    period: str
    run: Run | None


def news(history: History, told: Collection[str], moment: datetime) -> Iterator[Notification]:
    """Only of troubles from a time when the control had addresses, so that adding one tells of no old failure."""
    runs = {run.run_id: run for run in history.entries.runs}
    troubles: list[tuple[Notification, str | None]] = []  # each with the stream's run that healed it
    for each in incidents(history):
        if Channel.NOTIFY in each.channels:
            tone = MessageKind.FAILED if each.severity is Severity.FAILURE else MessageKind.WARNING
            troubles.append(
                (Notification(each.incident_id, tone, each.period, runs.get(each.run_id or "")), each.healed_by)
            )
    for run in runs.values():
        if run.status is Status.ERROR and not run.failed and (run.run_id in told or _had_addresses(history, run)):
            troubles.append((Notification(run.run_id, MessageKind.ERROR, run.period, run), None))
    for trouble, healed_by in troubles:
        if trouble.subject not in told:
            yield trouble
        subject = f"recovery:{trouble.subject}"
        if subject not in told and trouble.run and trouble.tone is not MessageKind.WARNING:
            passing = runs.get(healed_by or _passed_by(history, history.by_id[trouble.run.run_id], moment) or "")
            if passing and passing.sequence > trouble.run.sequence:
                yield Notification(subject, MessageKind.RECOVERED, trouble.period, passing)


def _had_addresses(history: History, run: Run) -> bool:
    alerts = history.contents.manifest(run.run_id).control.get("alerts")
    return isinstance(alerts, dict) and bool(alerts.get("notify"))


def _passed_by(history: History, past: PastRun, moment: datetime) -> str | None:
    """Return the latest run by which the run's period, and each day that it failed, is now passed."""
    if past.run.kind is RunKind.STREAM:
        return None
    days = past.period.days() if past.period else []
    own = list(map(str, days)) if past.run.kind is RunKind.RECHECK and not past.run.failed else [past.day]
    lines = [state.line for state in day_states(history, filter(None, {*own, *past.wrong_days}), moment)]
    if not past.day:
        lines += [line for line in status.longer_periods(history, days, moment) if line.period == past.run.period]
    runs = (history.by_id[line.latest_run] for line in lines if line.latest_run)
    return max(runs, key=lambda run: run.sequence).run.run_id if all_passed(lines) else None
