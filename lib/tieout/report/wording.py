"""How checks and runs are put in words, the same on a terminal and in a report."""

from collections.abc import Sequence
from decimal import Decimal

from tieout.evidence.records.check import Check, RowMode
from tieout.model.discrepancy import Class
from tieout.model.numbers import grouped
from tieout.model.record import Record
from tieout.model.verdict import Metric, Status
from tieout.model.words import counted
from tieout.report import settlement
from tieout.report.result import RunResult

TITLES = {
    Metric.COUNT: "Row count",
    Metric.SUM: "Sum",
    Metric.SEGMENT_SUM: "Sum, worst segment",
    Metric.MONTH_TO_DATE: "Drift, month to date",
    Metric.ROWS: "Row by row",
    Metric.DISTRIBUTION: "Distribution",
    Metric.SCHEMA: "Columns",
    Metric.STATEMENTS: "Gaps between statements",
    Metric.BALANCE: "Balance",
    Metric.HISTORY: "Compared with earlier days",
    Metric.CHANGED_HISTORY: "Earlier days that fail now",
    Metric.MOVED_ITEMS: "Wrong rows that moved to another day",
    Metric.LATE_EVENTS: "Late rows of earlier days",
    Metric.RUN_ERROR: "Run",
    Metric.DRIFT: "Drift",
    Metric.DRIFT_HEALED: "Drift has healed",
}
_IN_MONEY = (Metric.SUM, Metric.SEGMENT_SUM, Metric.MONTH_TO_DATE, Metric.DRIFT, Metric.BALANCE)
_LIMITED_IN_PERCENT = (Metric.SUM, Metric.SEGMENT_SUM, Metric.DISTRIBUTION, Metric.HISTORY)


class CheckRow(Record):
    """A check as one row of a table."""

    name: str
    status: Status
    source: str
    target: str
    difference: str
    limit: str


def verdict(status: Status, unapproved_change: str | None) -> str:
    """A pass that does not count yet is not called a pass."""
    return "awaits approval" if status is Status.PASS and unapproved_change else status.value


def headline(result: RunResult) -> str:
    if result.status is Status.ERROR:
        rest = "and says nothing about the data" if result.source_rows is None else "so it passes nothing"
        return f"The check could not be finished, {rest}."
    if result.headline:
        return result.headline
    if failed := [TITLES.get(check.metric_type, check.metric_type) for check in result.checks if check.failed]:
        return f"No row differs, but these checks failed: {'; '.join(dict.fromkeys(failed))}."
    if result.matching:
        rest = ", in transit or waived" if result.discrepancies.keys() - {Class.IN_TRANSIT} else " or in transit"
        return f"Every row is matched{rest if result.discrepancies else ''}."
    if result.row_check and result.row_check.mode is RowMode.NONE:
        return "The totals agree within their thresholds."
    return f"Every row that was compared agrees{', apart from those set aside' if result.discrepancies else ''}."


def percentage(text: str | None) -> str:
    """A percentage to three significant digits, and never 0 for what is not."""
    if text is None:
        return ""
    value = Decimal(text)
    return f"{round(value, max(0, 2 - value.adjusted())).normalize():f}%"


def check_row(check: Check) -> CheckRow:
    title = TITLES.get(check.metric_type, check.metric_type)
    name = " ".join(filter(None, (title, check.key, check.currency, check.segment, check.measure)))
    return CheckRow(
        name=name + (f", SAMPLE of 1 in {check.rows.one_in}" if check.rows and check.rows.one_in else ""),
        status=check.status,
        source=_figure(check, check.source_value),
        target=_figure(check, check.target_value),
        difference=_difference(check),
        limit=_limit(check),
    )


def _figure(check: Check, text: str | None) -> str:
    if text is None:
        return ""
    if check.metric_type is Metric.DISTRIBUTION:
        return grouped(f"{Decimal(text):.4f}")
    return grouped(text) if check.metric_type in _IN_MONEY else f"{Decimal(text):,f}"


def _difference(check: Check) -> str:
    if check.metric_type is Metric.HISTORY:
        return "needs 28 days" if check.note else percentage(check.delta_pct)
    difference = _figure(check, check.raw_delta or check.delta_abs)
    if check.unexplained_delta not in (None, check.raw_delta):
        which = "unflagged" if check.metric_type is Metric.MONTH_TO_DATE else "unexplained"
        return f"{difference}, {_figure(check, check.unexplained_delta)} {which}"
    if check.delta_pct not in (None, "0") and check.metric_type not in (Metric.COUNT, Metric.ROWS):
        return f"{difference} ({percentage(check.delta_pct)})"
    return difference


def _limit(check: Check) -> str:
    if check.metric_type is Metric.MONTH_TO_DATE and (allowance := Decimal(check.threshold_abs or 0)) >= 1:
        return grouped(f"{allowance:.2f}")
    in_percent = percentage(check.threshold_pct) if check.metric_type in _LIMITED_IN_PERCENT else ""
    return ", ".join(filter(None, (in_percent, _figure(check, check.threshold_abs))))


def warnings(checks: Sequence[Check]) -> list[str]:
    movements = (
        f"{' '.join(filter(None, (each.segment, each.currency))) or 'all rows'}: {each.finding}"
        for check in checks
        for each in check.findings or ()
    )
    return [*movements, *(warning for check in checks for warning in check.warnings or ())]


def qualifiers(result: RunResult) -> list[str]:
    """What a reader must know before relying on the verdict."""
    said = []
    if result.provisional:
        said.append(
            f"Provisional: the period closes at {result.cutoff:%Y-%m-%d %H:%M} UTC, so this run cannot pass it."
        )
    if result.stand_in:
        said.append("It read a caller's DataFrame in place of a side, so it does not count as a pass of any period.")
    if result.unapproved_change:
        said.append(f"This run does not count until a second person approves the change {result.unapproved_change}.")
    if only := result.only:
        parts = (
            only.keys is not None and counted(only.keys, "key"),
            only.days and f"the days {', '.join(only.days)}",
            only.segment is not None and f"the segment {only.segment}",
        )
        said.append(f"Partial: it read only {', '.join(map(str, filter(None, parts)))}, so it cannot pass the period.")
    mode = result.row_check.mode if result.row_check else None
    if mode is RowMode.SAMPLE:
        said.append("Only a sample of the rows was compared.")
    if mode is RowMode.NONE:
        said.append("Only aggregates were compared, no rows.")
    if (tolerated := result.tolerated) and tolerated.rows:
        currency = result.amounts[0].currency if result.amounts else None
        amount = "" if tolerated.amount_delta is None else f", by {grouped(tolerated.amount_delta, currency)} in all"
        said.append(f"{counted(tolerated.rows, 'row differs', 'rows differ')} inside a tolerance{amount}.")
    return said + _set_aside(result) + settlement.qualifiers(result)


def _set_aside(result: RunResult) -> list[str]:
    said = []
    if flying := result.discrepancies.get(Class.IN_FLIGHT):
        said.append(f"Set aside as in flight: {counted(flying, 'row')} that differed at first, and then arrived.")
    for waiver in result.waivers or ():
        if waiver.why:
            said.append(f"The waiver {waiver.name!r} covers nothing here: {waiver.why}.")
        elif waiver.accepted_by:
            signed = f"accepted by {waiver.accepted_by} until {waiver.until}"
            said.append(f"{', '.join(waiver.keys or ())} is a reconciling item, {signed}: {waiver.reason}")
        elif waiver.rows:
            said.append(
                f"{counted(waiver.rows, 'row is', 'rows are')} waived by {waiver.name!r} until {waiver.until}: "
                f"{waiver.reason}"
            )
    if result.late_events_count:
        said.append(
            f"Set aside as late: {counted(result.late_events_count, 'equal row')} that arrived after the cut-off."
        )
    return said
