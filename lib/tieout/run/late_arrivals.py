"""Finds what arrived for earlier days since the last cut-off, checks its values, and journals it.

Each daily run sweeps one window of arrival times, and the chain records the windows. A row has one
arrival time, so it is journalled once however often runs are repeated.
"""

import logging
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from decimal import Decimal

from tieout.diff import measures
from tieout.diff.comparison import Comparison
from tieout.errors import RunError
from tieout.evidence.vault import Library, Vault
from tieout.history.journal import adjustments
from tieout.history.status import is_final
from tieout.model.bridge import Summary
from tieout.model.formats import Document
from tieout.model.judge import Check
from tieout.model.numbers import ZERO, minus, money, plus, total
from tieout.model.period import ONE_DAY, Period, stamp
from tieout.model.progress import Progress
from tieout.model.scope import MAX_KEYS, Arrived, Before, Key, key_batches
from tieout.model.totals import Totals
from tieout.run.measure import examine
from tieout.run.request import Findings, Request
from tieout.run.seal import Concluder
from tieout.sql import statements
from tieout.tables.work_area import WorkArea

log = logging.getLogger(__name__)
MAX_SWEPT_KEYS = 100 * MAX_KEYS
_MAX_SWEPT_DAYS = 400


@dataclass
class _Day:
    period: Period
    target: Totals  # of the whole day, at its cut-off and since
    findings: list[Findings]


@dataclass
class Sweep:
    until: datetime
    after: datetime | None = None  # None: an earlier run has swept this window
    days: list[_Day] = field(default_factory=list)


def examine_earlier(today: Comparison, findings: Findings, vault: Vault, work: WorkArea) -> Sweep | None:
    period, until, control, pair = today.period, today.cutoff, today.control, today.pair
    if findings.request.kind != "daily" or not (period and period.is_day and until) or findings.started_at < until:
        return None
    if not today.readings[1].late:
        return None
    after = _window_start(vault, until, Period.day(period.first - ONE_DAY, period.zone).cutoff(control.close_out))
    if after is None:
        return Sweep(until)
    target = pair.sides[1]
    arrivals = (Arrived(after, until), Before(period))
    days = (_day(text) for (text,) in target.query(statements.days(target.reading(pair.plan, after), arrivals)))
    found = sorted(day for day in days if day and day >= (control.starts_on or day))
    if len(found) > _MAX_SWEPT_DAYS:
        raise RunError(
            f"rows of more than {_MAX_SWEPT_DAYS} earlier days arrived at once: if the target was rebuilt, "
            "give `starts_on`"
        )
    sweep = Sweep(until, after)
    for day in found:
        earlier = Comparison(control, pair, today.engine, Period.day(day, period.zone), "rows")
        if keys := _late_keys(earlier, after, until):
            log.info("%s rows arrived late for %s", f"{len(keys):,}", day)
            assert earlier.period
            requests = [Request("late_sweep", earlier.period, "rows", (batch,)) for batch in key_batches(keys)]
            examined = [examine(earlier, request, vault, work, Progress(), findings.started_at) for request in requests]
            sweep.days.append(
                _Day(earlier.period, measures.totals(target, earlier.readings[1], earlier.scope), examined)
            )
    return sweep


def _day(text: str) -> date | None:
    """None for -infinity and the like, which are in no period."""
    try:
        return date.fromisoformat(text) if text >= "1900" else None
    except ValueError:
        return None


def _window_start(library: Library, until: datetime, day_before: datetime) -> datetime | None:
    windows = [
        (datetime.fromisoformat(entry["body"]["after"]), datetime.fromisoformat(entry["body"]["until"]))
        for entry in library.chain.of_kind("sweep")
    ]
    if any(start < until <= end for start, end in windows):
        return None
    return max((end for _, end in windows if end < until), default=day_before)


def _late_keys(earlier: Comparison, after: datetime, until: datetime) -> list[Key]:
    assert earlier.cutoff
    side, reading = earlier.pair.sides[1], earlier.readings[1]
    texts = ", ".join(reading.text(column) for column in reading.plan.key)
    late = (*earlier.scope, Arrived(max(after, earlier.cutoff), until))
    rows = side.query(f"{reading.select(texts, late)} LIMIT {MAX_SWEPT_KEYS + 1}")
    if len(rows) > MAX_SWEPT_KEYS:
        raise RunError(
            f"more than {MAX_SWEPT_KEYS:,} rows arrived late for {earlier.period and earlier.period.label}: that is a "
            "reload, not late data. Check the day with `tieout daily`, and move `starts_on` past it"
        )
    if any(None in row for row in rows):
        raise RunError(
            f"a row with no key arrived late for {earlier.period and earlier.period.label}: mend or remove it"
        )
    return [tuple(row) for row in rows]


def journal(sweep: Sweep | None, today: Findings, concluder: Concluder) -> None:
    """Seals the sweep's runs and its entries, and adds their outcome to today's findings."""
    if sweep is None:
        return
    vault = concluder.vault
    if sweep.after:
        body: Document = {
            "after": stamp(sweep.after),
            "until": stamp(sweep.until),
            "adjustments": [],
            "runs": [],
            "wrong": 0,
        }
        for day in sweep.days:
            sealed = [concluder.conclude(vault.claim(today.request.attempt), findings) for findings in day.findings]
            run_ids = [run.manifest["run_id"] for run, _ in sealed]
            body["runs"] += run_ids
            body["wrong"] += sum(line.rows for _, summary in sealed for line in summary.failures)
            body["adjustments"] += _entries(day, [summary for _, summary in sealed], run_ids, sweep, vault)
        # One entry holds the window and its adjustments, so neither can exist without the other.
        vault.note("sweep", body, once=f"sweep:{body['after']}")
    entry = next((e for e in vault.chain.of_kind("sweep") if e["body"]["until"] == stamp(sweep.until)), None)
    if entry is None:
        return
    body = entry["body"]
    today.journal_refs = [adjustment["adjustment_id"] for adjustment in body["adjustments"]]
    journalled = sum(adjustment["late_event_count"] for adjustment in body["adjustments"])
    period = today.request.period and today.request.period.label
    reported = any(
        r["period"] == period and r["status"] == "fail" and r["sequence"] > entry["sequence"] for r in vault.runs()
    )
    check = Check("late_events", "pass", str(journalled), str(journalled + body["wrong"]), str(body["wrong"]))
    details = {"arrived_after": body["after"], "arrived_until": body["until"], "runs": body["runs"]}
    # The run that found the wrong rows has the incident, and one is enough.
    incidents = [run["incident_id"] for run in vault.runs() if run["run_id"] in body["runs"] and run["incident_id"]]
    details |= {"incident_id": incidents[0]} if incidents else {}
    today.checks.append(
        replace(check, status="pass" if not body["wrong"] else "warn" if reported else "fail", details=details)
    )
    if body["wrong"]:
        today.notes.append(
            f"{body['wrong']:,} rows that arrived late for earlier days are wrong: see {', '.join(body['runs'])}"
        )


def _entries(day: _Day, summaries: list[Summary], run_ids: list[str], sweep: Sweep, library: Library) -> list[Document]:
    """One per currency, for the rows that are equal on both sides."""
    label = day.period.label
    lines = [line for summary in summaries for line in summary.late]
    earlier = [entry for entry in adjustments(library) if entry["period"] == label]
    has_amount = day.findings[0].layout.plan.amount is not None
    entries: list[Document] = []
    for currency in sorted({line.currency for line in lines}, key=str):
        own = [line for line in lines if line.currency == currency]
        count = sum(line.rows for line in own)
        previous = [entry for entry in earlier if entry["currency"] == currency]
        original = (
            Decimal(previous[-1]["adjusted_value"]) if previous else _signed_off(day, currency, has_amount, library)
        )
        added = minus(ZERO, total(line.net for line in own)) if has_amount else Decimal(count)
        entries.append(
            {
                "adjustment_id": f"ADJ-{label}-{len(earlier) + len(entries) + 1:03}",
                "period": label,
                "currency": currency,
                "measure": "amount" if has_amount else "rows",
                "original_value": money(original) if has_amount else str(original),
                "adjusted_value": money(plus(original, added)) if has_amount else str(original + added),
                "late_event_count": count,
                "reason": f"{count:,} row(s) equal to the source's arrived after the cut-off, by {stamp(sweep.until)}",
                "runs": run_ids,
            }
        )
    return entries


def _signed_off(day: _Day, currency: str | None, has_amount: bool, library: Library) -> Decimal:
    """The target's total as last sealed, or as of the cut-off if the day was never run."""
    for run in reversed(library.runs()):
        if run["period"] == day.period.label and is_final(run):
            books = run["books"]
            if not has_amount:
                return Decimal(books["target_rows"])
            return total(Decimal(book["target"]) for book in books["amounts"] if book["currency"] == currency)
    group = day.target.by_currency()[currency]
    return group.amount_at_cutoff if has_amount else Decimal(group.rows_at_cutoff)
