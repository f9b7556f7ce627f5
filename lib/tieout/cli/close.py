"""`tieout close`: the month's sign-off."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from tieout.cli import options as o
from tieout.cli.console import say, word
from tieout.cli.selected import SelectedControls
from tieout.cli.show import show_balances
from tieout.errors import ControlError

if TYPE_CHECKING:
    from tieout.audit.close import Closing
    from tieout.project.members import Member

commands = typer.Typer()
_SHOWN_OBSTACLES = 10


@commands.command()
def close(
    context: typer.Context,
    control: o.ControlFile,
    month: Annotated[str, typer.Option(metavar="2026-09")],
    approve: Annotated[bool, typer.Option("--approve", help="Sign it as reviewed. Its preparer cannot.")] = False,
    show: Annotated[bool, typer.Option("--show", help="Only show where it stands, and sign nothing.")] = False,
    idle: Annotated[
        list[str] | None,
        typer.Option(metavar="ACCOUNT", help="State that this account did not move after its last line in a CSV file."),
    ] = None,
    select: o.Select = None,
    by: o.By = None,
    sign_with: o.SignWith = None,
    as_json: o.AsJson = False,
) -> o.Exit:
    """Sign a month as prepared, or as reviewed. Exits 3 if it cannot be closed, or is reopened."""
    from tieout.audit import close as closing
    from tieout.history.closes import CloseState

    if approve and show:
        raise ControlError("give --approve or --show, not both")
    if idle and (approve or show):
        raise ControlError("only the month's preparer gives --idle: leave it out here")
    chosen = SelectedControls(context, control, select, by, sign_with)
    step = closing.review if approve else partial(closing.prepare, idle=idle or ())

    def sign(member: "Member") -> "Closing":
        return (closing.look if show else step)(*chosen.opened(member), month)

    def tell(found: "Closing") -> None:
        signed = (
            ("Prepared", found.prepared_by, found.prepared_at),
            ("Reviewed", found.reviewed_by, found.reviewed_at),
        )
        say(f"{found.month} is {found.state}{f': {found.note}' if found.note else ''}.")
        for what, who, when in (each for each in signed if each[1]):
            say(f"{what} by {who} on {when:%Y-%m-%d}.")
        for name in found.idle or ():
            say(f"{found.prepared_by} states that {name} did not move after its last line.")
        show_balances(found.balances, found.names)
        for obstacle in found.obstacles[:_SHOWN_OBSTACLES]:
            say(word("fail"), f"It cannot be closed: {obstacle}.")
        if found.state is CloseState.PREPARED:
            say(f"Next, by a second person: tieout close {control} --month {found.month} --approve")

    closed = (CloseState.PREPARED, CloseState.REVIEWED)
    return chosen.exit(*(o.Exit.FAILED for each in chosen.each(sign, tell, as_json) if each.state not in closed))
