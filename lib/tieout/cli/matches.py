"""`tieout matches`: a run's matches, and those by hand."""

from itertools import islice
from typing import Annotated

import typer

from tieout.cli import options as o
from tieout.cli.console import print_json, print_records, say
from tieout.cli.selected import SelectedControls
from tieout.errors import ControlError
from tieout.model.numbers import grouped

commands = typer.Typer()
_SHOWN_ROWS = 50
_Keys = Annotated[list[str] | None, typer.Option(metavar="KEY", help="A row to match by hand; may be repeated.")]


@commands.command()
def matches(
    context: typer.Context,
    control: o.ControlFile,
    run: Annotated[str | None, typer.Option(metavar="RUN_ID", help="List the rows that this run matched.")] = None,
    key: Annotated[str | None, typer.Option(help="With --run: only the match that has this key.")] = None,
    withdrawn: Annotated[bool, typer.Option("--withdrawn", help="With --run: the matches that it withdrew.")] = False,
    source: _Keys = None,
    target: _Keys = None,
    difference: Annotated[str | None, typer.Option(help="The source's rows less the target's, unless 0.")] = None,
    approve: Annotated[str | None, typer.Option(metavar="ID", help="Sign a match by hand. Its maker cannot.")] = None,
    undo: Annotated[str | None, typer.Option(metavar="ID", help="Take a match by hand back.")] = None,
    reason: Annotated[str | None, typer.Option(help="Why it is made or undone.")] = None,
    select: o.Select = None,
    by: o.By = None,
    sign_with: o.SignWith = None,
    as_json: o.AsJson = False,
) -> o.Exit:
    """List, make, approve or undo matches by hand; or list a run's matches."""
    from tieout.audit import by_hand
    from tieout.delivery.history import history_of

    if sum(map(bool, (run, source or target, approve, undo))) > 1 or ((key or withdrawn) and not run):
        raise ControlError(
            "give one of: --run, with any --key or --withdrawn; --source and --target; --approve; --undo"
        )
    chosen = SelectedControls(context, control, select, by, sign_with)
    if run:
        return _of_a_run(chosen, run, key, withdrawn, as_json)
    if source or target:
        why = o.text_given(reason, "--reason")
        found = [by_hand.match(*chosen.opened(), {"source": source or (), "target": target or ()}, why, difference)]
    elif approve:
        found = [by_hand.approve(*chosen.opened(), approve)]
    elif undo:
        found = [by_hand.undo(*chosen.opened(), undo, o.text_given(reason, "--reason"))]
    else:
        found = list(chosen.records(lambda policy, evidence: history_of(policy, evidence).hand_matches.values()))
    worded = (
        each.of(
            each,
            what="\n".join(f"{r.side} {r.key}, {r.day}: {grouped(r.amount or '0', r.currency)}" for r in each.rows),
        )
        for each in found
    )
    names = chosen.columns("match_id state what difference reason made_by approved_by undone_by undone_because")
    print_records(found if as_json else worded, names, as_json, "No rows have been matched by hand.")
    if not as_json and (approve or undo):
        first, last = found[0].span
        say(f"Next: tieout daily {control} --from {first} --to {last}")
    return chosen.exit()


def _of_a_run(chosen: SelectedControls, run_id: str, key: str | None, withdrawn: bool, as_json: bool) -> o.Exit:
    from tieout.evidence.records.matching import MATCHES, WITHDRAWN
    from tieout.tables.sealed import SealedContents

    rows = SealedContents(chosen.opened()[1]).matched_rows(run_id, WITHDRAWN if withdrawn else MATCHES, key)
    if as_json:
        print_json(rows)
    else:
        names = "match_id side key day amount currency fee difference provisional"
        shown = sorted(islice(rows, _SHOWN_ROWS), key=lambda row: row.match_id)
        print_records(shown, names, False, "There is none.")
        if next(rows, None):
            say("… and more: narrow with --key, or use --json")
    return o.Exit.PASSED
