"""Checks again what a run found wrong, reading no more than that."""

import json
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from tieout.control.control import Control
from tieout.delivery.history import history_of
from tieout.errors import ControlError
from tieout.history.items import is_unclosed, unclosed_tables
from tieout.model.discrepancy import SPREAD_OVER_DAYS
from tieout.model.period import UNDATED, Period, parse_day
from tieout.model.scope import MAX_KEYS, During, Equals, Key, Scope, key_batches, key_text, parse_key
from tieout.model.verdict import Status
from tieout.report.result import RunResult
from tieout.run.request import Request
from tieout.schedule.runner import Runner
from tieout.tables.sealed import SealedContents
from tieout.tables.waivers import is_wrong

_MAX_DAYS = 100


def rerun(runner: Runner, asked: Request, *, whole: bool, keys: list[str], segment: str | None) -> RunResult:
    """Checks the run that `asked` names again: all of it, some keys, a segment, or else what it found wrong."""
    if whole + bool(keys) + (segment is not None) > 1:
        raise ControlError("give only one of --all, --key or --keys, and --segment")
    control, contents = runner.control, SealedContents(runner.evidence)
    earlier = runner.evidence.manifest(str(asked.rerun_of))
    request = replace(asked, period=control.calendar.period(earlier.period), undated=earlier.period == UNDATED)
    may_be_empty = request.undated or bool(request.is_emptied and request.day)
    request = replace(request, may_be_empty=may_be_empty, key_mask=(mask := control.key_mask))
    looked_at = wrong = _wrong(contents, earlier.run_id)
    if keys:
        request = replace(request, only=_key_scope(control, list(map(mask.unmasked, keys)) if mask else keys))
        named = [key_text(parse_key(mask.masked(key) if mask else key, len(control.key))) for key in keys]
        looked_at = wrong.filter(pc.is_in(wrong["key"], pa.array(named)))
    elif segment:
        request = replace(request, only=_segment_scope(control, segment))
        looked_at = wrong.filter(pc.equal(wrong["segment"], segment))
    elif not (whole or control.matching):  # a row's match depends on its neighbours
        # The rows may rightly be gone from both sides by now.
        only = _what_was_wrong(control, wrong, request.period, runner.environment.sizes.rerun_keys)
        request = replace(request, only=only, may_be_empty=request.may_be_empty or bool(only))
    result = runner.run(request)
    if result.status is Status.ERROR:
        return result
    before, after = (pc.unique(table["key"]) for table in (looked_at, _wrong(contents, result.run_id)))
    again = pc.sum(pc.is_in(before, after), min_count=0).as_py()
    # A row that it does not list may have moved to another day, or have become another run's item.
    unclosed = [
        table.filter(is_unclosed(table))["key"]
        for table in unclosed_tables(history_of(control, runner.evidence)).values()
    ]
    still_open = pa.chunked_array([after, *(chunk for keys in unclosed for chunk in keys.chunks)], pa.string())
    remaining = pc.sum(pc.is_in(before, still_open), min_count=0).as_py()
    counts = {"fixed": len(before) - remaining, "remaining": remaining, "new": len(after) - again}
    return result.model_copy(update=counts)


def _wrong(contents: SealedContents, run_id: str) -> pa.Table:
    names = ["key", "class", "day", "segment"]
    batches = contents.discrepancies(run_id, names)
    tables = [table.filter(is_wrong(table["class"])) for table in batches]
    return pa.concat_tables(tables) if tables else pa.table({name: pa.array([], pa.string()) for name in names})


def _what_was_wrong(control: Control, wrong: pa.Table, period: Period | None, most_keys: int) -> Scope:
    """The scope of what was wrong: its keys if they fit one statement, or else its days, or else all of it."""
    classes = set(pc.unique(wrong["class"]).to_pylist())
    keys = wrong["key"].to_pylist() if wrong.num_rows <= most_keys else []
    if keys and not any(key is None or (len(control.key) > 1 and None in json.loads(key)) for key in keys):
        keys = list(map(control.key_mask.unmasked, keys)) if control.key_mask else keys
        lists = key_batches([parse_key(key, len(control.key)) for key in keys])
        if len(lists) == 1:
            return (lists[0],)
    days = pc.unique(wrong["day"]).to_pylist()
    if not days or None in days or len(days) > _MAX_DAYS or classes & set(SPREAD_OVER_DAYS):
        return ()
    try:
        periods = tuple(Period.day(parse_day(day), control.timezone) for day in sorted(days))
    except ControlError:  # infinity is no day
        return ()
    return () if period and len(periods) >= len(period.days()) else (During(periods),)


def _key_scope(control: Control, texts: list[str]) -> Scope:
    keys: list[Key] = [parse_key(text, len(control.key)) for text in texts]
    lists = key_batches(keys)
    if len(lists) > 1:
        raise ControlError(f"a re-run takes at most {MAX_KEYS:,} keys and 400 kB of them: use --segment or --all")
    return (lists[0],)


def _segment_scope(control: Control, label: str) -> Scope:
    values = label.split(" / ", max(len(control.segments) - 1, 0))
    if len(values) != len(control.segments):
        form = " / ".join(name.upper() for name in control.segments)
        raise ControlError(f"--segment: write it as '{form}'" if form else "--segment: the control has no `segments`")
    return tuple(Equals(position, value) for position, value in enumerate(values))
