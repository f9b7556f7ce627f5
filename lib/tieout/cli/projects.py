"""What the commands do, and print, when they are given a project."""

from collections.abc import Sequence
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tieout.cli import options as o
from tieout.cli.console import log, print_json, print_table, say, word
from tieout.cli.selected import SelectedControls
from tieout.model.period import WHOLE_TABLE
from tieout.model.verdict import EngineName, RunKind, Status
from tieout.model.words import counted

if TYPE_CHECKING:
    from tieout.project.overview import Overview
    from tieout.project.runs import Outcome, Work

Span = tuple[date | None, date | None]
_WARNINGS, _NEXT_COMMANDS = 3, 5


def run(
    chosen: SelectedControls, kind: RunKind, work: "Work", engine: EngineName, jobs: int | None, as_json: bool
) -> o.Exit:
    from tieout.project.runs import ProjectRun
    from tieout.project.stopped import StoppedControl

    def ended(outcome: "Outcome") -> None:
        if isinstance(outcome, StoppedControl):
            chosen.note(outcome)
        elif outcome.status is Status.ERROR:
            log.error("%s: %s", outcome.control_id, outcome.error)
        else:
            log.info(
                "%s: %s for %s",
                outcome.control_id,
                outcome.status,
                "the whole table" if outcome.period == WHOLE_TABLE else outcome.period,
            )

    project = chosen.project
    outcomes = ProjectRun(project, project.spark(), kind, chosen.environment, engine, jobs, ended).run(work)
    print_json(each.document() for each in outcomes) if as_json else _show_runs(outcomes, project.in_commands)
    return chosen.exit(*(o.exit_for([each.status]) for each in outcomes if not isinstance(each, StoppedControl)))


def _show_runs(outcomes: Sequence["Outcome"], origin: str) -> None:
    from tieout.project.stopped import StoppedControl
    from tieout.report.wording import headline, qualifiers, verdict, warnings

    rows, owed = [], list[str]()
    for each in outcomes:
        row = each.document()
        row["verdict"] = row["status"]
        if not isinstance(each, StoppedControl):
            is_plain_pass = each.status is Status.PASS and not each.headline
            what = [None if is_plain_pass else each.error or headline(each), *qualifiers(each)]
            row |= {"verdict": verdict(each.status, each.unapproved_change)}
            row |= {"period": "whole table"} if each.period == WHOLE_TABLE else {}
            row |= {
                "rows": None if each.source_rows is None else f"{each.source_rows:,}",
                "error": " ".join(filter(None, what)),
            }
            owed += each.undelivered
        rows.append(row)
    rows.sort(key=lambda row: row["status"] == Status.PASS)
    headings = {
        "verdict": "",
        "control_id": "control",
        "period": "period",
        "rows": "rows",
        "run_id": "run",
        "error": "",
    }
    print_table(headings, rows, right=["rows"])
    say()
    for name, last in {each.control_id: each for each in outcomes if not isinstance(each, StoppedControl)}.items():
        _show_warnings(name, warnings(last.checks))
    for problem in dict.fromkeys(owed):
        say(word("warn"), f"not delivered: {problem}")
    results = [each for each in outcomes if not isinstance(each, StoppedControl)]
    for change in dict.fromkeys(filter(None, (each.unapproved_project_change for each in results))):
        say(word("warn"), f"{change} weakens the project, and awaits approval: see `tieout changes {origin}`")
    passed, failed, errors = (sum(row["status"] == s for row in rows) for s in (Status.PASS, Status.FAIL, Status.ERROR))
    waiting = sum(each.status is Status.PASS and bool(each.unapproved_change) for each in results)
    awaits = f"{counted(waiting, 'awaits', 'await')} approval, " if waiting else ""
    say(f"{passed - waiting:,} passed, {awaits}{failed:,} failed, {errors:,} could not be checked.")
    say(f"Next: tieout report {origin} --out overview.html")


def status(chosen: SelectedControls, span: Span, as_json: bool) -> "tuple[o.Exit, Overview]":
    from tieout.project.overview import overview_of

    overview = overview_of(chosen.project, chosen.environment.clock, span)
    for stopped in overview.stopped:
        chosen.note(stopped)
    print_json(overview.controls) if as_json else _show_status(overview)
    return chosen.exit(o.Exit.PASSED if overview.passed else o.Exit.FAILED), overview


def _show_status(overview: "Overview") -> None:
    from tieout.project.page import age

    rows = [
        each.document()
        | {"money": each.money_in_words, "age": age(each.since, overview.made_at)}
        | {"incidents": len(each.open_incidents) or None, "coverage": each.coverage and each.coverage.in_words}
        for each in overview.in_order
    ]
    headings = {"status": "", "control_id": "control", "owner": "owner", "money": "open money", "age": "open for"}
    headings |= {"incidents": "open incidents", "coverage": "last compared", "note": ""}
    print_table({name: heading for name, heading in headings.items() if any(row.get(name) for row in rows)}, rows)
    say()
    for each in overview.in_order:
        _show_warnings(each.control_id, each.warnings)
    say(overview.headline)
    if overview.left_out_in_words:
        say(overview.left_out_in_words)
    if overview.open_money:
        say(f"Open, gross: {overview.open_money}.")
    if overview.open_incidents:
        say(f"{counted(overview.open_incidents, 'incident is', 'incidents are')} open: see `tieout incident`.")
    for command in dict.fromkeys(each.next for each in overview.attention[:_NEXT_COMMANDS] if each.next):
        say(f"Next: {command}")


def _show_warnings(control_id: str, warnings: Sequence[str]) -> None:
    for warning in warnings[:_WARNINGS]:
        say(word("warn"), f"{control_id}: {warning}")
    if len(warnings) > _WARNINGS:
        say(word("warn"), f"{control_id}: {len(warnings) - _WARNINGS:,} more are on the run's page")


def overview_page(chosen: SelectedControls, span: Span, days: int, out: Path) -> str:
    """A control that cannot be read is on the page as that, so it changes no exit code."""
    from tieout.project import page
    from tieout.project.overview import overview_of

    overview = overview_of(chosen.project, chosen.environment.clock, span, days, partial(page.write_run_pages, out))
    for stopped in overview.stopped:
        log.warning("%s: %s", stopped.control_id, stopped.cause)
    return page.overview_page(overview)


def verify(chosen: SelectedControls, checkpoint: str | None, delta: bool, as_json: bool) -> o.Exit:
    from tieout.evidence.records.assurance import Assurance
    from tieout.project.members import PROJECT
    from tieout.project.stopped import StoppedControl
    from tieout.project.verify import verify_project

    outcomes = verify_project(chosen.project, checkpoint, chosen.environment.clock, delta=delta)
    results = [each for each in outcomes if not isinstance(each, StoppedControl)]
    for stopped in (each for each in outcomes if isinstance(each, StoppedControl)):
        chosen.note(stopped)
    if as_json:
        print_json(each.document() for each in outcomes)
    else:
        headings = {"status": "", "control_id": "control", "runs": "runs", "checkpoint": "checkpoint, to keep"}
        print_table(headings, [each.document() for each in outcomes], right=["runs"])
        found = (
            (
                each.level,
                each.path if each.path.startswith(("/", "s3:")) else f"{result.control_id}/{each.path}",
                each.problem,
            )
            for result in results
            for each in result.findings
        )
        for level, path, problem in dict.fromkeys(found):
            say(word(level), f"{path}: {problem}")
        controls = (each.assurance for each in results if each.control_id != PROJECT)
        if caveat := Assurance.of_all(controls).caveat:
            say(word("warn"), f"{caveat}. With --json, it says why.")
    return chosen.exit(*(o.VALIDITY_EXITS[each.status] for each in results))


def audit_pack(
    chosen: SelectedControls, quarter: str, out: Path, by: str | None, with_values: bool, as_json: bool
) -> o.Exit:
    from tieout.project.pack import make_project_pack

    made, stopped = make_project_pack(
        chosen.project, quarter, out, by, chosen.environment.clock, with_values=with_values
    )
    for each in stopped:
        chosen.note(each)
    if as_json:
        print_json(made)
    else:
        say(f"Wrote {out}, with the packs of {len(made.controls):,} controls.")
        reasons = {each.control_id: each.to_do[0] for each in made.controls if each.needs_attention and each.to_do}
        for line in made.to_do:
            say(word("warn"), line, *filter(None, [reasons.get(line.partition(" ")[0])]))
        say(
            f"It is not complete yet. For all the reasons, open report.html in {out}."
            if made.to_do
            else "It is complete."
        )
        say(f"To check it: tieout verify --pack {out} --key KEY_FILE")
    return chosen.exit()


def check(chosen: SelectedControls, engine: EngineName, as_json: bool) -> o.Exit:
    """One control at a time, since each tries all of a connection's sessions at once."""
    from tieout.onboarding.check_project import check_project
    from tieout.project.members import PROJECT
    from tieout.project.stopped import StoppedControl

    checked = check_project(chosen.project, chosen.environment, engine)
    for stopped in checked.stopped:
        chosen.note(stopped)
    warnings = [f"{name} has the table {table}, which no control reads" for name, table in checked.new_tables]
    if as_json:
        new = [{"connection": name, "table": table} for name, table in checked.new_tables]
        own = [{"control_id": PROJECT, "status": "ready", "new_tables": new}] if new else []
        for warning in warnings:
            log.warning("%s", warning)
        print_json([*(each.document() for each in checked.outcomes), *own])
        return chosen.exit()
    rows = [each.document() for each in checked.outcomes]
    print_table({"status": "", "control_id": "control", "error": ""}, rows)
    plans = (
        (each.control_id, each.document().get("warnings", ()))
        for each in checked.outcomes
        if not isinstance(each, StoppedControl)
    )
    for warning in [*(f"{name}: {each}" for name, own_ in plans for each in own_), *warnings]:
        say(word("warn"), warning)
    if warnings:
        say("Give each such table a control, or list it under `left_out`.")
    say(f"For one control's checks, plan and SQL: tieout check {chosen.project.in_commands} --select CONTROL_ID")
    return chosen.exit()


def sync(chosen: SelectedControls, rebuild_index: bool, as_json: bool) -> o.Exit:
    from tieout.project.sync import sync_project

    stopped = {each.control_id: each for each in sync_project(chosen.project, chosen.environment.clock, rebuild_index)}
    for each in stopped.values():
        chosen.note(each)
    if as_json:
        names = dict.fromkeys([*(member.name for member in chosen.members), *stopped])
        print_json(
            stopped[name].document() if name in stopped else {"control_id": name, "status": "delivered"}
            for name in names
        )
    else:
        done = sum(member.name not in stopped for member in chosen.members)
        say(f"Nothing is left to deliver for {done:,} of {len(chosen.members):,} controls.")
    return chosen.exit()
