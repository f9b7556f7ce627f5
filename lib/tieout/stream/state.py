"""What a stream remembers from one trigger to the next, beside Spark's own offsets.

Each trigger writes a folder of its own, and its signed `state.json` last. Spark commits a trigger's offsets only
after that, so a restart either finds the trigger finished, or does it again from the folder before.
"""

import json
import uuid
from dataclasses import dataclass, field
from typing import ClassVar

from pydantic import TypeAdapter

from tieout.errors import EvidenceError, RunError
from tieout.evidence import canonical
from tieout.evidence.records.signed import Signed
from tieout.evidence.writer import EvidenceWriter
from tieout.model.formats import STREAM_FORMAT
from tieout.runtime.location import Location
from tieout.stream.interval import Interval
from tieout.tables.work_area import rows_in

FRESH = "start again with --fresh, which keeps the evidence and sweeps every key"


@dataclass
class State:
    """Times are milliseconds since 1970."""

    epoch: str = field(default_factory=lambda: uuid.uuid4().hex[:8])  # batch numbers start again with each
    batch: int = -1
    plan: str = ""  # a digest of the columns, for which the tables hold
    tables: dict[str, tuple[str, int]] = field(default_factory=dict)  # each one's folder and rows
    checked_at: int | None = None
    heard_at: int | None = None
    swept_at: int | None = None
    first_swept_at: int | None = None  # for these columns
    first_swept_batch: int = 0
    swept_problems: dict[str, str] = field(default_factory=dict)  # they stand until the next sweep
    behind_since: int | None = None
    spells: dict[str, int] = field(default_factory=dict)  # each lasting problem, and the batch in which it began
    interval: Interval | None = None


_STATE = TypeAdapter(State)


class _SavedState(Signed):
    record_type: ClassVar[str] = "stream_state"
    current_format: ClassVar[int] = STREAM_FORMAT

    control_id: str
    state: str


class StateStore:
    """The stream's checkpoint: Spark's offsets, and the state beside them."""

    def __init__(self, checkpoint: Location, evidence: EvidenceWriter) -> None:
        self.checkpoint, self._evidence = checkpoint, evidence
        self.offsets = checkpoint / "offsets"
        self._states = checkpoint / "state"

    def new_folder(self, batch: int) -> str:
        """Names a folder for a trigger, apart from what a killed attempt at the same trigger may have left."""
        return f"{batch:010}/{uuid.uuid4().hex[:8]}"

    def locate(self, folder: str) -> Location:
        return self._states / folder

    def load(self) -> State:
        for folder, _ in reversed(self._states.entries()):
            try:
                with (folder / "state.json").open() as file:
                    content = file.read(canonical.MAX_DOCUMENT_BYTES + 1)
                json.loads(content)
            except (FileNotFoundError, ValueError):  # a trigger that was killed before it had finished
                continue
            return self._opened(content)
        return State()

    def _opened(self, content: bytes) -> State:
        try:
            saved = self._evidence.keyring.open(content, _SavedState)
        except EvidenceError as error:
            raise RunError(f"the checkpoint {self.checkpoint.uri} cannot be trusted ({error}): {FRESH}") from None
        if saved.control_id != self._evidence.control_id:
            raise RunError(f"{self.checkpoint.uri} is {saved.control_id}'s: give another `stream.checkpoint`")
        state = _STATE.validate_json(saved.state)
        if any(rows_in(self.locate(folder)) != rows for folder, rows in state.tables.values()):
            raise RunError(f"the checkpoint {self.checkpoint.uri} has lost rows: {FRESH}")
        return state

    def save(self, state: State) -> None:
        text = _STATE.dump_json(state).decode()
        content = self._evidence.signer.sign(_SavedState, control_id=self._evidence.control_id, state=text).content
        with (self._states / f"{state.batch:010}" / "state.json").create() as file:
            file.write(content)
        for folder, _ in self._states.entries():
            if folder.name < f"{state.batch - 1:010}":
                folder.remove()

    def clear(self) -> None:
        self.offsets.remove()
        self._states.remove()
