"""Makes the evidence's files of a run's discrepancies, which hold no cell that may be personal."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from tieout.evidence.records.coverage import ComparedColumn, key_form
from tieout.evidence.records.follow_up import Erasure
from tieout.evidence.records.signed import Pointer
from tieout.model.plan import Plan
from tieout.model.words import counted
from tieout.run.accepted import Accepted, accepted_rows
from tieout.run.outputs import Outputs
from tieout.run.store import StoredRun
from tieout.runtime.location import Location
from tieout.runtime.parquet import write_parquet_to
from tieout.tables.acceptances import is_same_difference
from tieout.tables.cells import as_sealed
from tieout.tables.discrepancies import SEALED_SCHEMA
from tieout.tables.reading import discrepancies_in, working_rows
from tieout.tables.waivers import among

_WORKERS = 3  # hashing holds the interpreter's lock, so more would only wait
_FILES_AHEAD = 18  # that may wait in TMPDIR for a slow store


def attach_rows(outputs: Outputs, stored: StoredRun, plan: Plan) -> Iterator[Pointer]:
    """Seal one file for each of the table's, with its rows in the same order."""
    seal = partial(_sealed, plan, accepted_rows(outputs, stored.files, stored.group_files))

    def write(file: Location) -> IO[bytes]:
        content = tempfile.TemporaryFile(prefix="tieout-")  # noqa: SIM115 - closed once it is attached
        write_parquet_to(content, SEALED_SCHEMA, map(seal, working_rows([file.open()])))
        content.seek(0)
        return content

    with ThreadPoolExecutor(_WORKERS) as pool:
        for first in range(0, len(stored.files), _FILES_AHEAD):
            for number, content in enumerate(pool.map(write, stored.files[first : first + _FILES_AHEAD]), first):
                with content:
                    yield outputs.evidence.attach(stored.run_id, f"discrepancies/part-{number:05}.parquet", content)


def _sealed(plan: Plan, accepted: Accepted, working: pa.Table) -> pa.Table:
    is_accepted = among(working["key"], accepted).combine_chunks()
    names = [
        next((bytes.fromhex(name) for name, old in accepted[str(row.key)] if is_same_difference(row, old)), None)
        for row in discrepancies_in([working.filter(is_accepted)])
    ]
    same_as = pc.replace_with_mask(pa.nulls(len(working), pa.binary()), is_accepted, pa.array(names, pa.binary()))
    return as_sealed(working, plan.clear_names).append_column("same_as", same_as).select(SEALED_SCHEMA.names)


def notes_on_erasures(outputs: Outputs, plan: Plan) -> list[str]:
    """A key cannot be found once the control has another key, or another mask key, than when it was erased."""
    mask, columns = outputs.control.key_mask, {column.name: ComparedColumn.of_column(column) for column in plan.key}
    known = {key_form(columns), key_form(columns, mask and mask.name)}
    erased = defaultdict[tuple[str, str | None], set[str]](set)  # by reason, and by form unless that is today's
    for body in (entry.body for entry in outputs.evidence.entries.of(Erasure) if entry.body.keys):
        erased[body.reason, None if body.key_form in known else body.key_form].add(body.keys[0])
    lost = dict.fromkeys(why for (why, _), keys in erased.items() if len(keys) > len(erased.get((why, None), ())))
    if not lost:
        return []
    return [
        f"the key's columns or mask have changed since {counted(len(lost), 'request')} to erase, so those rows "
        "may be stored "
        f"again: repeat each erasure with its own --reason, such as {next(iter(lost))!r}"
    ]
