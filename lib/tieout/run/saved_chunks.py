"""The finished chunks of a long run, saved so that they survive a kill."""

import uuid
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import ClassVar, TypeVar

from pydantic import JsonValue, TypeAdapter

from tieout.diff.buckets import KeyQuantiles
from tieout.diff.comparison import Comparison
from tieout.errors import EvidenceError, NewerFormatError
from tieout.evidence import canonical
from tieout.evidence.records.entry import Entries
from tieout.evidence.records.signed import Signed
from tieout.evidence.writer import EvidenceWriter
from tieout.model.formats import CODE_VERSION, SAVED_CHUNK_FORMAT
from tieout.model.period import label_of
from tieout.model.scope import KeyRange
from tieout.model.verdict import Status
from tieout.run.request import Request
from tieout.runtime.location import Location
from tieout.tables.work_area import FinishedChunk, rows_in

RESUMABLE_FOR = timedelta(hours=24)
_T = TypeVar("_T")


@dataclass(frozen=True)
class Schedule:
    """How a run is cut. A resumed run must cut it the same way."""

    name: str
    survey: KeyQuantiles
    spans: tuple[KeyRange, ...]
    started_at: str
    chain_length: int


class _Saved(Signed):
    record_type: ClassVar[str] = "checkpoint"
    current_format: ClassVar[int] = SAVED_CHUNK_FORMAT

    key: str
    name: str
    state: str  # JSON as text, since canonical JSON has no 64-bit integers


class SavedChunks:
    """Each file is signed, because a forged chunk would be a forged pass. A damaged one is done again."""

    def __init__(self, evidence: EvidenceWriter, folder: Location, key: str) -> None:
        self._evidence, self._folder, self.key = evidence, folder, key

    def start(self, schedule: Schedule) -> None:
        """Discards what earlier attempts saved. A schedule of one chunk is not worth saving."""
        self._folder.remove()
        if len(schedule.spans) > 1:
            self._save("schedule", schedule)

    def resumable_schedule(self, entries: Entries, cutoff: datetime | None, moment: datetime) -> Schedule | None:
        schedule = self.load("schedule", Schedule)
        if schedule is None:
            return None
        started_at = datetime.fromisoformat(schedule.started_at)
        was_provisional = cutoff and started_at < cutoff <= moment  # and this attempt is not
        # A run that was sealed and then killed before it cleared up must not lend its chunks to the next.
        concluded = any(
            run.resume_key == self.key and run.status is not Status.ERROR and run.sequence > schedule.chain_length
            for run in entries.runs
        )
        return None if moment - started_at > RESUMABLE_FOR or was_provisional or concluded else schedule

    def save_chunk(self, schedule: Schedule, number: int, chunk: FinishedChunk) -> None:
        self._save(f"{schedule.name}-chunk-{number}", chunk)

    def chunk(self, schedule: Schedule, number: int) -> FinishedChunk | None:
        """The chunk, if it was saved and all of its discrepancies are still there."""
        chunk = self.load(f"{schedule.name}-chunk-{number}", FinishedChunk)
        if chunk is None or not chunk.staged.parts:
            return chunk
        return chunk if rows_in(Location(chunk.staged.parts[0].folder)) == chunk.staged.tallies["kept"] else None

    def load(self, name: str, kind: type[_T]) -> _T | None:
        try:
            with (self._folder / f"{name}.json").open() as file:
                saved = self._evidence.keyring.open(file.read(canonical.MAX_DOCUMENT_BYTES + 1), _Saved)
        except (FileNotFoundError, EvidenceError, NewerFormatError):
            return None
        fits = (saved.format, saved.key, saved.name) == (SAVED_CHUNK_FORMAT, self.key, name)
        return TypeAdapter(kind).validate_json(saved.state) if fits else None

    def _save(self, name: str, value: object) -> None:
        state = TypeAdapter(type(value)).dump_json(value).decode()
        content = self._evidence.signer.sign(_Saved, key=self.key, name=name, state=state).content
        with (self._folder / f"{name}.json").create() as file:
            file.write(content)


def resume_key(comparison: Comparison, request: Request) -> str:
    """A digest that is equal for two attempts only if their chunks mean the same."""
    snapshots = [side.snapshot for side in comparison.pair.sides]
    # A file or a table that was replaced is other data, where a table that was written to has only moved on.
    data = [digest for snapshot in snapshots for digest in snapshot.read_point.digests]
    # Nothing tells one DataFrame from another.
    data += [uuid.uuid4().hex for snapshot in snapshots if snapshot.stands_in]
    data += filter(None, [request.rerun_of])  # a re-run is asked for because the rows have changed
    # Not their SQL, which is the engine's own for a side that is a file.
    columns: list[JsonValue] = [
        [column.name, column.kind, *(f"{each.stored_as} {each.type.name}" for each in column.operands)]
        for column in comparison.pair.plan.columns
    ]
    settings = comparison.control.without_secrets()
    return canonical.digest({"run": [CODE_VERSION, settings, label_of(comparison.period), [*columns], [*data]]})
