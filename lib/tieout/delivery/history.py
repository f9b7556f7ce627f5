"""Joins a control's evidence to the pure rules of `history`."""

from tieout.control.control import Policy
from tieout.evidence.reader import EvidenceReader
from tieout.history.history import History
from tieout.tables.sealed import SealedContents


def history_of(policy: Policy, evidence: EvidenceReader) -> History:
    return History(policy.calendar, evidence.entries, SealedContents(evidence))
