"""`tieout verify` on a project: its own chain, each control's evidence, and that of the controls it has dropped."""

from tieout.audit.verify import verify_control
from tieout.evidence.verify import VerificationResult
from tieout.model.environment import Clock
from tieout.project.members import PROJECT, Project
from tieout.project.roster import RosterKeeper
from tieout.project.stopped import StoppedControl, for_each


def verify_project(
    project: Project, kept_head: str | None, clock: Clock, *, delta: bool
) -> list[VerificationResult | StoppedControl]:
    """`kept_head` is of the one control that is selected, or else of the project's own chain."""
    alone = bool(project.select) and len(project.selected) == 1
    results = for_each(
        project.selected, lambda each: verify_control(each.policy(), kept_head if alone else None, delta=delta).result()
    )
    try:
        own = verify_control(project.own_policy(), None if alone else kept_head, delta=False).result()
        results.append(own.model_copy(update={"control_id": PROJECT}))
        keeper = RosterKeeper(project, clock=clock)
        for name in keeper.former() if not project.select else ():
            results.append(verify_control(keeper.policy_of_former(name), None, delta=False).result())
    except Exception as error:
        results.append(StoppedControl(PROJECT, error))
    return results
