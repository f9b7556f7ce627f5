"""What a stream's sealed summaries and runs say of it now, and of days gone by.

As with a daily run, a later pass ends a failure: a summary passes only with no drift open.
"""

from datetime import datetime

from tieout.evidence.vault import Library
from tieout.model.formats import Document
from tieout.model.period import Period, stamp


def as_of(library: Library, moment: datetime, end: datetime | None) -> Document | None:
    """For the time up to `end`: passed once a summary has passed after it. Until then, passed only on a recent
    summary that passed, with no drift open and no error since. None if the stream began after `end`."""
    summaries = library.chain.of_kind("stream_summary")
    ours = [run for run in library.runs() if run["kind"] == "stream"]
    runs = [run for run in ours if run["status"] != "error"]
    if end and summaries:
        if min([summaries[0]["body"]["from"], *(run["timestamp"] for run in runs[:1])]) >= stamp(end):
            return None
        passes = (entry["body"]["to"] for entry in summaries if entry["body"]["status"] == "pass")
        if passed := next((to for to in passes if to >= stamp(end)), None):
            return {"status": "passed", "runs": len(runs), "note": f"as of {passed}"}
    latest = summaries[-1]["body"] if summaries else None
    since = summaries[-1]["sequence"] if summaries else 0
    stopped = [run for run in ours if run["status"] == "error" and run["sequence"] > since]
    if runs and (drifted := runs[-1]["stream"]["drifted_keys"]):
        status, note = "failed", f"{drifted:,} keys have drifted"
    elif stopped:
        status, note = "failed", f"it could not go on: see {stopped[-1]['run_id']}"
    elif latest is None or latest["next_by"] < stamp(moment):
        status, note = "missing", f"no summary since {latest['to']}" if latest else "no summary yet"
    elif latest["status"] == "pass":
        status, note = "passed", f"as of {latest['to']}"
    else:
        status, note = "failed", _why(latest)
    return {"status": status, "runs": len(runs), "note": note}


def of_days(library: Library, days: list[Period]) -> list[Document]:
    """A day is missing if the stream sealed no summary of any part of it."""
    summaries = [entry["body"] for entry in library.chain.of_kind("stream_summary")]
    last_pass = max((body["from"] for body in summaries if body["status"] == "pass"), default="")
    verdicts: list[Document] = []
    for start, end in ((stamp(day.start), stamp(day.end)) for day in days):
        own = [body for body in summaries if body["from"] < end and body["to"] >= start]
        if not own:
            verdicts.append({"note": "the stream did not run"})
            continue
        failed = [body for body in own if body["status"] != "pass"]
        lasts = bool(failed) and failed[-1]["from"] >= last_pass
        verdicts.append(
            {
                "status": "failed" if lasts else "passed",
                "first_verdict": "fail" if failed else "pass",
                "latest_verdict": "fail" if lasts else "pass",
                "note": _why(failed[-1]) if lasts else None,
            }
        )
    return verdicts


def _why(summary: Document) -> str:
    return "; ".join(summary["problems"].values()) or "keys had drifted in the last interval"
