"""A quarter as the auditor sees it, worked out from the chain."""

import heapq
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal

from tieout.control.control import Policy
from tieout.evidence.vault import Library
from tieout.history import incidents, status
from tieout.history import items as open_items
from tieout.history.journal import adjustments
from tieout.model.formats import Document
from tieout.model.numbers import minus, money, plus, total
from tieout.model.period import Period, stamp

LISTED_OPEN_ITEMS = 200
_AGES = ((1, "today"), (7, "1 to 6 days"), (30, "7 to 29 days"), (90, "30 to 89 days"), (10**6, "90 days or more"))


def touches(label: str, quarter: Period) -> bool:
    """A run over the whole table touches every quarter."""
    period = Period.parse(label, quarter.zone)
    return period is None or (period.first <= quarter.last and period.last >= quarter.first)


def verdicts(policy: Policy, library: Library, quarter: Period, moment: datetime) -> Document:
    """What follows from the chain alone, and so can be worked out again from a pack."""
    runs = library.runs()
    due = status.due_days(policy, runs, moment, quarter.first, quarter.last)
    latest = {run["period"]: run for run in runs if status.is_final(run)}
    days = [
        day | {"amounts": latest.get(day["period"], {}).get("books", {}).get("amounts", [])}
        for day in status.each_day(policy, library, due)
    ]
    journal = [entry for entry in adjustments(library) if touches(entry["period"], quarter)]
    return {
        "days": days,
        "longer_runs": status.longer_periods(policy, runs, quarter.days()),
        "stream": _stream(library, quarter),
        "stream_status": status.stream_status(policy, library, moment, quarter.last),
        "journal": journal,
        "incidents": [incident for incident in incidents.listed(library) if touches(incident["period"], quarter)],
        "tie_out": _tie_out(latest.get(quarter.label), [latest.get(day.isoformat()) for day in due], journal),
        **{
            name: [
                entry["body"] | {"signed_by": entry["signed_by"], "timestamp": entry["timestamp"]}
                for entry in library.chain.of_kind(kind)
            ]
            for name, kind in (("drills", "drill"), ("threshold_decisions", "threshold_decision"))
        },
    }


def _stream(library: Library, quarter: Period) -> list[Document]:
    """For each day, in UTC, how many of the stream's intervals passed and failed."""
    summaries = (entry["body"] for entry in library.chain.of_kind("stream_summary"))
    ours = (body for body in summaries if stamp(quarter.start) <= body["from"] < stamp(quarter.end))
    counts = Counter((body["from"][:10], body["status"]) for body in ours)
    days = sorted({day for day, _ in counts})
    return [{"day": day, "passed": counts[day, "pass"], "failed": counts[day, "fail"]} for day in days]


def _tie_out(quarterly: Document | None, daily: list[Document | None], journal: list[Document]) -> Document:
    """The days as signed off, plus the journal, against the quarter as it stood later."""
    sealed = [run["books"] for run in daily if run]
    result: Document = {
        "quarterly_run": quarterly and quarterly["run_id"],
        "days_without_totals": len(daily) - len(sealed),
        "lines": [],
    }
    if quarterly is None:
        return result

    def line(
        side: str, measure: str, days: Decimal, adjusted: Decimal, whole: Decimal, currency: str | None = None
    ) -> None:
        figures = {
            "daily": days,
            "adjustments": adjusted,
            "quarterly": whole,
            "remainder": minus(whole, plus(days, adjusted)),
        }
        shown = {name: money(value) if measure == "amount" else str(value) for name, value in figures.items()}
        result["lines"].append({"side": side, "measure": measure, "currency": currency} | shown)

    books = quarterly["books"]
    late_rows = Decimal(sum(entry["late_event_count"] for entry in journal))
    line(
        "source", "rows", Decimal(sum(day["source_rows"] for day in sealed)), Decimal(0), Decimal(books["source_rows"])
    )
    line(
        "target",
        "rows",
        Decimal(sum(day["target_rows"] for day in sealed)),
        late_rows,
        Decimal(books["target_rows"] + books["late_rows"]),
    )
    for currency in sorted({book["currency"] for day in (*sealed, books) for book in day["amounts"]}, key=str):

        def summed(name: str, runs: list[Document], currency: str | None = currency) -> Decimal:
            return total(Decimal(book[name]) for run in runs for book in run["amounts"] if book["currency"] == currency)

        own = (entry for entry in journal if entry["currency"] == currency and entry["measure"] == "amount")
        added = total(minus(Decimal(entry["adjusted_value"]), Decimal(entry["original_value"])) for entry in own)
        line("source", "amount", summed("source", sealed), Decimal(0), summed("source", [books]), currency)
        line(
            "target",
            "amount",
            summed("target", sealed),
            added,
            plus(summed("target", [books]), summed("late", [books])),
            currency,
        )
    return result


def summary(policy: Policy, library: Library, quarter: Period, moment: datetime) -> Document:
    runs = [run for run in library.runs() if touches(run["period"], quarter)]
    about = {"control_id": policy.control_id, "description": policy.description, "quarter": quarter.label}
    about["streaming"] = policy.streaming
    return about | verdicts(policy, library, quarter, moment) | {
        "thresholds": policy.thresholds.model_dump(mode="json", exclude_none=True),
        "open_items": _open_items(policy, library, runs),
        "control_changes": list(_changes(library, runs)),
        "runs": dict(Counter(run["status"] for run in runs)),
    }  # fmt: skip


def _open_items(policy: Policy, library: Library, runs: list[Document]) -> Document:
    ages: dict[str, Document] = {name: {"age": name, "open": 0, "accepted": 0} for _, name in _AGES}

    def counted() -> Iterator[Document]:
        for item in open_items.items(policy, library, runs=runs, live=True):
            ages[next(name for below, name in _AGES if item["age_days"] < below)][item["state"]] += 1
            yield item

    oldest = heapq.nlargest(
        LISTED_OPEN_ITEMS, counted(), key=lambda item: (item["age_days"], Decimal(item["amount_delta"] or 0).copy_abs())
    )
    return {
        "total": sum(age["open"] + age["accepted"] for age in ages.values()),
        "by_age": list(ages.values()),
        "oldest": oldest,
    }


def _changes(library: Library, runs: list[Document]) -> Iterator[Document]:
    """Each setting that differs from the run before, which for the first may lie in an earlier quarter."""
    ours = {run["run_id"] for run in runs}
    every = library.runs()
    for before, after in zip(every, every[1:], strict=False):  # noqa: RUF007
        if after["run_id"] in ours and before["control_sha256"] != after["control_sha256"]:
            old, new = (dict(_flat(library.manifest(run["run_id"])["control"])) for run in (before, after))
            for setting in sorted(old.keys() | new.keys()):
                if old.get(setting) != new.get(setting):
                    yield {
                        "run_id": after["run_id"],
                        "timestamp": after["timestamp"],
                        "setting": setting,
                        "before": old.get(setting),
                        "after": new.get(setting),
                    }


def _flat(settings: Document, prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, dict) and value:
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, "(as named)" if value is None else str(value)
