"""What follows sealing: incidents, pages, tickets, messages, the index, the journal's copy and a time stamp.

What is still owed follows from the chain, so the next run or `tieout sync` finishes whatever failed here.
Nothing here changes a verdict.
"""

import logging
from collections.abc import Callable
from functools import partial

from tieout.connectors.connector import require_driver
from tieout.connectors.failure import cause_of
from tieout.control.control import Policy
from tieout.control.outputs import PagerDutyConfig, ServiceNowConfig
from tieout.delivery import index, notices, runbooks, timestamps
from tieout.delivery.history import history_of
from tieout.delivery.journal import copy_journal
from tieout.errors import RunError
from tieout.evidence.records.follow_up import Channel, FollowUp
from tieout.evidence.records.run import Manifest, VerdictManifest
from tieout.evidence.writer import EvidenceWriter
from tieout.history.incidents import IncidentStatus, incidents

log = logging.getLogger(__name__)


def after_run(policy: Policy, evidence: EvidenceWriter, manifest: Manifest, *, notifies: bool) -> list[str]:
    """Delivers what a run has made due. Returns why anything is still owed."""
    if manifest.error is not None:
        page_error(policy, manifest.period, manifest.error)
    problems = deliver(policy, evidence, notifies=notifies)
    for problem in problems:
        log.warning("%s; the next run or `tieout sync` tries again", problem)
    return problems


def sync(policy: Policy, evidence: EvidenceWriter, *, rebuild_index: bool, notifies: bool = True) -> None:
    """Chains any run that was stopped after its manifest, and delivers. Raises if anything is still owed."""
    evidence.recover()
    if problems := deliver(policy, evidence, rebuild_index=rebuild_index, notifies=notifies):
        raise RunError("; ".join(problems))


def deliver(
    policy: Policy, evidence: EvidenceWriter, *, rebuild_index: bool = False, notifies: bool = True
) -> list[str]:
    """Delivers all that is owed, and returns the problems that it met. One step's failure holds up no other."""
    problems: list[str] = []

    def attempt(step: Callable[[], object]) -> bool:
        try:
            step()
        except Exception as error:
            problems.append(cause_of(error))
            return False
        return True

    if not attempt(partial(open_due_incidents, policy, evidence)):
        page_error(policy, "its incidents", problems[-1])
    pagerduty, servicenow = policy.alerts.pagerduty, policy.alerts.servicenow
    known = incidents(history_of(policy, evidence)) if pagerduty or servicenow else []
    for incident in known:
        if pagerduty and Channel.PAGERDUTY in incident.channels and not incident.pagerduty_incident:
            attempt(partial(_page, pagerduty, evidence, incident))
    for incident in known:
        if servicenow and Channel.SERVICENOW in incident.channels and not incident.servicenow_ticket:
            attempt(partial(_open_ticket, servicenow, evidence, incident))
    for incident in incidents(history_of(policy, evidence)) if pagerduty else ():
        if pagerduty and incident.healed_by and incident.pagerduty_incident:
            attempt(partial(_resolve, pagerduty, evidence, incident, incident.pagerduty_incident))
    if notifies:
        attempt(lambda: problems.extend(_tell(notices.mail_of(policy, evidence), evidence)))
    attempt(partial(_send_lineage, policy, evidence))
    attempt(partial(copy_journal, policy, evidence))
    if policy.output.index:
        attempt(partial(index.update, policy.output.index, evidence, rebuild=rebuild_index))
    attempt(partial(timestamps.stamp, policy, evidence))
    return problems


def _page(config: PagerDutyConfig, evidence: EvidenceWriter, incident: IncidentStatus) -> None:
    from tieout.delivery.pagerduty import page

    name = incident.incident_id
    paged = FollowUp(incident_id=name, run_id=incident.run_id, pagerduty_incident=page(config, incident))
    evidence.append(paged, once=f"{Channel.PAGERDUTY}:{name}")


def _open_ticket(config: ServiceNowConfig, evidence: EvidenceWriter, incident: IncidentStatus) -> None:
    from tieout.delivery.servicenow import open_ticket

    name = incident.incident_id
    opened = FollowUp(incident_id=name, run_id=incident.run_id, servicenow_ticket=open_ticket(config, incident))
    evidence.append(opened, once=f"{Channel.SERVICENOW}:{name}")


def _resolve(config: PagerDutyConfig, evidence: EvidenceWriter, incident: IncidentStatus, page: str) -> None:
    name = incident.incident_id
    if not evidence.entries.find(once := f"resolved:{name}"):
        from tieout.delivery.pagerduty import resolve

        resolve(config, page)
        evidence.append(FollowUp(incident_id=name, run_id=incident.run_id, healed_by=incident.healed_by), once)


def _send_lineage(policy: Policy, evidence: EvidenceWriter) -> None:
    if policy.alerts.openlineage:
        require_driver("openlineage.client", "openlineage", "alerts.openlineage")
        from tieout.delivery.lineage import send_events

        send_events(policy, policy.alerts.openlineage, evidence)


def _tell(mail: notices.PendingMessages, evidence: EvidenceWriter) -> list[str]:
    name = mail.policy.control_id
    return notices.send(name, [mail], lambda _: evidence).get(name, [])


def tell_error(policy: Policy, evidence: EvidenceWriter) -> None:
    """Sends word of a run that may have left no record."""
    for problem in _tell(notices.mail_after_error(policy, evidence), evidence):
        log.warning("%s", problem)


def page_error(policy: Policy, period: str, cause: str) -> None:
    """Pages that a run could not finish. It uses neither the store nor the key, since they may be what is down.
    Retries share one page."""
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


def open_due_incidents(policy: Policy, evidence: EvidenceWriter) -> None:
    """Looks at every run, since one may have been stopped between its seal and this step. Each opens once."""
    entries = evidence.entries
    for run in list(entries.runs):
        if run.stream:
            for episode in run.stream.episodes:
                evidence.append(runbooks.of_drift(policy, episode, run.run_id), f"incident:{episode.incident_id}")
        elif run.incident_id and not entries.find(once := f"incident:{run.incident_id}"):
            sealed = evidence.run(run.run_id)
            assert isinstance(sealed.manifest, VerdictManifest)
            failed = [check for check in sealed.checks if check.failed]
            evidence.append(runbooks.of_failure(policy, sealed.manifest, failed), once)
        if (run.longest_latency or 0) > policy.thresholds.latency.total_seconds():
            evidence.append(runbooks.of_lateness(policy, run), f"late:{run.period}")
