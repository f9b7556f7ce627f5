"""The steps of a run, in order. One read goes in, and one sealed run comes out."""

from dataclasses import replace

from tieout.diff import measures
from tieout.diff.comparison import Comparison
from tieout.diff.counted import Chunk
from tieout.evidence.records.check import RowMode
from tieout.evidence.records.days import NOTHING, DayResult
from tieout.evidence.records.run import SealedRun
from tieout.model.numbers import in_words
from tieout.model.period import ONE_DAY, UNDATED, Period, day_of
from tieout.model.scope import UNDATED_ROWS, During
from tieout.model.words import counted
from tieout.run.archived_days import without_archived_days
from tieout.run.attempt import Attempt, sealed_already
from tieout.run.bank_accounts import stopped_statements
from tieout.run.chunks import Chunks
from tieout.run.conclude import conclude
from tieout.run.days import days_to_judge, read_days, with_the_rest_of_its_day
from tieout.run.findings import Findings
from tieout.run.items import follow_up
from tieout.run.lag import Lag
from tieout.run.measure import measure
from tieout.run.observe import observe_undated
from tieout.run.settle import settle


def reconcile(attempt: Attempt) -> SealedRun:
    """Pin, announce, compare, follow up, and conclude. The sides are let go before anything is waited for or stored."""
    with attempt.pin() as comparison:
        findings = (settle if attempt.control.matching else _join_by_key)(attempt, comparison)
        findings = _with_undated_rows(attempt, comparison, findings)
        findings = _with_days_before_the_start(attempt, comparison, findings)
        findings = without_archived_days(attempt, comparison, findings)
        stopped = _stopped(attempt, comparison, findings)
        lag = Lag(attempt, comparison, findings)
    findings = replace(
        lag.wait(), starts=tuple(attempt.starts.values()), error=stopped or attempt.baseline.earlier.error
    )
    attempt.so_far = findings
    if earlier := sealed_already(attempt.outputs, attempt.request, attempt.started_at):
        return earlier
    return conclude(attempt.outputs, attempt.claim(findings), findings, attempt.baseline).run


def followed_up(attempt: Attempt, comparison: Comparison, findings: Findings) -> Findings:
    """Add what the join means for earlier runs' items, and for single days."""
    items, moved_to = None, set[str]()
    if findings.row_check.mode is RowMode.ALL:
        only, staged = attempt.request.only, [chunk.staged for chunk in findings.chunks]
        with comparison.unchanged(Chunk((*comparison.scope, *only))):
            items, moved_to = follow_up(comparison, attempt.baseline.items, only, staged, attempt.work.new_folder())
    if comparison.pair.plan.period:
        findings = replace(findings, days=read_days(attempt, comparison, findings, moved_to))
    return replace(findings, items=items)


def _join_by_key(attempt: Attempt, comparison: Comparison) -> Findings:
    """Measure, narrow and match each chunk."""
    attempt.announce(attempt.request.days_read)
    with Chunks(attempt, comparison) as chunks:
        for chunk in chunks.unfinished():
            with comparison.unchanged(chunk):
                measured = measure(attempt, comparison, chunk)
                narrowed = chunks.narrow(measured)
                matched = comparison.match(measured.compared, narrowed, attempt.work.new_folder(), _spare(comparison))
            chunks.finish(measured, matched)
        return with_the_rest_of_its_day(attempt, comparison, followed_up(attempt, comparison, chunks.findings()))


def _spare(comparison: Comparison) -> list[str]:
    """Name the slots that are stored only where they differ. There are none if a wrong row may be needed whole: for
    the table, for its day's digest, or because it may prove to be in flight."""
    control, plan = comparison.control, comparison.pair.plan
    if control.output.rows == "whole" or comparison.has_digests or control.lag:
        return []
    return [plan.slot(column) for column in plan.columns if column.name not in plan.clear_names]


def _stopped(attempt: Attempt, comparison: Comparison, findings: Findings) -> str | None:
    days = list(map(day_of, days_to_judge(attempt))) if comparison.pair.plan.period else []
    days += [findings.settled.windows.balanced_on] if findings.settled else []
    last = max(filter(None, days), default=None)
    return stopped_statements(attempt, comparison, last) if last else None


def _undated_note(comparison: Comparison, rows: int) -> str:
    """Note the total of the undated rows. For a processor's payments that are not paid out yet, it is the clearing
    account."""
    said = []
    for side, reading in comparison.sides if comparison.pair.plan.amount else ():
        groups = measures.totals(side, reading, (UNDATED_ROWS,), span=False).by_currency()
        if money := in_words({currency: group.amount for currency, group in groups.items()}):
            said.append(f"{money} in the {side.role}")
    balance = f", with a balance of {' and '.join(said)}" if said else ""
    return f"{counted(rows, 'row has', 'rows have')} no period{balance}: see the line `undated` of `tieout status`"


def _with_undated_rows(attempt: Attempt, comparison: Comparison, findings: Findings) -> Findings:
    """Compare the rows that are in no day. If they differ, the scheduler gives them a run of their own."""
    request, days = attempt.request, findings.days
    if not (request.period and request.reads_whole_days) or request.is_recheck:
        return findings
    observed, rows = observe_undated(attempt, comparison)
    if not (rows or UNDATED in attempt.baseline.days):
        return findings
    whole = {UNDATED: DayResult(rows=rows)} if observed[UNDATED] == NOTHING else {}
    notes = [_undated_note(comparison, rows)] if rows else []
    days = replace(days, whole=days.whole | whole, observed=days.observed | observed)
    return replace(findings, days=days, notes=(*findings.notes, *notes))


def _with_days_before_the_start(attempt: Attempt, comparison: Comparison, findings: Findings) -> Findings:
    """Add up the days of a quarter that lie before `starts_on`. The tie-out leaves them out, as daily runs do."""
    period, start = comparison.period, attempt.control.starts_on
    if not (period and start and period.is_quarter and period.first < start <= period.last):
        return findings
    before = Chunk((During((Period.between(period.first, start - ONE_DAY, period.zone),)),))
    with comparison.unchanged(before):
        return replace(findings, days=replace(findings.days, before_start=comparison.measure(before).totals))
