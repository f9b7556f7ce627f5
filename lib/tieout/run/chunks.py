"""A long comparison, in chunks that survive a kill.

Chunks are ranges of the key, not of time. All rows of one key are then in one chunk and one snapshot,
so duplicates and rows that moved between days are found as in a single pass, and none is counted twice.
"""

import logging
import uuid
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from pydantic import TypeAdapter

from tieout.connectors.spark.snapshot import GivenSide
from tieout.diff import buckets as narrowing
from tieout.diff.buckets import Survey
from tieout.diff.comparison import Comparison
from tieout.diff.layout import Layout
from tieout.errors import EvidenceError
from tieout.evidence import canonical
from tieout.evidence.vault import Vault
from tieout.model.formats import CHECKPOINT_FORMAT, CODE_VERSION
from tieout.model.period import label_of, now, stamp
from tieout.model.progress import Progress
from tieout.model.scope import KeyRange
from tieout.runtime.location import Location
from tieout.tables.work_area import Chunk, WorkArea, rows_in

log = logging.getLogger(__name__)
RESUMABLE_FOR = timedelta(hours=24)
_SCANNING_CHUNKS = 3  # where each chunk scans all the rows, or the load would grow with their square
_IDENTITIES = ("sha256", "listing_sha256", "relations_sha256")


@dataclass(frozen=True)
class Schedule:
    """How a run is cut. A resumed run must cut it the same way."""

    name: str
    survey: Survey
    spans: tuple[KeyRange, ...]
    started_at: str
    chain_length: int


@dataclass(frozen=True)
class Chunked:
    chunks: list[Chunk]
    resumed: int = 0  # how many of them an earlier attempt finished
    resume_key: str | None = None


class Checkpoints:
    """Signed, because a forged checkpoint would be a forged pass. A damaged one is done again."""

    def __init__(self, vault: Vault, folder: Location, key: str) -> None:
        self._vault, self.folder, self._key = vault, folder, key

    def save(self, name: str, value: object) -> None:
        state = TypeAdapter(type(value)).dump_json(value).decode()
        document = {"type": "checkpoint", "format": CHECKPOINT_FORMAT, "key": self._key, "name": name, "state": state}
        content = self._vault.signer.sign(document)
        with (self.folder / f"{name}.json").create() as file:
            file.write(content)

    def load(self, name: str, kind: type) -> Any:
        try:
            with (self.folder / f"{name}.json").open() as file:
                document = self._vault.keyring.open(file.read(canonical.MAX_DOCUMENT_BYTES + 1), "checkpoint")
        except (FileNotFoundError, EvidenceError):
            return None
        fits = (document["format"], document["key"], document["name"]) == (CHECKPOINT_FORMAT, self._key, name)
        return TypeAdapter(kind).validate_json(document["state"]) if fits else None


def resume_key(comparison: Comparison) -> str:
    """Equal for two attempts only if their chunks mean the same."""
    layout = TypeAdapter(Layout).dump_python(comparison.layout, mode="json")
    # A file or a table that was replaced is other data, where a table that was written to has only moved on.
    files = [side.read_point.get(name) for side in comparison.pair.sides for name in _IDENTITIES]
    # Nothing tells one DataFrame from another.
    files += [uuid.uuid4().hex for side in comparison.pair.sides if isinstance(side, GivenSide)]
    meaning = [CODE_VERSION, comparison.control.without_secrets(), label_of(comparison.period), layout["plan"], files]
    return canonical.sha256(canonical.encode({"run": meaning}))


def compare_in_chunks(
    comparison: Comparison, vault: Vault, work: WorkArea, progress: Progress, *, fresh: bool
) -> Chunked:
    key = resume_key(comparison)
    checkpoints = Checkpoints(vault, work.checkpoints(key), key)
    schedule = None if fresh else _unfinished(checkpoints, vault, key, comparison.cutoff)
    if schedule is None:
        survey = comparison.survey(comparison.scope)
        spans = narrowing.split(KeyRange(survey.column), survey.bounds, _chunk_count(comparison, survey))
        schedule = Schedule(work.own.name, survey, tuple(spans), stamp(now()), len(vault.chain.entries))
        checkpoints.folder.remove()
        if len(spans) > 1:
            checkpoints.save("schedule", schedule)

    chunks: list[Chunk] = []
    resumed = done = 0
    several = len(schedule.spans) > 1
    progress.start(label_of(comparison.period), schedule.survey.rows)
    try:
        for number, span in enumerate(schedule.spans, 1):
            name = f"{schedule.name}-chunk-{number}"
            chunk = checkpoints.load(name, Chunk) if several else None
            if chunk and _is_whole(chunk):
                resumed += 1
                log.info("chunk %d of %d was finished by an earlier attempt", number, len(schedule.spans))
            else:
                chunk = _compare(comparison, schedule.survey, span, work.new_folder(), progress, done)
                if several:
                    checkpoints.save(name, chunk)
                    work.checkpointed += 1
                    log.info("chunk %d of %d is done", number, len(schedule.spans))
            chunks.append(chunk)
            done += chunk.totals[0].rows
            progress.reach(done)
    finally:
        progress.finish()
    return Chunked(chunks, resumed, key if several else None)


def _chunk_count(comparison: Comparison, survey: Survey) -> int:
    chosen, pair = comparison.control.chunk_rows, comparison.pair
    count = max(1, round(survey.rows / (chosen or narrowing.CHUNK_ROWS)))
    if chosen or all(side.is_in_order(pair.plan[survey.column]) for side in pair.sides):
        return count
    return min(count, _SCANNING_CHUNKS)


def _compare(
    comparison: Comparison, survey: Survey, span: KeyRange, folder: Location, progress: Progress, done: int
) -> Chunk:
    def advance(rows: int) -> None:
        nonlocal done
        done += rows
        progress.reach(done)

    sides = comparison.pair.sides
    scope = (*comparison.scope, span)
    with comparison.unchanged(scope):
        chunk = comparison.compare(scope, comparison.measure(scope), folder, survey, span, advance)
    return replace(
        chunk, read_points=comparison.read_points(), statements={side.role: side.take_statements() for side in sides}
    )


def _unfinished(checkpoints: Checkpoints, vault: Vault, key: str, cutoff: datetime | None) -> Schedule | None:
    schedule: Schedule | None = checkpoints.load("schedule", Schedule)
    if schedule is None or now() - datetime.fromisoformat(schedule.started_at) > RESUMABLE_FOR:
        return None
    if cutoff and datetime.fromisoformat(schedule.started_at) < cutoff <= now():
        return None  # its chunks were provisional, and this attempt is not
    # A run that was sealed and then killed before it cleared up must not lend its chunks to the next.
    concluded = any(
        run["resume_key"] == key and run["status"] != "error" and run["sequence"] > schedule.chain_length
        for run in vault.runs()
    )
    return None if concluded else schedule


def _is_whole(chunk: Chunk) -> bool:
    parts = chunk.staged.parts
    return not parts or rows_in(Location(parts[0].folder)) == chunk.staged.tallies["kept"]
