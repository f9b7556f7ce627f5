"""The life of an incident: open, healed by itself, or closed by a recorded outcome."""

from collections import defaultdict
from collections.abc import Iterable
from enum import StrEnum

from tieout.errors import ControlError
from tieout.evidence.records.entry import Entries
from tieout.evidence.records.follow_up import FollowUp, Incident, References
from tieout.history.coverage import PastRun, covers
from tieout.history.history import History
from tieout.model.record import Stamp
from tieout.model.verdict import RunKind, Status


class IncidentState(StrEnum):
    OPEN = "open"
    HEALED = "healed"
    CLOSED = "closed"


class IncidentStatus(Incident):
    """An incident with all that has followed it."""

    state: IncidentState
    opened_at: Stamp
    healed_by: str | None
    repaired_by: str | None = None  # see `with_repairs`
    pagerduty_incident: str | None
    servicenow_ticket: str | None
    investigation_outcome_ref: str | None
    cause: str | None
    remediation: str | None
    review: str | None
    closed_by: str | None
    closed_at: Stamp | None


def references(entries: Entries) -> dict[str | None, References]:
    """The latest page, ticket and outcome of each incident, by its id. Any other id gives none."""
    found: dict[str | None, References] = defaultdict(References)
    for entry in entries.of(FollowUp):
        new, old = entry.body, found[entry.body.incident_id]
        found[new.incident_id] = References(
            servicenow_ticket=new.servicenow_ticket or old.servicenow_ticket,
            pagerduty_incident=new.pagerduty_incident or old.pagerduty_incident,
            investigation_outcome_ref=new.investigation_outcome_ref or old.investigation_outcome_ref,
        )
    return found


def incidents(history: History) -> list[IncidentStatus]:
    entries = history.entries
    outcomes = {entry.body.incident_id: entry for entry in entries.of(FollowUp) if entry.body.cause}
    healing = (run for run in entries.runs if run.stream and run.stream.healed and history.by_id[run.run_id].counts)
    healed = {name: run.run_id for run in healing if run.stream for name in run.stream.healed}
    referenced = references(entries)
    found = []
    for entry in entries.of(Incident):
        name = entry.body.incident_id
        outcome, known = outcomes.get(name), referenced[name]
        unclosed = IncidentState.HEALED if name in healed else IncidentState.OPEN
        found.append(
            IncidentStatus.of(
                entry.body,
                state=IncidentState.CLOSED if outcome else unclosed,
                opened_at=entry.timestamp,
                healed_by=healed.get(name),
                pagerduty_incident=known.pagerduty_incident,
                servicenow_ticket=known.servicenow_ticket,
                investigation_outcome_ref=known.investigation_outcome_ref,
                cause=outcome.body.cause if outcome else None,
                remediation=outcome.body.remediation if outcome else None,
                review=outcome.body.review if outcome else None,
                closed_by=outcome.signed_by if outcome else None,
                closed_at=outcome.timestamp if outcome else None,
            )
        )
    return found


def with_repairs(history: History, found: list[IncidentStatus]) -> list[IncidentStatus]:
    """Name the run that repaired each failure. A repair is no outcome, so it closes no incident."""

    def repaired(incident: IncidentStatus) -> IncidentStatus:
        failure = history.by_id.get(incident.run_id or "")
        if failure is None or failure.run.incident_id != incident.incident_id:
            return incident
        repair = repair_of(history, failure)
        return incident.model_copy(update={"repaired_by": repair and repair.run.run_id})

    return list(map(repaired, found))


def repair_of(history: History, failure: PastRun) -> PastRun | None:
    """Return the run by which every day that the failure failed, and its own period, had passed with no wrong row.
    There is none for as long as one of the failure's items is open, waived or accepted. A provisional pass is
    none either, since the wrong row may only have gone back in transit."""
    days = [day for day in {*failure.wrong_days, failure.day} if day and day in history.verdicts]
    passes = [[v.by for v in history.verdicts[day] if v.status is Status.PASS and not v.result.open] for day in days]
    if not (failure.day or failure.run.kind is RunKind.RECHECK):
        passes.append([past for past in history.runs if past.verdict is Status.PASS and past.holds(failure)])
    firsts = [
        next((past for past in runs if covers(past, failure) and not _has_wrong_rows(past)), None) for runs in passes
    ]
    if not (firsts and all(firsts) and history.item_tables.are_closed(failure)):
        return None
    return max(filter(None, firsts), key=lambda past: past.sequence)


def _has_wrong_rows(past: PastRun) -> bool:
    """A run that failed has passed only those of its days that had none."""
    return past.run.status is Status.PASS and past.run.found_wrong_rows


def find_incidents(history: History, names: Iterable[str]) -> list[IncidentStatus]:
    known, wanted = {each.incident_id: each for each in incidents(history)}, dict.fromkeys(names)
    if unknown := [name for name in wanted if name not in known]:
        raise ControlError(f"there is no incident {unknown[0]!r}: `tieout incident` lists them")
    return [known[name] for name in wanted]
