"""Results, for people."""

from tieout.cli.console import log, print_table, say, word
from tieout.model.formats import Document
from tieout.model.incident import describe_drift
from tieout.model.numbers import grouped
from tieout.report.wording import check_rows, qualifiers, warnings

_BRIDGE_LINES = 12


def show_run(result: Document, origin: str) -> None:
    say(word(result["status"], loud=True), f"{result['control_id']} · {result['period']} · {result['run_id']}")
    if result["status"] == "error":
        return
    for line in (result["headline"], *qualifiers(result)):
        if line:
            say(line)
    if "fixed" in result:
        say(
            f"Against {result['rerun_of']}: {result['fixed']:,} fixed, {result['remaining']:,} remaining, "
            f"{result['new']:,} new."
        )
    say()
    columns = {
        "name": "check",
        "status": "",
        "source": "source",
        "target": "target",
        "difference": "difference",
        "limit": "limit",
    }
    print_table(columns, check_rows(result["checks"]), right=("source", "target", "difference", "limit"))
    if lines := result["bridge"]:
        say()
        shown = [
            line | {"rows": f"{line['rows']:,}"} | {name: grouped(line[name]) for name in ("net", "gross")}
            for line in lines[:_BRIDGE_LINES]
        ]
        names = [
            "class",
            "cause",
            "columns",
            "segment",
            "currency",
            "rows",
            *(("net", "gross") if result["amounts"] else ()),
        ]
        print_table(
            {name: name for name in names if any(line[name] for line in shown)}, shown, right=("rows", "net", "gross")
        )
        if len(lines) > _BRIDGE_LINES:
            say(f"… and {len(lines) - _BRIDGE_LINES} smaller lines")
    say()
    undelivered = [f"not delivered: {problem}" for problem in result["undelivered"]]
    for warning in (*warnings(result["checks"])[:_BRIDGE_LINES], *undelivered):
        say(word("warn"), warning)
    if any(line["cause"] == "whitespace_or_case" for line in lines):
        say("Note: if spaces or case do not matter in a column, give it `trim: true` or `ignore_case: true`.")
    for note in result["notes"]:
        say(f"Note: {note}.")
    if result["adjustment_journal_ref"]:
        say(f"Journalled: {result['adjustment_journal_ref']}")
    say(f"Strategy: {result['strategy']}; {result['rows_fetched']:,} rows fetched.")
    say(f"Evidence: {result['evidence']} ({'locked' if result['write_once'] else 'a folder, not write-once'})")
    if result["status"] == "fail":
        say(f"Incident {result['incident_id']}. Next: tieout discrepancies {origin} --run {result['run_id']}")


def show_stream(result: Document) -> None:
    counts = result["counts"]
    say(
        word(result["status"], loud=True),
        f"{result['control_id']}: {counts.get('events', 0):,} events in {counts['triggers']:,} triggers; "
        f"{result['drifted_keys']:,} keys have drifted, and {result['pending_keys']:,} are inside the grace window",
    )
    for episode in result["episodes"]:
        name = episode["incident_id"]
        say(word("healed" if name in result["healed"] else "open"), f"{name}: {describe_drift(episode)}")
    problems = {kind: text for summary in result["summaries"] for kind, text in summary["problems"].items()}
    for problem in problems.values():
        say(word("warn"), problem)


def log_error(result: Document) -> None:
    if result["status"] == "error":
        log.error("%s", result["error"])


def show_plan(plan: Document) -> None:
    ready = plan["status"] == "ready"
    state = f"is ready to run; business days start in {plan['timezone']}" if ready else "is not ready to run"
    say(word("pass" if ready else "error").append(f" {plan['control_id']} {state}"))
    say()
    print_table({"name": "tried", "status": "", "detail": ""}, plan["tried"])
    if not ready:
        return
    say()
    rows = [
        column | {"options": ", ".join([*(["key"] if column["name"] in plan["key"] else []), *column["options"]])}
        for column in plan["columns"]
    ]
    print_table(
        {"name": "column", "compared_as": "compared as", "source": "source", "target": "target", "options": ""}, rows
    )
    say()
    for warning in plan["warnings"]:
        say(word("warn"), warning)
    say(f"Fingerprints: {plan['fingerprints']}. Lateness: {plan['lateness']}.")
    for role in ("source", "target"):
        say()
        say(f"-- {role}: {plan[role]['system']}, zoneless times in {plan[role]['timezone']}, for {plan['period']}")
        for sql in plan[role]["sql"]:
            say(f"{sql};")


def show_verification(result: Document) -> None:
    counts = f"{result['entries']:,} entries, {result['runs']:,} runs, {result['objects']:,} objects"
    say(word(result["status"], loud=True), f"{result['control_id']}: {counts}")
    for finding in result["findings"]:
        say(word(finding["level"]), f"{finding['path']}: {finding['problem']}")
    if result["status"] == "valid":
        say(f"Keep this, and pass it next time: --checkpoint {result['checkpoint']}")
