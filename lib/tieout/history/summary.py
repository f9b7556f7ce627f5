"""One control in one line of an overview: its state, its money, and since when it has needed attention."""

from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from enum import StrEnum
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from tieout.evidence.records.matching import Remainder
from tieout.history import status
from tieout.history.history import History
from tieout.history.incidents import IncidentState, incidents
from tieout.history.items import is_unclosed, remainders_of, unclosed_tables, waivers_of
from tieout.history.period_status import PeriodStatus, State, all_passed
from tieout.history.standing import standing
from tieout.model.discrepancy import Class
from tieout.model.numbers import ZERO, in_words, minus, plus, total
from tieout.model.period import WHOLE_TABLE
from tieout.model.plan import Role
from tieout.model.record import Money, Record, Stamp
from tieout.model.verdict import Status
from tieout.model.words import counted, listed_in_words
from tieout.tables.waivers import among

_NAMED_PERIODS = 2


class Condition(StrEnum):
    """The gravest first."""

    FAILED = "failed"
    ERROR = "error"  # its file or its evidence cannot be read
    UNAPPROVED = "unapproved"
    MISSING = "missing"
    PASSED = "passed"
    NOT_DUE = "not_due"  # it starts after the days that were asked about
    RETIRED = "retired"

    @property
    def needs_attention(self) -> bool:
        return self not in (Condition.PASSED, Condition.NOT_DUE, Condition.RETIRED)


class OpenAmount(Record):
    currency: str | None
    gross: Money


class ComparedScope(Record):
    """What one run compared."""

    run_id: str
    period: str
    checked_at: Stamp
    columns: int
    ignored_columns: tuple[str, ...]
    rows: int  # of a sample, about so many
    of_rows: int

    @property
    def in_words(self) -> str:
        """For example: 7 columns (2 ignored) and 1,200 rows of 2026-08-14, on 2026-08-15 04:00 UTC."""
        ignored = f" ({len(self.ignored_columns):,} ignored)" if self.ignored_columns else ""
        rows = counted(self.of_rows, "row")
        if self.rows < self.of_rows:
            rows = f"about {self.rows:,} of {rows}" if self.rows else f"only the totals of {rows}"
        period = "" if self.period == WHOLE_TABLE else f" of {self.period}"
        return f"{counted(self.columns, 'column')}{ignored} and {rows}{period}, on {self.checked_at:%Y-%m-%d %H:%M} UTC"


class ControlSummary(Record):
    control_id: str
    status: Condition
    note: str | None = None
    owner: str | None = None
    description: str | None = None
    tags: tuple[str, ...] = ()
    since: Stamp | None = None  # when it came to need attention
    open_items: int = 0
    open_amounts: tuple[OpenAmount, ...] = ()
    counts: dict[State, int] = Field(default_factory=dict)  # of all its periods
    periods: tuple[PeriodStatus, ...] = ()  # those that have not passed, and those of the days that are shown
    run_id: str | None = None  # the run to look at first
    last_run_at: Stamp | None = None
    coverage: ComparedScope | None = None
    warnings: tuple[str, ...] = ()  # of the run that `coverage` is about
    open_incidents: tuple[str, ...] = ()
    next: str | None = None  # the command to give, if it needs attention
    incident_runs: dict[str, str | None] = Field(default_factory=dict, exclude=True)
    errors: dict[str, str] = Field(default_factory=dict, exclude=True)  # by period: the run that could not finish it
    dated: bool = Field(default=True, exclude=True)
    days: dict[str, PeriodStatus] = Field(default_factory=dict, exclude=True)

    @property
    def money(self) -> dict[str | None, Decimal]:
        return {each.currency: each.gross for each in self.open_amounts}

    @property
    def money_in_words(self) -> str:
        return in_words(self.money, most=None)


def summary_of(
    history: History, control_id: str, moment: datetime, span: tuple[date | None, date | None], shown: Sequence[date]
) -> ControlSummary:
    """Sum up a control. It has passed exactly when `tieout status` would pass it for that span of days."""
    lines, labels = status.statuses(history, moment, *span), {day.isoformat() for day in shown}
    unpassed = [line for line in lines if line.status is not State.PASSED]
    failed = [line for line in unpassed if line.status is State.FAILED]
    unapproved = history.versions.unapproved
    if all_passed(lines):
        condition = Condition.PASSED
    elif not (lines or unapproved) and span[1] and span[1] < (history.calendar.starts_on or date.min):
        condition = Condition.NOT_DUE
    else:
        condition = Condition.FAILED if failed else Condition.UNAPPROVED if unapproved else Condition.MISSING
    starts = [*(_since(history, line) for line in failed or unpassed), *(each.first.timestamp for each in unapproved)]
    count, money = _open_items(history, span, moment)
    notes = [_note(failed, "failed"), *(f"{each.change_id} weakens it and is unapproved" for each in unapproved)]
    changes = {each.change_id for each in unapproved}
    missing = [each for each in unpassed if each not in failed and each.period not in changes]
    errors = _errors(history, missing)
    last_error = max(errors.values(), key=lambda run_id: history.by_id[run_id].run.sequence, default=None)
    notes.append(_note(missing, "unchecked"))
    notes.append(last_error and f"the last error was: {history.contents.manifest(last_error).error}")
    open_incidents = {each.incident_id: each.run_id for each in incidents(history) if each.state is IncidentState.OPEN}
    runs, whole = history.entries.runs, history.runs and not (history.calendar.dated or history.calendar.streaming)
    return ControlSummary(
        control_id=control_id,
        status=condition,
        note="; ".join(filter(None, notes))
        or (None if lines else "no period was due to be checked, so none has passed"),
        since=min(filter(None, starts), default=None),
        open_items=count,
        open_amounts=tuple(
            OpenAmount(currency=name, gross=gross) for name, gross in (money or _gaps(history, failed)).items()
        ),
        counts={state: sum(line.status is state for line in lines) for state in State},
        periods=tuple(line for line in lines if line.status is not State.PASSED or line.period in labels or whole),
        run_id=next((line.latest_run for line in reversed(failed) if line.latest_run), last_error)
        or (runs[-1].run_id if runs and condition is not Condition.MISSING else None),
        open_incidents=tuple(open_incidents),
        incident_runs=open_incidents,
        errors=errors,
        last_run_at=runs[-1].timestamp if runs else None,
        dated=not whole,
        days=_whole_table_days(history, moment, shown, unpassed)
        if whole
        else {line.period: line for line in lines if line.period in labels},
    )


def _errors(history: History, missing: Sequence[PeriodStatus]) -> dict[str, str]:
    """Return the missing periods whose last run ended in an error, each with that run."""
    last = {past.run.period: past.run for past in history.runs}
    last |= {line.period: said[-1].by.run for line in missing if (said := history.verdicts.get(line.period))}
    runs = ((line.period, last.get(line.period)) for line in missing)
    return {period: run.run_id for period, run in runs if run and run.status is Status.ERROR}


def _note(lines: Sequence[PeriodStatus], word: str) -> str | None:
    if not lines:
        return None
    names = ["the whole table" if line.period == WHOLE_TABLE else line.period for line in lines[-_NAMED_PERIODS:]]
    more = f" and {len(lines) - len(names):,} more" if len(lines) > len(names) else ""
    listed = ", ".join(names) if more else listed_in_words(names)
    return f"{listed}{more} {word}" + (f" ({lines[-1].note})" if lines[-1].note else "")


def _since(history: History, line: PeriodStatus) -> datetime | None:
    """A failure counts from the first since the period last passed, and a missing day from its cut-off."""
    if line.status is State.MISSING:
        period = history.calendar.period(line.period) if line.period[0].isdigit() else None
        last = history.entries.runs[-1].timestamp if history.entries.runs else None
        return period.cutoff(history.calendar.close_out) if period else last
    since = None
    for past in history.runs:
        if past.run.run_id == line.latest_run:
            return since or past.run.timestamp
        if past.run.period == line.period:
            fixed = past.counts and past.run.is_final and not past.run.failed
            since = None if fixed else since or (past.run.timestamp if past.run.failed else None)
    return since


def _open_items(
    history: History, span: tuple[date | None, date | None], moment: datetime
) -> tuple[int, dict[str | None, Decimal]]:
    """How many discrepancies no later run has closed and no waiver covers, and their gross money in each currency."""
    count, money = 0, dict[str | None, Decimal]()
    first, last = span[0] or date.min, span[1] or date.max
    paired: dict[tuple[Role, str], Decimal] = {}  # under `matching`: the rows that have a namesake, with their sizes
    remainders: dict[tuple[Role, str], Remainder] = {}
    for past, table in unclosed_tables(history).items():
        table = table.filter(is_unclosed(table))
        if past.period and (past.period.last < first or past.period.first > last):  # it may have rows of other days
            table = table.filter((pc.field("day") >= str(first)) & (pc.field("day") <= str(last)))
        table = table.filter(pc.is_null(waivers_of(history, past, table, moment)))
        count += table.num_rows
        gross = pa.table({"currency": table["currency"], "gross": pc.abs(table["amount_delta"])})
        for row in gross.group_by("currency").aggregate([("gross", "sum")]).to_pylist():
            if row["gross_sum"]:
                money[row["currency"]] = plus(money.get(row["currency"], ZERO), row["gross_sum"])
        if past.run.windows and Class.VALUE_MISMATCH in (past.run.discrepancies or ()):
            remainders |= (own := remainders_of(history, past.run.run_id))
            for row in table.filter(among(table["key"], (key for _, key in own))).to_pylist():
                paired["source" if row["source_count"] else "target", row["key"]] = abs(row["amount_delta"] or ZERO)
    for each in remainders.values():  # of which only the difference is open
        if len(each.names) == each.rows and each.names <= paired.keys():
            sizes = total([paired.pop(name) for name in each.names])
            money[each.currency] = plus(minus(money.get(each.currency, ZERO), sizes), each.remainder.copy_abs())
    return count, money


def _gaps(history: History, failed: Sequence[PeriodStatus]) -> dict[str | None, Decimal]:
    """Return how far the totals are apart, for failures that list no row."""
    money: dict[str | None, Decimal] = {}
    wanted = {line.latest_run for line in failed}
    for run in (run for run in history.entries.runs if run.run_id in wanted and not run.discrepancies):
        for each in run.books.amounts if run.books else ():
            if each.unexplained:
                money[each.currency] = plus(money.get(each.currency, ZERO), each.unexplained.copy_abs())
    return money


def _whole_table_days(
    history: History, moment: datetime, shown: Sequence[date], unpassed: Sequence[PeriodStatus]
) -> dict[str, PeriodStatus]:
    """Give each shown day a status. For a table with no period, a day shows how the table stood after the runs of the
    next day. The last shows how it stands now."""
    closed, day_of = history.calendar.last_closed_day(moment).first, partial(status.day_before, history)
    runs = [past for past in history.runs if past.run.period == WHOLE_TABLE]
    first, days = min(map(day_of, runs), default=date.max), {}
    for day in (day for day in shown if first <= day):
        so_far = [past for past in runs if day_of(past) <= day or day == closed]
        line = standing(day.isoformat(), list(status.verdicts_on(WHOLE_TABLE, so_far))).line
        own = {past.run.run_id for past in so_far if day_of(past) >= day}
        if day <= closed:
            fresh = line.status is not State.PASSED or line.latest_run in own
            days[line.period] = line if fresh else PeriodStatus.without_runs(line.period, State.MISSING, "no run")
    if unpassed and (last := days.get(str(closed))) and last.status is State.PASSED:
        days[last.period] = unpassed[0].model_copy(update={"period": last.period})
    return days
