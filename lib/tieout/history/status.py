"""Which days have passed, failed, or were never checked."""

from datetime import date, datetime

from tieout.control.control import Policy
from tieout.evidence.vault import Library
from tieout.history import stream as stream_verdicts
from tieout.model.formats import Document
from tieout.model.period import Period


def is_final(run: Document) -> bool:
    """Whether the run's verdict is one on its whole, closed period."""
    return run["status"] != "error" and not (run["partial"] or run["provisional"])


def due_days(
    policy: Policy, runs: list[Document], moment: datetime, first: date | None, last: date | None
) -> list[date]:
    """The closed days from the control's start, and any before it that failed: moving the start hides nothing."""
    closed = Period.last_closed_day(moment, policy.timezone, policy.close_out).first
    periods = (Period.parse(run["period"], policy.timezone) for run in runs if run["kind"] != "late_sweep")
    start = first or policy.starts_on or min((period.first for period in periods if period), default=closed)
    start, last = max(start, policy.starts_on or start), min(last or closed, closed)
    failures = (Period.parse(run["period"], policy.timezone) for run in runs if run["status"] == "fail")
    failed = {period.first for period in failures if period and period.first == period.last}
    earlier = sorted(day for day in failed if (first or day) <= day < start and day <= last)
    return earlier + (Period.between(start, last, policy.timezone).days() if start <= last else [])


def day_statuses(policy: Policy, runs: list[Document], days: list[date]) -> list[Document]:
    """A day's state is its latest verdict.

    A longer run that passes with no discrepancy passes each of its days. One that fails, or tolerates some, says
    nothing of a single day, and is listed as a period of its own. Any run of part of a day can fail that day.
    """
    own: dict[date, list[Document]] = {day: [] for day in days}
    for run in runs:
        period = Period.parse(run["period"], policy.timezone)
        clean = is_final(run) and run["status"] == "pass" and not set(run["discrepancies"]) - {"late_arrival"}
        if period and (period.first == period.last or clean):
            for day in own.keys() & set(period.days()):
                own[day].append(run)
    return [_status(day.isoformat(), own[day]) for day in days]


def longer_periods(policy: Policy, runs: list[Document], days: list[date]) -> list[Document]:
    """Quarters and ranges that overlap the days, and runs over the whole table."""
    labels: dict[str, None] = {}
    streamed: set[str] = set()  # a stream's runs, and re-runs of them, have a line of their own
    for run in runs:
        if run["kind"] == "stream" or (run["partial"] and run["rerun_of"] in streamed):
            streamed.add(run["run_id"])
    runs = [run for run in runs if run["run_id"] not in streamed]
    for run in runs:
        period = Period.parse(run["period"], policy.timezone)
        overlaps = period and days and period.first <= days[-1] and period.last >= days[0]
        if not run["provisional"] and (period is None or (overlaps and period.first != period.last)):
            labels[run["period"]] = None
    return [_status(label, [run for run in runs if run["period"] == label]) for label in labels]


def _verdicts(label: str, runs: list[Document]) -> list[Document]:
    """A pass ends a failure only if it looked at what failed."""
    verdicts: list[Document] = []
    failures: list[Document] = []
    for run in runs:
        if run["status"] == "fail" and not run["provisional"]:
            verdicts.append(run)
            failures.append(run)
        elif is_final(run) and "T" not in run["period"]:
            thin = run["books"]["row_check"]["mode"] != "all" and any(failure["discrepancies"] for failure in failures)
            # Over a longer period, differences inside a tolerance can hide what broke a day's sums.
            coarse = failures and run["period"] != label and run["tolerated"]["rows"]
            if not (thin or coarse):
                verdicts.append(run)
                failures = []
    return verdicts


def _status(label: str, runs: list[Document]) -> Document:
    verdicts = _verdicts(label, runs)
    first, latest = (verdicts[0], verdicts[-1]) if verdicts else ({}, {})
    since = [run for run in runs if run["sequence"] > latest.get("sequence", 0)]
    note = None
    if since and since[-1]["status"] == "error":
        note = f"{since[-1]['run_id']} could not finish"
    elif since and latest.get("status") != "pass":
        lack = "was provisional" if since[-1]["provisional"] else "did not check all of it"
        note = f"{since[-1]['run_id']} {lack}, and cannot pass it"
    return {
        "period": label,
        "status": {"pass": "passed", "fail": "failed", None: "missing"}[latest.get("status")],
        "first_run": first.get("run_id"),
        "first_verdict": first.get("status"),
        "latest_run": latest.get("run_id"),
        "latest_verdict": latest.get("status"),
        "rows": latest["books"]["row_check"]["mode"] if latest else None,
        "runs": len(runs),
        "note": note,
    }


def stream_status(policy: Policy, library: Library, moment: datetime, last: date | None) -> Document | None:
    """The stream's line for the days up to `last`, if it has one."""
    end = Period.day(last, policy.timezone).end if last else None
    verdict = stream_verdicts.as_of(library, moment, end) if policy.streaming else None
    return verdict and _status("stream", []) | verdict


def each_day(policy: Policy, library: Library, days: list[date]) -> list[Document]:
    """Where a control only streams, a day is what the stream made of it."""
    if policy.streaming != "only":
        return day_statuses(policy, library.runs(), days)
    periods = [Period.day(day, policy.timezone) for day in days]
    return [
        _status(period.label, []) | verdict
        for period, verdict in zip(periods, stream_verdicts.of_days(library, periods), strict=True)
    ]


def statuses(
    policy: Policy, library: Library, moment: datetime, first: date | None, last: date | None
) -> list[Document]:
    runs = library.runs()
    undated = (runs or policy.streaming) and all(Period.parse(run["period"], policy.timezone) is None for run in runs)
    days = [] if undated and not (first or policy.starts_on) else due_days(policy, runs, moment, first, last)
    stream = stream_status(policy, library, moment, last)
    return [*each_day(policy, library, days), *longer_periods(policy, runs, days), *([stream] if stream else [])]
