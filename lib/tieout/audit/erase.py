"""`tieout erase`: removes a key's cells from all that tieout keeps outside the locked evidence."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake
from filelock import FileLock, Timeout

from tieout.control.control import Policy
from tieout.delivery.history import history_of
from tieout.diff.days import day_of_cell
from tieout.errors import ControlError
from tieout.evidence import canonical
from tieout.evidence.records.coverage import ControlVersion, key_form
from tieout.evidence.records.drift import StreamSummary
from tieout.evidence.records.follow_up import Erasure
from tieout.evidence.records.run import VerdictManifest
from tieout.evidence.writer import EvidenceWriter
from tieout.history.history import History
from tieout.model.erased import ErasedRows
from tieout.model.key_mask import KeyMask
from tieout.model.period import UNDATED
from tieout.model.record import Record
from tieout.model.scope import Key, key_text, parse_key
from tieout.model.words import counted
from tieout.runtime.location import Location
from tieout.tables.cells import ROWS, is_erased
from tieout.tables.day_salt import DaySalts
from tieout.tables.discrepancies import DiscrepancyTable
from tieout.tables.erasing import erase_from_table, may_hold
from tieout.tables.sealed import SealedContents
from tieout.tables.work_area import WorkArea


class ErasureResult(Record):
    key: str | None
    entry: int  # of the chain
    runs: tuple[str, ...]  # that have listed the key
    whole_runs: tuple[str, ...]  # that have lost the cells of all their rows
    files: int  # of the Delta tables, that were rewritten or deleted
    locked_runs: tuple[str, ...]  # whose evidence has the key's cells, which nobody can erase
    notes: tuple[str, ...]


def erase(
    policy: Policy,
    evidence: EvidenceWriter,
    text: str | None,
    run_ids: Sequence[str],
    reason: str,
    mask: KeyMask | None,
) -> ErasureResult:
    """Erase a key, and all rows of those runs.

    The erasure is sealed first. If anything then stops it, no later run stores the cells, and it can be run again.
    """
    history, output = history_of(policy, evidence), Location(policy.output.delta)
    version = history.versions.stretches[-1].version if history.versions.stretches else history.versions.standard
    if version is None:
        raise ControlError(f"{policy.control_id} has no finished run, so it is not known what its keys look like")
    named = [evidence.manifest(run_id).run_id for run_id in run_ids]
    key = None if text is None else parse_key(mask.unmasked(text) if mask else text, len(version.uses["key"]))
    spellings, unsearched = _spellings(history, evidence, version, key, mask) if key else ([], [])
    erased = ErasedRows(frozenset(spellings), frozenset([*named, *unsearched]))
    form = key_form({name: version.columns[name] for name in version.uses["key"]}, mask and mask.name)
    body = Erasure(keys=tuple(spellings), key_form=form, runs=tuple(sorted(erased.runs)), reason=reason)
    entry = evidence.append(body, once=f"erasure:{canonical.digest(body.document())}")

    def clear_names(run_id: str) -> Collection[str]:
        """A run that is not in the chain yet is taken to have today's."""
        manifest = evidence.manifest(run_id) if run_id in history.by_id else None
        if isinstance(manifest, VerdictManifest):
            return manifest.plan.clear_names
        return [name for names in version.uses.values() for name in names]

    files = erase_from_table(DiscrepancyTable(output, policy.control_id), erased, clear_names)
    days = {run.run_id: _days_of(evidence, run.run_id, erased) for run in evidence.entries.runs if run.discrepancies}
    for day in set().union(*days.values()):
        DaySalts(output, policy.control_id).erase(day)
    runs, notes = [run_id for run_id, own in days.items() if own], list[str | None]()
    if key:
        compared = _as_compared(version, dict(zip(version.uses["key"], key, strict=True)))
        for spelt in {key, compared}:
            files += _erase_from_quarantine(output / "quarantine", policy.control_id, spelt)
            WorkArea(output, policy.control_id).erase(partial(may_hold, key=spelt))
        notes.append(_erase_from_the_stream(policy, evidence, history, compared))
    if unsearched:
        notes.append(f"All rows were erased of {counted(len(unsearched), 'run')} that had another key or mask key.")
    if not runs:
        notes.append("No run has listed this key. Check that it is spelt as `tieout discrepancies` spells keys.")
    if output.on_s3:
        notes.append("If the bucket of `output.delta` keeps versions, expire the old ones there too.")
    manifests = map(evidence.manifest, dict.fromkeys([*runs, *_runs_with_extracts(history)]))
    return ErasureResult(
        key=next(iter(spellings), None),
        entry=entry.sequence,
        runs=tuple(runs),
        whole_runs=body.runs,
        files=files,
        locked_runs=tuple(each.run_id for each in manifests if each.format < 4 or each.files_in("extracts")),
        notes=tuple(filter(None, notes)),
    )


def _spellings(
    history: History, evidence: EvidenceWriter, version: ControlVersion, key: Key, mask: KeyMask | None
) -> tuple[list[str], list[str]]:
    """Return the key as the control spells it now and as its runs did, and the runs that cannot be searched for it.

    A key that is masked now is sealed in the clear only if some run has it so already.
    """
    cells = dict(zip(version.uses["key"], key, strict=True))
    current = key_text(_as_compared(version, cells))
    spellings, unsearched = [mask.masked(current) if mask else current], []
    for past in (past for past in history.runs if past.run.discrepancies):
        run_id = past.run.run_id
        then = past.version or evidence.manifest(run_id).version
        masked_by = then.settings.get("key_mask") if then else None
        if not then or not set(then.uses["key"]) <= cells.keys() or masked_by not in (None, mask and mask.name):
            unsearched.append(run_id)
            continue
        text = key_text(_as_compared(then, cells))
        text = mask.masked(text) if mask and masked_by else text
        if text not in spellings and _days_of(evidence, run_id, ErasedRows(frozenset([text]))):
            spellings.append(text)
    return spellings, unsearched


def _as_compared(version: ControlVersion, cells: Mapping[str, str]) -> Key:
    return tuple(version.columns[name].as_compared(cells[name]) for name in version.uses["key"])


def _days_of(evidence: EvidenceWriter, run_id: str, erased: ErasedRows) -> set[str]:
    """Return the days on which the run has erased rows. The two rows of one key may lie on two."""
    contents, days = SealedContents(evidence), set[str]()
    if not any(is_erased(table, run_id, erased).true_count for table in contents.discrepancies(run_id, ["key"])):
        return days
    manifest = evidence.manifest(run_id)
    assert isinstance(manifest, VerdictManifest)
    for table in contents.discrepancies(run_id, ["key", *ROWS]):
        rows = table.filter(is_erased(table, run_id, erased))
        cells = {dict(row).get(manifest.plan.period_name) for name in ROWS for row in rows[name].to_pylist() if row}
        days |= {day_of_cell(cell, manifest.plan) if manifest.plan.period else UNDATED for cell in cells}
    return days


def _runs_with_extracts(history: History) -> list[str]:
    """An extract has every row that was read, and not only those that differ."""
    return [past.run.run_id for past in history.runs if past.version and past.version.section("output").get("extracts")]


def _erase_from_quarantine(place: Location, control_id: str, key: Key) -> int:
    """Nobody could read these messages, so each loses its content if that has all of the key's parts."""
    if not DeltaTable.is_deltatable(place.uri, place.delta_options()):
        return 0
    table = DeltaTable(place.uri, storage_options=place.delta_options())
    rows = pa.table(table.scan()).to_pylist()
    for row in (own := [row for row in rows if row["control_id"] == control_id and _mentions(row, key)]):
        row.update(key=None, value=None)
    if own:
        schema = pa.schema(table.schema().to_arrow())
        write_deltalake(table, pa.Table.from_pylist(rows, schema), mode="overwrite")
    return len(table.vacuum(retention_hours=0, dry_run=False, enforce_retention_duration=False))


def _mentions(message: dict[str, bytes | None], key: Key) -> bool:
    content = b"".join(filter(None, (message["key"], message["value"])))
    return all(part.encode() in content for part in key)


def _erase_from_the_stream(policy: Policy, evidence: EvidenceWriter, history: History, key: Key) -> str | None:
    """A running stream leaves the cells out by itself. A stopped one loses its state, if that has them."""
    streams = [stretch.version.section("stream") for stretch in history.versions.stretches]
    place = next((str(stream["checkpoint"]) for stream in reversed(streams) if "checkpoint" in stream), None)
    checkpoint = Location(place) if place else Location(policy.output.delta) / "_stream" / policy.control_id
    if not may_hold(checkpoint / "state", key):
        return None
    summaries = evidence.entries.of(StreamSummary)
    if not (checkpoint.on_s3 and summaries and summaries[-1].body.next_by > evidence.clock()):
        with (
            suppress(Timeout),
            nullcontext() if checkpoint.on_s3 else FileLock(Path(checkpoint.uri, "lock"), timeout=0),
        ):
            for name in ("offsets", "state"):
                (checkpoint / name).remove()
            return "The stream's checkpoint had the key, and is removed. Its next start sweeps every key."
    return "The stream is running. It drops the key's cells within two triggers of its next summary."
