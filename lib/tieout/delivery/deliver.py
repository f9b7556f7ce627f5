"""What follows sealing: incidents, pages, tickets, the index and the journal's copy.

What is still owed follows from the chain, so the next run or `tieout sync` finishes whatever failed here.
Nothing here changes a verdict.
"""

import logging
from collections.abc import Callable
from dataclasses import fields
from functools import partial

from tieout.control.control import Policy
from tieout.delivery import index
from tieout.evidence.vault import SealedRun, Vault
from tieout.history import incidents, journal
from tieout.model.failure import cause_of
from tieout.model.formats import Document
from tieout.model.incident import Incident

log = logging.getLogger(__name__)


def after_run(policy: Policy, vault: Vault, run: SealedRun) -> list[str]:
    """Returns why anything is still owed."""
    if run.manifest["status"] == "error":
        page_error(policy, run.manifest["period"], run.manifest["error"])
    problems = deliver(policy, vault)
    for problem in problems:
        log.warning("%s; the next run or `tieout sync` tries again", problem)
    return problems


def deliver(policy: Policy, vault: Vault, *, rebuild_index: bool = False) -> list[str]:
    """The problems met. One step's failure does not hold up another."""
    problems: list[str] = []

    def attempt(step: Callable[[], object]) -> bool:
        try:
            step()
        except Exception as error:
            problems.append(cause_of(error))
            return False
        return True

    if not attempt(partial(incidents.open_all_due, policy, vault)):
        page_error(policy, "its incidents", problems[-1])
    known = incidents.listed(vault)
    for channel, reference in incidents.CHANNELS.items():
        owed = (each for each in known if channel in each["channels"] and not each[reference])
        for incident in owed if getattr(policy.alerts, channel) else ():
            attempt(partial(_send, policy, vault, channel, incident))
    for incident in incidents.listed(vault) if policy.alerts.pagerduty else ():
        if incident["healed_by"] and incident["pagerduty_incident"]:
            attempt(partial(_resolve, policy, vault, incident))
    attempt(partial(journal.copy_to_delta, policy, vault))
    if policy.output.index:
        attempt(partial(index.update, policy.output.index, vault, rebuild=rebuild_index))
    return problems


def _send(policy: Policy, vault: Vault, channel: str, body: Document) -> None:
    incident = Incident(**{field.name: body[field.name] for field in fields(Incident)})
    if channel == "pagerduty":
        from tieout.delivery.pagerduty import page

        assert policy.alerts.pagerduty
        reference = page(policy.alerts.pagerduty, incident)
    else:
        from tieout.delivery.servicenow import open_ticket

        assert policy.alerts.servicenow
        reference = open_ticket(policy.alerts.servicenow, incident)
    follow_up = {"incident_id": incident.incident_id, "run_id": incident.run_id, incidents.CHANNELS[channel]: reference}
    vault.note("follow_up", follow_up, once=f"{channel}:{incident.incident_id}")


def _resolve(policy: Policy, vault: Vault, incident: Document) -> None:
    once = f"resolved:{incident['incident_id']}"
    if not vault.chain.find(once):
        from tieout.delivery.pagerduty import resolve

        assert policy.alerts.pagerduty
        resolve(policy.alerts.pagerduty, incident["pagerduty_incident"])
        vault.note("follow_up", {name: incident[name] for name in ("incident_id", "run_id", "healed_by")}, once)


def page_error(policy: Policy, period: str, cause: str) -> None:
    """Needs neither the store nor the key, since they may be what is down. Retries share one page."""
    if not policy.alerts.pagerduty:
        return
    from tieout.delivery.pagerduty import trigger

    summary = f"{policy.control_id} could not be checked for {period}: {cause}"
    try:
        key = f"error:{period}:{policy.control_id}"
        trigger(
            policy.alerts.pagerduty, key, summary, policy.control_id, "error", f"Next: tieout check {policy.origin}"
        )
    except Exception as error:
        log.warning("%s", cause_of(error))
