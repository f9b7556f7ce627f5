"""The close of a month: one person prepares it, another reviews it, and a later change reopens it.

Nothing has to reopen a month: a close holds only while its days stand passed, with the totals that were signed.
"""

import shlex
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum
from functools import cached_property

from tieout.evidence import canonical
from tieout.evidence.records.balances import Balance, MonthClose, MonthReview
from tieout.evidence.records.coverage import ControlVersion
from tieout.evidence.records.entry import Entry
from tieout.evidence.records.run import VerdictManifest
from tieout.history import status
from tieout.history.coverage import PastRun
from tieout.history.day_totals import SeenTotals, TotalsHistory
from tieout.history.days import due_days, undated
from tieout.history.history import History
from tieout.history.journal import journal
from tieout.history.journal_totals import days_that_owe_an_entry
from tieout.history.openings import back_dating_since, last_statement, opening_of
from tieout.history.period_status import PeriodStatus, State
from tieout.history.retired_months import has_changed_but_for_a_purge, last_entry_with
from tieout.history.second_person import Signatory
from tieout.model.formats import Document
from tieout.model.numbers import money
from tieout.model.people import person
from tieout.model.period import Period, stretches
from tieout.model.plan import Role
from tieout.model.record import Record, Stamp
from tieout.model.verdict import Status

_SIGNED = {"account", "currency", "bank", "books"}


class CloseState(StrEnum):
    OPEN = "open"
    PREPARED = "prepared"
    REVIEWED = "reviewed"
    REOPENED = "reopened"


class Close(Record):
    month: str
    state: CloseState
    prepared_by: str | None
    prepared_at: Stamp | None
    reviewed_by: str | None
    reviewed_at: Stamp | None
    note: str | None  # why it is reopened
    statement: str | None  # the run that gave the balances
    balances: tuple[Balance, ...]
    names: dict[Role, str]  # of the sides
    idle: tuple[str, ...] | None = None  # the accounts that its preparer says did not move after their last line


@dataclass(frozen=True)
class Month:
    history: History
    period: Period
    moment: datetime
    in_force: ControlVersion | None = None  # today's standard, where `history` ends before today

    def close(self) -> Close:
        """Give its state as of the last time that it was prepared."""
        prepared = self.last_prepared()
        reviewed = next(self._reviews(prepared), None) if prepared else None
        judged = self._before_the_start_passed_it(prepared) if prepared else self
        note = self._why_reopened(prepared, judged) if prepared else None
        signed = CloseState.REVIEWED if reviewed else CloseState.PREPARED if prepared else CloseState.OPEN
        statement = judged._statement
        return Close(
            month=self.period.label,
            state=CloseState.REOPENED if note else signed,
            prepared_by=prepared.signed_by if prepared else None,
            prepared_at=prepared.timestamp if prepared else None,
            reviewed_by=reviewed.signed_by if reviewed else None,
            reviewed_at=reviewed.timestamp if reviewed else None,
            note=note,
            statement=statement.run.run_id if statement else None,
            balances=self._balances(statement),
            names=standard.names if (standard := self.history.versions.standard) else {},
            idle=prepared.body.idle if prepared else None,
        )

    def to_be_signed(self, idle: Collection[str] = ()) -> MonthClose:
        return MonthClose(
            month=self.period.label,
            totals=self._digest(None),
            statement=self._statement.run.run_id if self._statement else None,
            idle=tuple(name for name in self._silent_accounts() if name in idle) or None,
        )

    def _digest(self, prepared_at: int | None) -> str:
        """Digest the month's totals, journal entries and balances: now, or as signed at that place in the chain."""
        totalled = self._days_with_own_runs(prepared_at)
        statement, days = self._statement, [str(day) for day in self.period.days()]
        books = {day: run.books for day in map(str, totalled) if (run := self.history.books_of(day)) and run.books}
        totals: Document = {
            "days": {
                day: [
                    own.source_rows,
                    own.target_rows,
                    *([a.currency, money(a.source), money(a.target)] for a in own.amounts),
                ]
                for day, own in books.items()
            },
            "journal": [entry.adjustment_id for entry in journal(self.history) if entry.period in days],
            "balances": [each.model_dump(mode="json", include=_SIGNED) for each in self._balances(statement)],
        }
        if signed := self._signed_totals(prepared_at):
            totals["rows and sums"] = {str(day): seen.totals.document() for day, seen in signed.items()}
        return canonical.digest(totals)

    def obstacles(self, idle: Collection[str] = ()) -> Iterator[str]:
        """Yield what keeps it from being closed now, each with its fix. `idle` names accounts that did not move."""
        history, period = self.history, self.period
        if not history.calendar.dated:
            yield "the control has no `period`, so it has no months"
            return
        if history.calendar.last_closed_day(self.moment).first < period.last:
            yield f"{period.last} has not closed yet"
            return
        days = self._due_days()
        if not (days and days[-1] >= period.first):
            yield "it lies before the control's start, so none of its days has passed"
        lines = [*status.each_day(history, days, self.moment), *(each.line for each in undated(history, self.moment))]
        yield from (_not_passed(line) for line in lines if line.status is not State.PASSED)
        for stretch in history.versions.unapproved:
            yield f"{stretch.change_id} weakens the control and is unapproved: see `tieout changes`"
        yield from self._journal_obstacles()
        if self._has_balances and not self._statement:
            yield f"no run has tied its balances as they are now: run `tieout daily --date {period.last}`"
        for name, since in self._silent_accounts().items():
            if name not in idle:
                yield (
                    f"the bank's file has no line for {name} {' or '.join(since)}, so its feed may have stopped. "
                    f"Once it has a later line, run `tieout daily --date {period.last}`. If the bank confirms that "
                    f"the account did not move, give --idle {shlex.quote(name)}"
                )
        passed = [day for day, line in zip(days, lines, strict=False) if line.status is State.PASSED]
        yield from self._unfit_totals([day for day in passed if day in self._totalled_days])

    def review_refusal(self, prepared: Entry[MonthClose], signer: Signatory) -> str | None:
        if person(prepared.signed_by) == person(signer.name):
            return f"{prepared.signed_by} prepared {self.period.label}, so someone else must review it"
        return None

    def last_prepared(self) -> Entry[MonthClose] | None:
        return next(
            (e for e in reversed(self.history.entries.of(MonthClose)) if e.body.month == self.period.label), None
        )

    def _journal_obstacles(self) -> Iterator[str]:
        days = set(map(str, self.period.days()))
        for entry in journal(self.history):
            if not entry.approved_by and entry.period in days:
                yield f"nobody has approved {entry.adjustment_id}: see `tieout adjustments`"
        for day in sorted({entry.period for entry in journal(self.history)} & days):
            if not self.history.books_of(day):
                yield f"{day} has journal entries, and no daily run to check them: run `tieout daily --date {day}`"
        for day in (day for day, _ in days_that_owe_an_entry(self.history) if day in days):
            yield f"the journal lacks the late rows of {day}: wait for the next morning's run to write them"

    def _unfit_totals(self, passed: Sequence[date]) -> Iterator[str]:
        """Yield the days whose totals are not known, or may no longer be those of their run."""
        totals, unfit = self._totals, defaultdict(list)
        for day in passed:
            if (standing := totals.standing(day)) is None:
                unfit["the run of {} kept no totals to sign, since it was made by an earlier release"].append(day)
            elif totals.are_outdated(day, standing):
                unfit["the totals of {} have changed on both sides since its run"].append(day)
            elif totals.are_in_doubt(day):
                unfit["rows of {} have changed since its run, so its totals may have changed too"].append(day)
        for why, days in unfit.items():
            yield from (f"{why.format(each.label)}: {_run_again(each)}" for each in stretches(days, "UTC"))

    @cached_property
    def _totals(self) -> TotalsHistory:
        return TotalsHistory(self.history)

    @cached_property
    def _totalled_days(self) -> list[date]:
        standard, start = self.history.versions.standard, self.history.calendar.starts_on or date.min
        return [] if standard and "matching" in standard.settings else [d for d in self.period.days() if d >= start]

    def _signed_totals(self, before: int | None) -> dict[date, SeenTotals]:
        return {day: seen for day in self._totalled_days if (seen := self._totals.standing(day, before))}

    def _days_with_own_runs(self, before: int | None) -> set[date]:
        """Return the days that have had a run of their own, or had by that place in the chain."""
        runs = (past for past in self.history.runs if before is None or past.sequence < before)
        periods = (past.period for past in runs if past.run.books and past.run.is_final and past.counts)
        return {period.first for period in periods if period and period.is_day} & set(self.period.days())

    def _silent_accounts(self) -> dict[str, list[str]]:
        """Return each account whose feed may have stopped before the month's end, with its last line in each currency.
        `--idle` speaks for all of those, so its message must name them all."""
        found: dict[str, list[str]] = {}
        for each in self._balances(self._statement):
            if each.may_have_stopped:
                currency = f"in {each.currency} " if each.currency else ""
                found.setdefault(each.account or "the account", []).append(f"{currency}after {each.bank_until}")
        return found

    def _reviews(self, prepared: Entry[MonthClose]) -> Iterator[Entry[MonthReview]]:
        for entry in self.history.versions.signoffs(MonthReview):
            if entry.body.close == prepared.sequence and not self.review_refusal(prepared, Signatory.of_entry(entry)):
                yield entry

    def _before_the_start_passed_it(self, prepared: Entry[MonthClose]) -> "Month":
        """Once `starts_on` lies after the month, its rows may be purged. It then stays as it stood before that."""
        history, start = self.history, self.history.calendar.starts_on
        if not (start and start > self.period.last):
            return self
        end = max(prepared.sequence, last_entry_with(history, self.period.last))
        return Month(history.until(end), self.period, history.entries[end].timestamp, history.versions.standard)

    def _failure_since(self, prepared: Entry[MonthClose]) -> str | None:
        said = (verdict for day in self._days_that_count() for verdict in self.history.verdicts[day])
        failure = next((v for v in said if v.by.sequence > prepared.sequence and v.status is Status.FAIL), None)
        return f"{failure.by.run.run_id} has failed one of its days since" if failure else None

    def _back_dating_since(self, sequence: int) -> PastRun | None:
        return back_dating_since(self.history, sequence, self.in_force or self.history.versions.standard)

    def _why_reopened(self, prepared: Entry[MonthClose], judged: "Month") -> str | None:
        """A change that was undone again still reopens it: someone must look. `judged` is this month, or what it was
        before the start passed it."""
        changed = judged.history.inputs.why_changed_after(prepared.sequence, judged._days_that_count())
        if note := self._failure_since(prepared) or changed:
            return note
        if found := self._back_dating_since(prepared.sequence):
            return f"{found.run.run_id} has found that the books' rows before the start have changed"
        # Nobody can prepare a month again once the start has passed it, so what only had to wait does not count then.
        faults = self.obstacles(prepared.body.idle or ()) if judged is self else judged._failed_days()
        if fault := next(faults, None):
            return fault
        signed = judged._signed_totals(prepared.sequence)
        is_same = (
            judged._digest(prepared.sequence) == prepared.body.totals
            and not any(judged._totals.are_outdated(day, seen) for day, seen in signed.items())
            and (judged is self or not has_changed_but_for_a_purge(self.history, judged.history, self.period))
        )
        return None if is_same else "its totals have changed since"

    def _failed_days(self) -> Iterator[str]:
        lines = status.each_day(self.history, self._due_days(), self.moment)
        return (_not_passed(line) for line in lines if line.status is State.FAILED)

    def _due_days(self) -> list[date]:
        """A balance rests on every day since the start."""
        return due_days(self.history, self.moment, None if self._has_balances else self.period.first, self.period.last)

    @property
    def _has_balances(self) -> bool:
        standard = self.history.versions.standard
        return bool(standard and "balances" in standard.settings)

    def _days_that_count(self) -> list[str]:
        first = "" if self._has_balances else str(self.period.first)
        return [day for day in self.history.verdicts if first <= day <= str(self.period.last)]

    @cached_property
    def _statement(self) -> PastRun | None:
        """Return the last run that gave the balances at its end, if those tie, and no earlier row has changed since."""
        history, past = self.history, last_statement(self.history, self.period.last)
        standard = history.versions.standard
        if not (past and past.version and standard and opening_of(past.version) == opening_of(standard)):
            return None
        is_tied = not any(each.unexplained or each.problems for each in self._balances(past))
        is_stale = history.inputs.why_changed_after(past.sequence, self._days_that_count())
        return past if is_tied and not (is_stale or self._back_dating_since(past.sequence)) else None

    def _balances(self, past: PastRun | None) -> tuple[Balance, ...]:
        manifest = self.history.contents.manifest(past.run.run_id) if past else None
        return (manifest.balances if isinstance(manifest, VerdictManifest) else None) or ()


def _not_passed(line: PeriodStatus) -> str:
    return f"{line.period} is {line.status}{f' ({line.note})' if line.note else ''}: see `tieout status`"


def _run_again(days: Period) -> str:
    return f"run `tieout daily {f'--date {days.first}' if days.is_day else f'--from {days.first} --to {days.last}'}`"


def signed_days(history: History) -> frozenset[date]:
    """Return the days of each month that someone has prepared."""
    labels = {entry.body.month for entry in history.entries.of(MonthClose)}
    return frozenset(day for label in labels for day in Period.month(label, history.calendar.zone).days())


def closes_in(history: History, period: Period, moment: datetime) -> tuple[Close, ...]:
    """Return the close of a month, or of each month of a quarter that someone has prepared."""
    labels = dict.fromkeys(f"{day:%Y-%m}" for day in period.days())
    months = (Month(history, Period.month(label, period.zone), moment) for label in labels)
    return tuple(month.close() for month in months if period.is_month or month.last_prepared())
