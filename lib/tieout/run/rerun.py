"""Checks again what a run found wrong, reading no more than that."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from tieout.control.control import Control
from tieout.errors import ControlError
from tieout.evidence.vault import Library
from tieout.history.items import SPREAD, sealed_rows
from tieout.model.bridge import LATE
from tieout.model.formats import Document
from tieout.model.period import Period, parse_day
from tieout.model.scope import MAX_KEYS, During, Equals, Key, Scope, key_batches, key_text, parse_key
from tieout.run.request import Request
from tieout.run.runner import Runner
from tieout.tables.reading import batches

_MAX_DAYS = 100


def rerun(runner: Runner, asked: Request, *, whole: bool, keys: list[str], segment: str | None) -> Document:
    """`asked` names the earlier run. The result also counts the keys that are fixed, remaining and new."""
    control, library = runner.control, runner.vault
    earlier = library.manifest(str(asked.rerun_of))
    request = replace(asked, period=Period.parse(earlier["period"], control.timezone))
    wrong = _wrong(library, earlier)
    looked_at = wrong
    if keys:
        request = replace(request, only=_key_scope(control, keys))
        named = [key_text(parse_key(key, len(control.key))) for key in keys]
        looked_at = wrong.filter(pc.is_in(wrong["key"], pa.array(named)))
    elif segment:
        request = replace(request, only=_segment_scope(control, segment))
        looked_at = wrong.filter(pc.equal(wrong["segment"], segment))
    elif not whole:
        # The rows may rightly be gone from both sides by now.
        only = _what_was_wrong(control, wrong, request.period)
        request = replace(request, only=only, may_be_empty=bool(only))
    result = runner.run(request)
    if result["status"] == "error":
        return result
    before, after = (
        pc.unique(table["key"]) for table in (looked_at, _wrong(library, library.manifest(result["run_id"])))
    )
    remaining = pc.sum(pc.is_in(before, after), min_count=0).as_py()
    return result | {"fixed": len(before) - remaining, "remaining": remaining, "new": len(after) - remaining}


def _wrong(library: Library, manifest: Document) -> "pa.Table":
    names = ["key", "class", "day", "segment"]
    tables = [
        table.filter(pc.not_equal(table["class"], LATE)) for table in batches(sealed_rows(library, manifest), names)
    ]
    return pa.concat_tables(tables) if tables else pa.table({name: pa.array([], pa.string()) for name in names})


def _what_was_wrong(control: Control, wrong: "pa.Table", period: Period | None) -> Scope:
    """Its keys if they fit one statement, or else its days, or else all of it."""
    classes = set(pc.unique(wrong["class"]).to_pylist())
    if 0 < wrong.num_rows <= MAX_KEYS and "null_key" not in classes:
        lists = key_batches([parse_key(key, len(control.key)) for key in wrong["key"].to_pylist()])
        if len(lists) == 1:
            return (lists[0],)
    days = pc.unique(wrong["day"]).to_pylist()
    if not days or None in days or len(days) > _MAX_DAYS or classes & set(SPREAD):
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
