"""The commands for personal data and personal keys."""

from pathlib import Path
from typing import Annotated

import typer

from tieout.cli import options as o
from tieout.cli.console import print_json, say, word
from tieout.cli.selected import SelectedControls
from tieout.errors import ControlError
from tieout.model.words import counted

commands = typer.Typer()
_NAMED_RUNS = 5


@commands.command()
def erase(
    context: typer.Context,
    control: o.ControlFile,
    reason: Annotated[str, typer.Option(help="Why. It is sealed, so name a ticket and not the person.")],
    key: Annotated[str | None, typer.Option(help=f"The row's key. {o.KEY_FORM}")] = None,
    run: Annotated[list[str] | None, typer.Option(help="Erase all rows of this run, as for a row with no key.")] = None,
    select: o.Select = None,
    by: o.By = None,
    as_json: o.AsJson = False,
) -> o.Exit:
    """Remove a key's cells from all that tieout keeps outside the locked evidence, and from later runs."""
    from tieout.audit.erase import erase as erase_key

    if key is None and not run:
        raise ControlError("give the row's --key; or for a row with no key, the --run that lists it")
    chosen, why = SelectedControls(context, control, select, by), o.text_given(reason, "--reason")
    erased = erase_key(*chosen.opened(), key, run or (), why, chosen.project.only().key_mask())
    if as_json:
        print_json(erased)
        return o.Exit.PASSED
    say(f"Erased from {counted(erased.files, 'file')}, and sealed as entry {erased.entry} of the chain.")
    if locked := erased.locked_runs:
        runs = ", ".join(locked[:_NAMED_RUNS]) + (", …" if len(locked) > _NAMED_RUNS else "")
        say(
            word("warn"), f"{counted(len(locked), 'run')} sealed whole rows or extracts, which cannot be erased: {runs}"
        )
    for note in erased.notes:
        say(word("warn"), note)
    say("Reports, exports, repair scripts and packs that you have already made are yours to remove.")
    return o.Exit.PASSED


@commands.command()
def keygen(name: Annotated[Path, typer.Argument(metavar="NAME")], as_json: o.AsJson = False) -> o.Exit:
    """Write a new private key to NAME.pem, and its public key to NAME.pub.pem."""
    from tieout.onboarding.private_files import write_key_pair

    made = write_key_pair(name)
    if as_json:
        print_json(made)
    else:
        say(f"Wrote {made.private_key}, which only you should have, and {made.public_key} ({made.fingerprint}).")
    return o.Exit.PASSED
