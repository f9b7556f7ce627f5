"""The auditor's commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tieout.cli import options as o
from tieout.cli import projects
from tieout.cli.console import print_json, print_records, print_table, say, word
from tieout.cli.selected import SelectedControls
from tieout.cli.show import show_verification
from tieout.errors import ControlError
from tieout.model.period import Period
from tieout.model.verdict import EngineName, Status

if TYPE_CHECKING:
    from tieout.audit.drill import HeldDrill
    from tieout.audit.sample import Sample
    from tieout.audit.thresholds import Review
    from tieout.project.members import Member

commands = typer.Typer()
_ControlOrPack = Annotated[
    str | None, typer.Argument(metavar="[CONTROL]", help="A control's or a project's file.", show_default=False)
]
_Pack = Annotated[
    Path | None,
    typer.Option(metavar="FILE.zip", exists=True, dir_okay=False, help="An audit pack, in place of a control."),
]
_Keys = Annotated[
    list[Path] | None,
    typer.Option(
        "--key",
        metavar="FILE",
        exists=True,
        dir_okay=False,
        help="A public key or HMAC secret for the pack; may be repeated.",
    ),
]


@commands.command()
def verify(
    context: typer.Context,
    control: _ControlOrPack = None,
    pack: _Pack = None,
    keys: _Keys = None,
    checkpoint: Annotated[
        str | None, typer.Option(metavar="N:SHA256", help="As an earlier verification printed it.")
    ] = None,
    timestamp_root: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.pem", exists=True, dir_okay=False, help="For a pack: the only root of time stamps to trust."
        ),
    ] = None,
    delta: Annotated[bool, typer.Option(help="Compare the Delta table with what was sealed.")] = True,
    select: o.Select = None,
    as_json: o.AsJson = False,
) -> o.Exit:
    """Check the evidence. Exits 0 if valid, 3 if invalid, and 1 if it could not be checked."""
    from tieout.audit.verify import verify_control
    from tieout.project.pack import verify_any_pack

    if control and not (pack or keys or timestamp_root):
        chosen = SelectedControls(context, control, select)
        if chosen.is_project:
            return projects.verify(chosen, checkpoint, delta, as_json)
        result = verify_control(chosen.project.only().policy(), checkpoint, delta=delta)
    elif pack and keys and not control:
        result = verify_any_pack(
            pack, keys, checkpoint, timestamp_root.read_text(errors="replace") if timestamp_root else None
        )
    else:
        raise ControlError("give a CONTROL, or else --pack FILE.zip with --key FILE")
    print_json(result.result()) if as_json else show_verification(result.result())
    return o.VALIDITY_EXITS[result.status]


@commands.command()
def report(
    context: typer.Context,
    control: o.ControlFile,
    run: Annotated[str | None, typer.Option(metavar="RUN_ID", help="By default the latest run.")] = None,
    quarter: o.Quarter = None,
    month: o.Month = None,
    out: Annotated[Path, typer.Option(metavar="FILE.html", dir_okay=False)] = Path("report.html"),
    days: Annotated[int, typer.Option(min=1, max=400, help="How many days a project's overview shows.")] = 14,
    select: o.Select = None,
    as_json: o.AsJson = False,
) -> o.Exit:
    """Write one self-contained HTML page about a run, a month or a quarter; or, for a project, its overview."""
    from tieout.audit.reports import report as page_of

    label = o.audited(quarter, month)
    if run and label:
        raise ControlError("give --run, --month or --quarter, and only one")
    chosen = SelectedControls(context, control, select)
    if chosen.is_project and not (run or (label and select and len(chosen.members) == 1)):
        period = Period.audited(label, "UTC") if label else None
        page = projects.overview_page(chosen, (period.first, period.last) if period else (None, None), days, out)
    else:
        policy, evidence = chosen.opened()
        page = page_of(policy, evidence, Period.audited(label, policy.timezone) if label else run, evidence.clock())
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(page, encoding="utf-8")
    print_json({"file": str(out)}) if as_json else say(f"Wrote {out}")
    return o.Exit.PASSED


@commands.command("audit-pack")
def audit_pack(
    context: typer.Context,
    control: o.ControlFile,
    out: Annotated[Path, typer.Option(metavar="FILE.zip", dir_okay=False)],
    quarter: o.Quarter = None,
    month: o.Month = None,
    with_values: Annotated[
        bool, typer.Option("--with-values", help="Add the cells of the wrong rows, which may be personal data.")
    ] = False,
    select: o.Select = None,
    by: o.By = None,
    as_json: o.AsJson = False,
) -> o.Exit:
    """Pack all that an auditor needs for a month or a quarter, to be checked offline."""
    from tieout.audit.pack import make_pack

    label = o.text_given(o.audited(quarter, month), "--quarter or --month")
    chosen = SelectedControls(context, control, select, by)
    out.parent.mkdir(parents=True, exist_ok=True)
    if chosen.is_project:
        return projects.audit_pack(chosen, label, out, by, with_values, as_json)
    policy, evidence = chosen.opened()
    made = make_pack(
        policy, evidence, Period.audited(label, policy.timezone), out, evidence.clock(), with_values=with_values
    )
    if as_json:
        print_json(made)
    else:
        days = ", ".join(f"{count} {state}" for state, count in made.days.items())
        say(f"Wrote {out}: {made.runs:,} runs; days {days}.")
        for each in filter(None, (*made.to_do, made.assurance.caveat)):
            say(word("warn"), each)
        say("It is not complete yet." if made.to_do else "It is complete.")
        say(f"To check it: tieout verify --pack {out} --key KEY_FILE")
    return o.Exit.PASSED


@commands.command()
def sample(
    context: typer.Context,
    seed: Annotated[str, typer.Option(help="Any text. The same seed draws the same sample.")],
    control: _ControlOrPack = None,
    quarter: o.Quarter = None,
    month: o.Month = None,
    pack: _Pack = None,
    keys: _Keys = None,
    of: Annotated[Literal["days", "items", "matches"], typer.Option(help="What to draw.")] = "days",
    size: Annotated[int, typer.Option(min=1, max=100_000)] = 25,
    select: o.Select = None,
    as_json: o.AsJson = False,
) -> o.Exit:
    """Draw a seeded sample of the days, items or matches of a month or a quarter, for an auditor's tests."""
    from tieout.audit.sample import Population, sample_of_a_pack
    from tieout.audit.sample import sample as draw
    from tieout.delivery.history import history_of

    def drawn(member: "Member") -> "Sample":
        policy, evidence = chosen.opened(member)
        history, period = history_of(policy, evidence), Period.audited(str(label), policy.timezone)
        return draw(history, evidence, period, Population(of), size, seed, evidence.clock())

    def show(found: "Sample") -> None:
        say(f"{len(found.drawn):,} of {found.population:,} {of}, with the seed {seed!r}, at {found.checkpoint}")
        names = "period status daily_run latest_run key day class amount_delta currency state run_id"
        names = "match_id matched_on source target fee difference run_id" if of == "matches" else names
        print_records(found.drawn, names, False, "There is nothing to draw.")

    label = o.audited(quarter, month)
    if pack and keys and not (control or label):
        found = sample_of_a_pack(pack, keys, Population(of), size, seed)
        print_json(found) if as_json else show(found)
        return o.Exit.PASSED
    if not (control and label) or pack or keys:
        raise ControlError("give a CONTROL with --quarter or --month, or else --pack FILE.zip with --key FILE")
    chosen = SelectedControls(context, control, select)
    chosen.each(drawn, show, as_json)
    return chosen.exit()


@commands.command()
def thresholds(
    context: typer.Context,
    control: o.ControlFile,
    runs: Annotated[int, typer.Option(min=1, help="How many of the latest runs to look at.")] = 92,
    decide: Annotated[
        str | None, typer.Option(metavar="NAME=VALUE", help="Seal a decision, such as sum=0.005% or sum=keep.")
    ] = None,
    reason: Annotated[str | None, typer.Option(help="Why.")] = None,
    select: o.Select = None,
    by: o.By = None,
    as_json: o.AsJson = False,
) -> o.Exit:
    """Show each threshold's headroom over the latest runs, and suggest tighter ones."""
    from tieout.audit import thresholds as threshold_review

    chosen = SelectedControls(context, control, select, by)
    if decide is not None:
        threshold_review.decide(*chosen.opened(), runs, decide, o.text_given(reason, "--reason"))
    chosen.each(lambda member: threshold_review.review(*chosen.opened(member), runs), _show_review, as_json)
    return chosen.exit()


def _show_review(review: "Review") -> None:
    say(f"{review.failures} of the latest {review.runs} runs failed.")
    if review.suspect:
        say(word("warn"), "A control that never fails may be too loose: tighten it, and try `tieout drill`.")
    rows = [headroom.document() for headroom in review.thresholds]
    print_table({name: name.replace("_", " ") for name in rows[0]}, rows)
    for made in review.decisions:
        say(f"{made.timestamp:%Y-%m-%d} {made.signed_by}: {made.threshold}={made.decision}, because {made.reason}")


@commands.command()
def drill(
    context: typer.Context,
    control: o.ControlFile,
    date: o.Day = None,
    select: o.Select = None,
    engine: o.EngineOption = EngineName.AUTO,
    attempt: o.Attempt = None,
    as_json: o.AsJson = False,
) -> o.Exit:
    """Plant faults in a day's rows as read, never in a database, and show which the control catches."""
    from tieout.audit.drill import drill as hold_drill

    chosen = SelectedControls(context, control, select)
    spark = chosen.project.spark()

    def hold(member: "Member") -> "HeldDrill":
        runner = chosen.runner(engine, member, spark)
        return hold_drill(runner, runner.control.calendar.day(date or None, runner.environment.clock()), attempt)

    def show(held: "HeldDrill") -> None:
        rows = [fault.document() | {"caught_by": ", ".join(fault.caught_by)} for fault in held.faults]
        print_table({"fault": "planted fault", "outcome": "", "caught_by": "by"}, rows)
        say(f"Sealed as a drill: entry {held.entry} of the chain.")

    return chosen.exit(*(o.exit_for([held.status]) for held in chosen.each(hold, show, as_json)))


@commands.command()
def replay(
    context: typer.Context,
    control: o.ControlFile,
    run_id: Annotated[str, typer.Argument(metavar="RUN_ID")],
    select: o.Select = None,
    engine: o.EngineOption = EngineName.AUTO,
    as_json: o.AsJson = False,
) -> o.Exit:
    """Compare a run's sealed extracts again, with no database. Exits 3 unless the result is identical."""
    from tieout.audit.replay import replay as join_again

    replayed = join_again(*SelectedControls(context, control, select).opened(), run_id, engine)
    same = "identical to" if replayed.status is Status.PASS else "NOT"
    message = f"{replayed.rows:,} rows give {replayed.discrepancies:,} discrepancies, {same} those sealed."
    print_json(replayed) if as_json else say(word(replayed.status, loud=True), message)
    return o.exit_for([replayed.status])
