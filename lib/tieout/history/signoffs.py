"""The drills that were held and the thresholds that were decided, each with who signed it and when."""

from tieout.evidence.records.entry import Entries
from tieout.evidence.records.follow_up import Drill, ThresholdDecision
from tieout.model.record import Record, Stamp


class _Signature(Record):
    signed_by: str
    timestamp: Stamp


class SignedDrill(Drill, _Signature):
    pass


class SignedDecision(ThresholdDecision, _Signature):
    pass


def drills(entries: Entries) -> tuple[SignedDrill, ...]:
    return tuple(SignedDrill.of(e.body, signed_by=e.signed_by, timestamp=e.timestamp) for e in entries.of(Drill))


def threshold_decisions(entries: Entries) -> tuple[SignedDecision, ...]:
    decided = entries.of(ThresholdDecision)
    return tuple(SignedDecision.of(e.body, signed_by=e.signed_by, timestamp=e.timestamp) for e in decided)
