"""The auditor's commands."""

from pathlib import Path
from typing import Annotated

import typer

from tieout.cli import options as o
from tieout.cli.console import print_json, print_table, say, word
from tieout.cli.runs import runner_for
from tieout.cli.show import show_verification
from tieout.errors import ControlError
from tieout.model.period import Period, now, parse_day
from tieout.run.loading import jar_features, load_policy, open_vault
from tieout.runtime.spark import Engine, find_spark

commands = typer.Typer()
_EXITS = {"valid": o.Exit.PASSED, "invalid": o.Exit.FAILED, "could_not_check": o.Exit.UNFINISHED}


@commands.command()
def verify(
    control: Annotated[
        str | None, typer.Argument(metavar="[CONTROL]", help="The control file.", show_default=False)
    ] = None,
    pack: Annotated[
        Path | None,
        typer.Option(metavar="FILE.zip", exists=True, dir_okay=False, help="An audit pack, in place of a control."),
    ] = None,
    keys: Annotated[
        list[Path] | None,
        typer.Option(
            "--key",
            metavar="FILE",
            exists=True,
            dir_okay=False,
            help="A public key or HMAC secret for the pack; may be repeated.",
        ),
    ] = None,
    checkpoint: Annotated[
        str | None, typer.Option(metavar="N:SHA256", help="As an earlier verification printed it.")
    ] = None,
    delta: Annotated[bool, typer.Option(help="Compare the Delta table with what was sealed.")] = True,
    as_json: o.AsJson = False,
) -> o.Exit:
    """Check the evidence. Exits 0 if valid, 3 if invalid, and 1 if it could not be checked."""
    from tieout.audit.pack import verify_pack
    from tieout.audit.verify import verify_control

    if control and not (pack or keys):
        result = verify_control(load_policy(control), checkpoint, delta=delta)
    elif pack and keys and not control:
        result = verify_pack(pack, keys, checkpoint)
    else:
        raise ControlError("give a CONTROL, or else --pack FILE.zip with --key FILE")
    (print_json if as_json else show_verification)(result.document())
    return _EXITS[result.status]


@commands.command()
def report(
    control: o.ControlFile,
    run: Annotated[str | None, typer.Option(metavar="RUN_ID", help="By default the latest run.")] = None,
    quarter: o.Quarter = None,
    out: Annotated[Path, typer.Option(metavar="FILE.html", dir_okay=False)] = Path("report.html"),
    as_json: o.AsJson = False,
) -> o.Exit:
    """Write one self-contained HTML page about a run or a quarter."""
    from tieout.audit.reports import quarter_page_of, run_page_of

    policy = load_policy(control)
    vault = open_vault(policy)
    if run and quarter:
        raise ControlError("give --run or --quarter, not both")
    if not vault.runs():
        raise ControlError(f"{policy.control_id} has no run yet: start with `tieout full {control}`")
    if quarter:
        page = quarter_page_of(policy, vault, Period.quarter(quarter, policy.timezone))
    else:
        page = run_page_of(vault, run or vault.runs()[-1]["run_id"])
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(page, encoding="utf-8")
    print_json({"file": str(out)}) if as_json else say(f"Wrote {out}")
    return o.Exit.PASSED


@commands.command("audit-pack")
def audit_pack(
    control: o.ControlFile,
    quarter: Annotated[str, typer.Option(metavar="2026Q3")],
    out: Annotated[Path, typer.Option(metavar="FILE.zip", dir_okay=False)],
    by: o.By = None,
    as_json: o.AsJson = False,
) -> o.Exit:
    """Pack all that an auditor needs for a quarter, to be checked offline."""
    from tieout.audit.pack import make_pack

    policy = load_policy(control)
    out.parent.mkdir(parents=True, exist_ok=True)
    made = make_pack(policy, open_vault(policy, by), Period.quarter(quarter, policy.timezone), out)
    if as_json:
        print_json(made)
    else:
        days = ", ".join(f"{count} {state}" for state, count in made["days"].items())
        say(f"Wrote {out}: {made['runs']:,} runs; days {days}.")
        say(f"To check it: tieout verify --pack {out} --key KEY_FILE")
    return o.Exit.PASSED


@commands.command()
def thresholds(
    control: o.ControlFile,
    runs: Annotated[int, typer.Option(min=1, help="How many of the latest runs to look at.")] = 92,
    decide: Annotated[
        str | None, typer.Option(metavar="NAME=VALUE", help="Seal a decision, such as sum=0.005% or sum=keep.")
    ] = None,
    reason: Annotated[str | None, typer.Option(help="Why.")] = None,
    by: o.By = None,
    as_json: o.AsJson = False,
) -> o.Exit:
    """Show each threshold's headroom over the latest runs, and suggest tighter ones."""
    from tieout.audit import thresholds as threshold_review

    policy = load_policy(control)
    vault = open_vault(policy, by)
    if decide is not None:
        threshold_review.decide(policy, vault, runs, decide, o.text_given(reason, "--reason"))
    review = threshold_review.review(policy, vault, runs)
    if as_json:
        print_json(review)
        return o.Exit.PASSED
    say(f"{review['failures']} of the latest {review['runs']} runs failed.")
    if review["suspect"]:
        say(word("warn"), "A control that never fails may be too loose: tighten it, and try `tieout drill`.")
    print_table({name: name.replace("_", " ") for name in review["thresholds"][0]}, review["thresholds"])
    for made in review["decisions"]:
        say(
            f"{made['timestamp'][:10]} {made['signed_by']}: {made['threshold']}={made['decision']}, "
            f"because {made['reason']}"
        )
    return o.Exit.PASSED


@commands.command()
def drill(control: o.ControlFile, date: o.Day = None, attempt: o.Attempt = None, as_json: o.AsJson = False) -> o.Exit:
    """Plant faults in a day's rows as read, never in a database, and show which the control catches."""
    runner = runner_for(control)
    find_spark()
    from tieout.audit.drill import drill as hold_drill

    zone, close_out = runner.control.timezone, runner.control.close_out
    period = Period.day(parse_day(date), zone) if date else Period.last_closed_day(now(), zone, close_out)
    held = hold_drill(runner, period, attempt)
    if as_json:
        print_json(held)
    else:
        rows = [fault | {"caught_by": ", ".join(fault["caught_by"])} for fault in held["faults"]]
        print_table({"fault": "planted fault", "outcome": "", "caught_by": "by"}, rows)
        say(f"Sealed as a drill: entry {held['entry']} of the chain.")
    return o.exit_for([held["status"]])


@commands.command()
def replay(
    control: o.ControlFile, run_id: Annotated[str, typer.Argument(metavar="RUN_ID")], as_json: o.AsJson = False
) -> o.Exit:
    """Compare a run's sealed extracts again, with no database. Exits 3 unless the result is identical."""
    find_spark()
    from tieout.audit.replay import replay as join_again

    policy = load_policy(control)
    outcome = join_again(
        policy, open_vault(policy), Engine(jar_features({"output": {"delta": policy.output.delta}})), run_id
    )
    same = "identical to" if outcome["status"] == "pass" else "NOT"
    message = f"{outcome['rows']:,} rows give {outcome['discrepancies']:,} discrepancies, {same} those sealed."
    print_json(outcome) if as_json else say(word(outcome["status"], loud=True), message)
    return o.exit_for([outcome["status"]])
