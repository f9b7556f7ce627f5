"""Has an RFC 3161 authority stamp the chain's last entry. A stamp that cannot be had stays owed, as a page does."""

import logging
from base64 import b64encode

from tieout.control.control import Policy
from tieout.control.outputs import TimestampConfig
from tieout.errors import EvidenceError, RunError, TieoutError
from tieout.evidence import canonical
from tieout.evidence.records.assurance import Timestamp
from tieout.evidence.records.body import EntryKind
from tieout.evidence.writer import EvidenceWriter

log = logging.getLogger(__name__)


def stamp(policy: Policy, evidence: EvidenceWriter) -> None:
    """Add a stamp, unless the last one covers all but receipts for messages."""
    config, entries = policy.signing.timestamp, evidence.entries
    stamped = max((entry.body.entry for entry in entries.of(Timestamp)), default=0)
    since = (entries[place].kind for place in range(stamped + 1, len(entries) + 1))
    if config and set(since) - {EntryKind.TIMESTAMP, EntryKind.NOTICE}:
        evidence.append(_ask(config, len(entries), entries[len(entries)].content))


def stamp_if_possible(policy: Policy, evidence: EvidenceWriter) -> None:
    try:
        stamp(policy, evidence)
    except (TieoutError, OSError) as error:
        log.warning("%s; the next run or `tieout sync` tries again", error)


def try_authority(config: TimestampConfig) -> str:
    return f"it stamped a trial text at {_ask(config, 0, b'tieout check').time:%H:%M:%S} UTC, under the given root"


def _ask(config: TimestampConfig, place: int, content: bytes) -> Timestamp:
    """The authority gets only the digest of `content`."""
    import requests
    from rfc3161_client import HashAlgorithm, TimestampRequestBuilder

    from tieout.evidence.timestamps import Authority

    query = TimestampRequestBuilder(content, HashAlgorithm.SHA256).build().as_bytes()
    headers = {"Content-Type": "application/timestamp-query"}
    try:
        answer = requests.post(config.url, query, headers=headers, timeout=config.timeout.total_seconds())
        answer.raise_for_status()
        time = Authority(config.root).time_of(answer.content, canonical.sha256(content))
    except (requests.RequestException, EvidenceError) as error:
        raise RunError(f"signing.timestamp: {config.url} gave no usable time stamp: {error}") from None
    return Timestamp(entry=place, time=time, token=b64encode(answer.content).decode())
