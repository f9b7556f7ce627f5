"""Incidents in the chain: opened once each, and closed by a recorded outcome."""

from dataclasses import asdict

from tieout.control.control import Policy
from tieout.errors import ControlError
from tieout.evidence.vault import Library, Vault
from tieout.model import incident as incidents
from tieout.model.formats import Document
from tieout.model.incident import Incident
from tieout.report.result import follow_ups
from tieout.run.manifest import incident_id

CHANNELS = {"pagerduty": "pagerduty_incident", "servicenow": "servicenow_ticket"}


def open_incident(policy: Policy, vault: Vault, incident: Incident, once: str | None = None) -> None:
    # The channels are fixed now, so that turning one on later does not page for old failures.
    channels = [name for name in CHANNELS if getattr(policy.alerts, name)]
    vault.note("incident", asdict(incident) | {"channels": channels}, once or f"incident:{incident.incident_id}")


def open_all_due(policy: Policy, vault: Vault) -> None:
    """Also those of runs that were stopped between sealing and this step."""
    opened = {entry["once"] for entry in vault.chain.of_kind("incident")}
    for run in vault.runs():
        if run.get("stream"):
            for episode in run["stream"]["episodes"]:
                if f"incident:{episode['incident_id']}" not in opened:
                    drift = incidents.of_drift(episode, policy.control_id, run["run_id"], policy.origin)
                    open_incident(policy, vault, drift)
        elif run["incident_id"] and f"incident:{run['incident_id']}" not in opened:
            sealed = vault.run(run["run_id"])
            failed = [record for record in sealed.records if record["status"] == "fail"]
            open_incident(policy, vault, incidents.of_failure(sealed.manifest, failed, policy.origin))
        once = f"late:{run['period']}"
        if (run["longest_latency"] or 0) > policy.thresholds.latency.total_seconds() and once not in opened:
            name = f"{incident_id(run['run_id'])}-L"
            late = incidents.of_lateness(
                name, policy.control_id, run["period"], run["run_id"], run["longest_latency"], policy.origin
            )
            open_incident(policy, vault, late, once)


def listed(library: Library) -> list[Document]:
    outcomes = {e["body"]["incident_id"]: e for e in library.chain.of_kind("follow_up") if "cause" in e["body"]}
    healed = {name: run["run_id"] for run in library.runs() if run.get("stream") for name in run["stream"]["healed"]}
    found = []
    for entry in library.chain.of_kind("incident"):
        name = entry["body"]["incident_id"]
        outcome = outcomes.get(name)
        recorded = {field: outcome and outcome["body"][field] for field in ("cause", "remediation", "review")}
        found.append(
            entry["body"]
            | {"opened_at": entry["timestamp"], "healed_by": healed.get(name)}
            | {"state": "closed" if outcome else "healed" if name in healed else "open"}
            | dict.fromkeys((*CHANNELS.values(), "investigation_outcome_ref"))
            | follow_ups(library, name)
            | recorded
            | {"closed_by": outcome and outcome["signed_by"], "closed_at": outcome and outcome["timestamp"]}
        )
    return found


def find(library: Library, name: str) -> Document:
    found = next((incident for incident in listed(library) if incident["incident_id"] == name), None)
    if found is None:
        raise ControlError(f"there is no incident {name!r}: `tieout incident` lists them")
    return found


def record_outcome(vault: Vault, name: str, cause: str | None, remediation: str | None, review: str | None) -> Document:
    """A later record, such as the review, adds to an earlier one and leaves it in the chain."""
    known = find(vault, name)
    outcome = {
        "cause": cause or known["cause"],
        "remediation": remediation or known["remediation"],
        "review": review or known["review"],
    }
    if not (outcome["cause"] and outcome["remediation"]):
        raise ControlError("an outcome needs both --cause and --remediation")
    number = 1 + sum(
        e["body"]["incident_id"] == name and "cause" in e["body"] for e in vault.chain.of_kind("follow_up")
    )
    reference = {
        "incident_id": name,
        "run_id": known["run_id"],
        "investigation_outcome_ref": f"{name}/outcome-{number}",
    }
    vault.note("follow_up", reference | outcome)
    return find(vault, name)
