"""The commands that list what waits for a person's signature, and sign it."""

from typing import TYPE_CHECKING, Annotated

import typer

from tieout.cli import options as o
from tieout.cli.console import print_json, print_records, say
from tieout.cli.selected import SelectedControls
from tieout.errors import ControlError

if TYPE_CHECKING:
    from tieout.control.control import Policy
    from tieout.evidence.writer import EvidenceWriter
    from tieout.history.incidents import IncidentStatus

commands = typer.Typer()
_INCIDENT_COLUMNS = "incident_id severity period state run_id repaired_by servicenow_ticket cause"


@commands.command()
def adjustments(
    context: typer.Context,
    control: o.ControlFile,
    approve: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Sign this entry; may be repeated. Its preparer cannot.")
    ] = None,
    approve_all: Annotated[bool, typer.Option("--approve-all", help="Sign every entry that is unapproved.")] = False,
    reason: Annotated[str | None, typer.Option(help="Why they are approved. --approve-all needs it.")] = None,
    select: o.Select = None,
    by: o.By = None,
    sign_with: o.SignWith = None,
    as_json: o.AsJson = False,
) -> o.Exit:
    """List the adjustment journal, or approve entries."""
    from tieout.audit import signoff
    from tieout.delivery.history import history_of
    from tieout.history.journal import journal

    chosen, nothing = SelectedControls(context, control, select, by, sign_with), "The journal is empty."
    if approve and approve_all:
        raise ControlError("give --approve or --approve-all, not both")
    if approve_all:
        why, nothing = o.text_given(reason, "--reason"), "No entry was waiting for approval."
        rows = chosen.records(lambda policy, evidence: signoff.approve(policy, evidence, None, why))
    elif approve:
        rows = iter(signoff.approve(*chosen.opened(), approve, reason))
    else:
        rows = chosen.records(lambda policy, evidence: journal(history_of(policy, evidence)))
    names = "adjustment_id period currency original_value adjusted_value late_event_count signed_by approved_by"
    print_records(rows, chosen.columns(f"{names} approved_because"), as_json, nothing)
    return chosen.exit()


@commands.command()
def changes(
    context: typer.Context,
    control: o.ControlFile,
    claim: Annotated[str | None, typer.Option(metavar="ID", help="Sign that this change is your own.")] = None,
    approve: Annotated[str | None, typer.Option(metavar="ID", help="Sign this weakening. Its author cannot.")] = None,
    reason: Annotated[str | None, typer.Option(help="Why it is approved.")] = None,
    select: o.Select = None,
    by: o.By = None,
    sign_with: o.SignWith = None,
    as_json: o.AsJson = False,
) -> o.Exit:
    """List the changes of the control or the project, or claim or approve one."""
    from tieout.audit import signoff
    from tieout.delivery.history import history_of
    from tieout.history.changes import changes as list_changes
    from tieout.history.roster import PREFIX
    from tieout.project.members import PROJECT
    from tieout.project.roster import RosterKeeper

    if claim is not None and approve is not None:
        raise ControlError("give --claim or --approve, not both: a change's author cannot approve it")
    chosen = SelectedControls(context, control, select, by, sign_with)
    of_the_project = chosen.is_project and (claim or approve or PREFIX).startswith(PREFIX)
    keeper = RosterKeeper(chosen.project, by, chosen.environment.clock, sign_with) if of_the_project else None
    if approve is not None:
        why = o.text_given(reason, "--reason")
        rows = [keeper.approve(approve, why) if keeper else signoff.approve_change(*chosen.opened(), approve, why)]
    elif claim is not None:
        rows = [keeper.claim(claim) if keeper else signoff.claim_change(*chosen.opened(), claim)]
    else:
        own = keeper.roster.changes.values() if keeper else ()
        rows = [each.as_change().model_copy(update={"control_id": PROJECT}) for each in own]
        rows += chosen.records(lambda policy, evidence: list_changes(history_of(policy, evidence)))
    worded = (
        row.of(row, what="\n".join(map(str, row.changed)), weakens_because="\n".join(row.weakenings) or None)
        for row in rows
    )
    names = chosen.columns("change_id run_id what author state weakens_because approved_by reason")
    print_records(
        rows if as_json else worded,
        names,
        as_json,
        f"The {'project' if chosen.is_project else 'control'} has not changed since its first run.",
    )
    return chosen.exit()


@commands.command()
def incident(
    context: typer.Context,
    control: o.ControlFile,
    names: Annotated[
        list[str] | None,
        typer.Option(
            "--id", metavar="INCIDENT_ID", help="Show this one and its runbook, or close it; may be repeated."
        ),
    ] = None,
    all_open: Annotated[bool, typer.Option("--all-open", help="Take every open incident.")] = False,
    all_repaired: Annotated[
        bool, typer.Option("--all-repaired", help="Take every open incident whose rows a later run has shown fixed.")
    ] = False,
    cause: Annotated[str | None, typer.Option(help="The root cause. With --remediation, it closes them.")] = None,
    remediation: Annotated[str | None, typer.Option(help="What was done about it.")] = None,
    review: Annotated[str | None, typer.Option(help="The post-incident review, or a link to it.")] = None,
    select: o.Select = None,
    by: o.By = None,
    as_json: o.AsJson = False,
) -> o.Exit:
    """List incidents, or close them with the outcome of their investigation."""
    from tieout.audit.signoff import record_outcomes
    from tieout.delivery.history import history_of
    from tieout.history.incidents import IncidentState, find_incidents, incidents, with_repairs

    closes = bool(cause or remediation or review)
    if any(text and not text.strip() for text in (cause, remediation, review)):
        raise ControlError("--cause, --remediation and --review cannot be blank")
    if (ways := bool(names) + all_open + all_repaired) > 1 or (closes and not ways):
        raise ControlError("say which incidents, in one way: give --id, --all-open or --all-repaired")

    def taken(policy: "Policy", evidence: "EvidenceWriter") -> "list[IncidentStatus]":
        history = history_of(policy, evidence)
        found = with_repairs(history, find_incidents(history, names) if names else incidents(history))
        if all_open or all_repaired:
            found = [each for each in found if each.state is IncidentState.OPEN and (all_open or each.repaired_by)]
        return record_outcomes(policy, evidence, found, cause, remediation, review) if closes else found

    chosen = SelectedControls(context, control, select, by)
    if names and len(names) == 1:
        (one,) = taken(*chosen.opened())
        print_json(one) if as_json else _show_incident(one)
    else:
        rows = taken(*chosen.opened()) if names else chosen.records(taken)
        print_records(rows, chosen.columns(_INCIDENT_COLUMNS), as_json, "There are no such incidents.")
    return chosen.exit()


def _show_incident(found: "IncidentStatus") -> None:
    from tieout.history.incidents import IncidentState

    print_records([found], f"{_INCIDENT_COLUMNS} remediation review investigation_outcome_ref", False, "")
    say(f"\n{found.runbook}" if found.state is IncidentState.OPEN else "")
