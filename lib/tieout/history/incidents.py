"""The life of an incident: open, healed by itself, or closed by a recorded outcome."""

from collections import defaultdict
from enum import StrEnum

from tieout.errors import ControlError
from tieout.evidence.records.entry import Entries
from tieout.evidence.records.follow_up import FollowUp, Incident, References
from tieout.history.coverage import covers
from tieout.history.history import History
from tieout.history.status import verdict_of
from tieout.model.record import Stamp
from tieout.model.verdict import Status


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
    healing = (run for run in entries.runs if run.stream and run.stream.healed and history.seen(run).counts)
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
    """Names the first clean run that covers each failure. A repair is no outcome, so it closes no incident."""
    by_id = {seen.run.run_id: seen for seen in history.runs}
    passes = defaultdict(list)  # by day, and under None if longer
    for seen in history.runs:
        if verdict_of(seen) is Status.PASS and not seen.run.found_wrong_rows:
            passes[seen.period.first if seen.period and seen.period.is_day else None].append(seen)

    def repaired(incident: IncidentStatus) -> IncidentStatus:
        failure = by_id.get(incident.run_id or "")
        if failure is None or failure.run.incident_id != incident.incident_id:
            return incident
        later = [*passes[None], *(passes[failure.period.first] if failure.period else ())]
        repairs = (seen.run for seen in later if seen.holds(failure.period) and covers(seen, failure))
        first = min(repairs, key=lambda run: run.sequence, default=None)
        return incident.model_copy(update={"repaired_by": first and first.run_id})

    return list(map(repaired, found))


def find_incident(history: History, name: str) -> IncidentStatus:
    found = next((incident for incident in incidents(history) if incident.incident_id == name), None)
    if found is None:
        raise ControlError(f"there is no incident {name!r}: `tieout incident` lists them")
    return found
