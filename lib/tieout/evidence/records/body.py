"""The kinds of entry that a chain holds."""

from typing import ClassVar

from tieout.model.record import OpenEnum, Record


class EntryKind(OpenEnum):
    START = "start"
    RUN = "run"
    LOOK_BACK = "look_back"
    SWEEP = "sweep"
    APPROVAL = "approval"
    INCIDENT = "incident"
    FOLLOW_UP = "follow_up"
    ACCEPTANCE = "acceptance"
    THRESHOLD_DECISION = "threshold_decision"
    CHANGE_CLAIM = "change_claim"
    CHANGE_APPROVAL = "change_approval"
    DRILL = "drill"
    STREAM_SUMMARY = "stream_summary"
    NOTICE = "notice"
    TIMESTAMP = "timestamp"
    ERASURE = "erasure"
    ROSTER = "roster"
    ENROLMENT = "enrolment"
    HAND_MATCH = "hand_match"
    HAND_MATCH_APPROVAL = "hand_match_approval"
    HAND_MATCH_UNDOING = "hand_match_undoing"
    MONTH_CLOSE = "month_close"
    MONTH_REVIEW = "month_review"


class Body(Record):
    """What an entry says. An entry of an unknown kind has a body of just this class."""

    entry_kind: ClassVar[EntryKind]
