"""Results, for people."""

from typing import TYPE_CHECKING

from tieout.cli.console import log, print_table, say, word
from tieout.model.discrepancy import Cause
from tieout.model.numbers import grouped
from tieout.model.period import WHOLE_TABLE
from tieout.model.verdict import Status, Validity
from tieout.model.words import counted, listed_in_words

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from tieout.evidence.records.balances import Balance
    from tieout.evidence.verify import VerificationResult
    from tieout.history.summary import ControlSummary
    from tieout.model.plan import Role
    from tieout.onboarding.readiness import Readiness, ShownPlan
    from tieout.report.result import RunResult
    from tieout.stream.result import StreamResult

_BRIDGE_LINES = 12


def show_run(result: "RunResult", origin: str) -> None:
    from tieout.report.next_steps import next_steps
    from tieout.report.wording import verdict

    said = verdict(result.status, result.unapproved_change)
    period = "whole table" if result.period == WHOLE_TABLE else result.period
    say(word(said, loud=True), f"{result.control_id} · {period} · {result.run_id}")
    if result.source_rows is not None:
        _show_findings(result)
    if steps := next_steps(result, origin):
        say("\nNext:")
    for step in steps:
        say(f"  {step.purpose}:\n    {step.command}")


def _show_findings(result: "RunResult") -> None:
    from tieout.report.wording import check_row, headline, qualifiers, warnings

    for line in (headline(result), *qualifiers(result)):
        say(line)
    if result.fixed is not None:
        say(f"Against {result.rerun_of}: {result.fixed:,} fixed, {result.remaining:,} remaining, {result.new:,} new.")
    say()
    figures = ("source", "target", "difference", "limit")
    sides: dict[str, str] = {role: name.removeprefix("the ") for role, name in result.names.items()}
    rows = [check_row(check).document() for check in result.checks]
    print_table(
        {"name": "check", "status": ""} | {name: sides.get(name, name) for name in figures}, rows, right=figures
    )
    _show_settlement(result)
    if result.bridge:
        say()
        _show_bridge(result)
    say()
    undelivered = [f"not delivered: {problem}" for problem in result.undelivered]
    for warning in (*warnings(result.checks)[:_BRIDGE_LINES], *undelivered):
        say(word("warn"), warning)
    if any(line.cause is Cause.WHITESPACE_OR_CASE for line in result.bridge):
        say("Note: if spaces or case do not matter in a column, give it `trim: true` or `ignore_case: true`.")
    for note in result.notes:
        say(f"Note: {note}.")
    if result.adjustment_journal_ref:
        say(f"Journalled: {result.adjustment_journal_ref}")
    say(f"It fetched {result.rows_fetched:,} rows of the two sides (--strategy {result.strategy}).")
    say(f"Evidence: {result.evidence} ({'locked' if result.write_once else 'a folder, not write-once'})")


def _show_settlement(result: "RunResult") -> None:
    from tieout.report import settlement

    if result.matching is None:
        return
    show_balances(result.balances or (), result.names)
    source, target = result.names["source"], result.names["target"]
    for bridge in result.matching.bridges:
        say()
        steps = [{"step": label, "amount": grouped(amount)} for label, amount in settlement.steps(bridge, result.names)]
        print_table({"step": f"from {target} to {source}", "amount": bridge.currency or ""}, steps, ("amount",))
    say()
    headings = {"rule": "matched by", "source": f"rows in {source}", "target": f"rows in {target}"}
    print_table(headings, [rate.document() for rate in settlement.rates(result)], ("source", "target"))
    if remainders := result.matching.remainders[:_BRIDGE_LINES]:
        say()
        rows = [
            {"ours": ", ".join(each.target_keys[:3]), "theirs": ", ".join(each.source_keys[:3])}
            | {name: grouped(getattr(each, name), each.currency) for name in ("target", "source", "remainder")}
            for each in remainders
        ]
        headings = {
            "ours": f"in {target}",
            "target": "",
            "theirs": f"in {source}",
            "source": "",
            "remainder": "still open",
        }
        print_table(headings, rows, ("target", "source", "remainder"))


def show_balances(balances: "Sequence[Balance]", names: "Mapping[Role, str]") -> None:
    from tieout.report import statement

    for balance in balances:
        say()
        lines = [{"line": label, "amount": grouped(amount)} for label, amount in statement.lines(balance, names)]
        print_table({"line": statement.title(balance), "amount": ""}, lines, ("amount",))


def _show_bridge(result: "RunResult") -> None:
    shown = [
        line.document() | {"rows": f"{line.rows:,}", "net": grouped(line.net), "gross": grouped(line.gross)}
        for line in result.bridge[:_BRIDGE_LINES]
    ]
    names = [
        "class",
        "cause",
        "columns",
        "segment",
        "currency",
        "waiver",
        "rows",
        *(("net", "gross") if result.amounts else ()),
    ]
    print_table(
        {name: name for name in names if any(line.get(name) for line in shown)}, shown, ("rows", "net", "gross")
    )
    if len(result.bridge) > _BRIDGE_LINES:
        say(f"… and {len(result.bridge) - _BRIDGE_LINES} smaller lines")


def show_coverage(summary: "ControlSummary") -> None:
    """Say what lies behind one control's lines of `tieout status`."""
    say(f"\nLast compared: {summary.coverage.in_words if summary.coverage else 'nothing yet'}.")
    for warning in summary.warnings[:_BRIDGE_LINES]:
        say(word("warn"), warning)
    if summary.open_items:
        money = f", {summary.money_in_words} gross" if summary.money_in_words else ""
        say(f"Open: {counted(summary.open_items, 'item')}{money}.")
    if summary.open_incidents:
        say(f"Open incidents: {listed_in_words(summary.open_incidents[::-1])}.")
    if summary.errors:
        say(word("error"), str(summary.note))
    if summary.next:
        say(f"Next: {summary.next}")


def show_stream(result: "StreamResult") -> None:
    say(
        word(result.status, loud=True),
        f"{result.control_id}: {result.counts.get('events', 0):,} events in {result.counts['triggers']:,} triggers; "
        f"{result.drifted_keys:,} keys have drifted, and {result.pending_keys:,} are inside the grace window",
    )
    for episode in result.episodes:
        say(
            word("healed" if episode.incident_id in result.healed else "open"),
            f"{episode.incident_id}: {episode.description}",
        )
    for problem in {kind: text for summary in result.summaries for kind, text in summary.problems.items()}.values():
        say(word("warn"), problem)


def log_error(result: "RunResult") -> None:
    if result.status is Status.ERROR:
        log.error("%s", result.error)


def show_readiness(readiness: "Readiness", plan: "ShownPlan | None") -> None:
    plan = None if readiness.error else plan
    state = f"is ready to run; business days start in {plan.timezone}" if plan else "is not ready to run"
    say(word("pass" if plan else "error").append(f" {readiness.control_id} {state}"))
    say()
    print_table({"name": "tried", "status": "", "detail": ""}, [trial.document() for trial in readiness.tried])
    if plan is None:
        return
    say()
    rows = [
        column.document() | {"options": ", ".join([*(["key"] if column.name in plan.key else []), *column.options])}
        for column in plan.columns
    ]
    print_table(
        {"name": "column", "compared_as": "compared as", "source": "source", "target": "target", "options": ""}, rows
    )
    say()
    for warning in plan.warnings:
        say(word("warn"), warning)
    say(f"Fingerprints: {plan.fingerprints}. Lateness: {plan.lateness}.")
    for role, side in (("source", plan.source), ("target", plan.target)):
        say()
        say(f"-- {role}: {side.system}, zoneless times in {side.timezone}, for {plan.period}")
        for sql in side.sql:
            say(f"{sql};")


def show_verification(result: "VerificationResult") -> None:

    counts = f"{result.entries:,} entries, {result.runs:,} runs, {result.objects:,} files"
    say(word(result.status, loud=True), f"{result.control_id}: {counts}")
    for finding in result.findings:
        say(word(finding.level), f"{finding.path}: {finding.problem}")
    if result.status is Validity.VALID:
        say("Nothing in it was altered. Whether every day has passed is in the report, and not in this result.")
        if caveat := result.assurance.caveat:
            say(word("warn"), f"{caveat}.")
        for sentence in result.proves:
            say(f"  {sentence}")
        say(f"Keep this, and pass it next time: --checkpoint {result.checkpoint}")
