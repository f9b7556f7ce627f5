"""The sheets of an audit pack's workbook. `verify` works them out again, so a change here needs a new RULES_VERSION."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from decimal import Decimal

from tieout.audit.sampled_matches import SampledMatch, sampled_matches
from tieout.evidence.reader import EvidenceReader
from tieout.evidence.records.matching import HandMatchStatus
from tieout.history.coverage import PastRun
from tieout.history.history import History
from tieout.history.items import EXPORTED_COLUMNS, Item, Selection
from tieout.history.quarter import items_in, runs_in
from tieout.history.quarter_summary import QuarterSummary
from tieout.model.period import Period
from tieout.model.record import Record
from tieout.report import statement
from tieout.report.workbook import Sheet
from tieout.tables.values import Values

_DAYS = "period status daily_run first_verdict first_run latest_run failed_run run_at checked_at rows note"
_RUNS = (
    "run_id kind period status counts partial provisional started_at sealed_at signed_by source target source_rows "
    "target_rows discrepancies control_version incident_id rerun_of reason error"
)
_CHECKS = "run_id period check status currency segment source target difference unexplained percent limit_percent limit"
_JOURNAL = (
    "adjustment_id period currency measure original_value adjusted_value late_event_count reason signed_by signed_at "
    "approved_by approved_at approved_because"
)
_INCIDENTS = (
    "incident_id severity period state opened_at run_id repaired_by healed_by summary servicenow_ticket cause "
    "remediation review closed_by closed_at"
)
_CHANGES = "change_id timestamp run_id changed weakens weakenings author claimed state approved_by approved_at reason"
_CLOSES = "month state prepared_by prepared_at reviewed_by reviewed_at note statement idle"
_OUTSTANDING = "side key day age_days amount reason note"
_BY_HAND = "match_id state made_by made_at approved_by reason difference undone_by undone_because"
_SAMPLED = "match_id run_id rule matched_on source target fee difference"
_OF_A_ROW = "side key day amount currency"
_SAMPLED_MATCHES = 25
_FIRST_OF_AN_ITEM = (
    "key day state class cause amount_delta currency segment run_id closed_by accepted_by accepted_until"
)


def sheets(
    evidence: EvidenceReader,
    history: History,
    summary: QuarterSummary,
    quarter: Period,
    moment: datetime,
    values: Values,
) -> list[Sheet]:
    runs = runs_in(history, quarter)
    about: list[tuple[str, object]] = [
        ("Control", summary.control_id),
        (summary.unit.capitalize(), quarter.label),
        ("As of, UTC", moment),
    ]
    about += [(role.capitalize(), place) for role, places in summary.sides.items() for place in places]
    about += [("State", summary.badge), *(("To do", each) for each in summary.to_do)]
    about += [("What it proves", each) for each in filter(None, (summary.assurance.caveat, *summary.proves))]
    return [
        Sheet("Summary", ("what", "value"), about),
        Sheet("Days", [*_DAYS.split(), "currency", "source", "target", "difference"], _days(summary)),
        Sheet("Runs", _RUNS.split(), (_run(evidence, past) for past in runs)),
        Sheet("Checks", _CHECKS.split(), _checks(evidence, runs)),
        item_sheet(values.filled(items_in(history, quarter, moment, Selection()), lambda item: item.run_id)),
        _sheet("Journal", _JOURNAL.split(), summary.journal),
        _sheet("Incidents", _INCIDENTS.split(), summary.incidents),
        _sheet("Changes", _CHANGES.split(), summary.changes),
        *([_sheet("Closes", _CLOSES.split(), summary.closes)] if summary.closes else []),
        *_balance_sheets(summary),
        *(_matching_sheets(evidence, history, summary, quarter) if any(past.run.windows for past in runs) else ()),
    ]


def _balance_sheets(summary: QuarterSummary) -> Iterator[Sheet]:
    balances = [(each, close.names) for close in summary.closes for each in close.balances]
    if balances:
        place = ["as_of", "account", "currency"]
        lines = ([b.as_of, b.account, b.currency, *line] for b, names in balances for line in statement.lines(b, names))
        yield Sheet("Reconciliation", [*place, "line", "amount"], lines)
        columns = _OUTSTANDING.split()
        rows = (
            [b.as_of, b.account, b.currency, *(getattr(row, n) for n in columns)]
            for b, _ in balances
            for row in b.items
        )
        yield Sheet("Outstanding", [*place, *columns], rows)


def _matching_sheets(
    evidence: EvidenceReader, history: History, summary: QuarterSummary, quarter: Period
) -> Iterator[Sheet]:
    """Each has a line for each row of a match. The sample's seed is the pack's checkpoint."""
    of_a_row = _OF_A_ROW.split()

    def sheet(title: str, columns: list[str], matches: Iterable[HandMatchStatus | SampledMatch]) -> Sheet:
        rows = (
            [*(getattr(m, n) for n in columns), *(getattr(row, n) for n in of_a_row)] for m in matches for row in m.rows
        )
        return Sheet(title, [*columns, *of_a_row], rows)

    yield sheet("Matches by hand", _BY_HAND.split(), summary.hand_matches)
    _, drawn = sampled_matches(history, evidence, quarter, _SAMPLED_MATCHES, str(evidence.chain.head))
    yield sheet("Sample of matches", _SAMPLED.split(), drawn)


def item_sheet(found: Iterable[Item]) -> Sheet:
    return _sheet("Items", list(dict.fromkeys([*_FIRST_OF_AN_ITEM.split(), *EXPORTED_COLUMNS])), found)


def _sheet(title: str, columns: list[str], records: Iterable[Record]) -> Sheet:
    fields = ["class_" if name == "class" else name for name in columns]
    return Sheet(title, columns, ([getattr(record, name) for name in fields] for record in records))


def _days(summary: QuarterSummary) -> Iterator[list[object]]:
    """A row for each day and currency."""
    for day in summary.days:
        figures = [[each.currency, each.source, each.target, each.delta] for each in day.amounts]
        yield from ([*(getattr(day, name) for name in _DAYS.split()), *each] for each in figures or [[None] * 4])


def _run(evidence: EvidenceReader, past: PastRun) -> list[object]:
    run, manifest = past.run, evidence.manifest(past.run.run_id)
    return [
        *(run.run_id, run.kind, run.period, run.status, past.counts, run.partial, run.provisional),
        *(manifest.started_at, run.timestamp, run.signed_by, manifest.source_system, manifest.target_system),
        *((run.books.source_rows, run.books.target_rows) if run.books else (None, None)),
        sum(run.discrepancies.values()) if run.discrepancies is not None else None,
        past.stretch.change_id if past.stretch and past.stretch.previous else None,
        *(run.incident_id, run.rerun_of, manifest.reason, manifest.error),
    ]


def _checks(evidence: EvidenceReader, runs: list[PastRun]) -> Iterator[list[object]]:
    for run in (past.run for past in runs):
        for check in evidence.run(run.run_id).checks:
            figures = (
                check.source_value,
                check.target_value,
                check.raw_delta or check.delta_abs,
                check.unexplained_delta,
            )
            limits = (check.delta_pct, check.threshold_pct, check.threshold_abs)
            numbers = (None if text is None else Decimal(text) for text in (*figures, *limits))
            yield [run.run_id, run.period, check.metric_type, check.status, check.currency, check.segment, *numbers]
