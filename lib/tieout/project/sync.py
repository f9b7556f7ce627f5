"""`tieout sync` on a project: all that each control owes, with one message for them all."""

from tieout.delivery import deliver, notices
from tieout.errors import RunError
from tieout.model.environment import Clock
from tieout.project.members import PROJECT, Member, Project
from tieout.project.roster import RosterKeeper
from tieout.project.stopped import StoppedControl, for_each
from tieout.runtime.evidence import open_evidence


def sync_project(project: Project, clock: Clock, rebuild_index: bool) -> list[StoppedControl]:
    """Returns the controls that still owe anything."""
    mails: list[notices.PendingMessages] = []

    def sync(member: Member) -> None:
        policy = member.policy(delivers=True)
        evidence = open_evidence(policy, clock=clock)
        try:
            deliver.sync(policy, evidence, rebuild_index=rebuild_index, notifies=False)
        finally:
            mails.append(notices.mail_of(policy, evidence))

    stopped = list(filter(None, for_each(project.selected, sync)))
    try:
        mails.append(RosterKeeper(project, clock=clock).mail())
    except Exception as error:
        stopped.append(StoppedControl(PROJECT, error))
    mails.sort(key=lambda mail: mail.policy.control_id)
    owed = notices.send(project.name, mails, lambda policy: open_evidence(policy, clock=clock))
    return [*stopped, *(StoppedControl(name, RunError("; ".join(problems))) for name, problems in owed.items())]
