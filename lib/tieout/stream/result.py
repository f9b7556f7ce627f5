"""What `tieout stream` prints when it stops."""

from tieout.evidence.records.drift import Episode, IntervalVerdict
from tieout.model.record import Record
from tieout.model.verdict import Status


class RaisedEpisode(Episode):
    run_id: str


class StreamResult(Record):
    """What `tieout stream` prints. It also has the levels of the last trigger, such as `lag_ms`."""

    control_id: str
    status: Status
    counts: dict[str, int]
    pending_keys: int
    drifted_keys: int
    episodes: tuple[RaisedEpisode, ...]
    healed: tuple[str, ...]
    summaries: tuple[IntervalVerdict, ...]
