"""How far a PostgreSQL server has got. A standby that lacks rows would agree with a target that lacks them too.

The time of a standby's last commit is not enough: it stands still when the primary is quiet, just as when the
standby is stuck. So a standby is also read once it has replayed a recent word from the server that it streams from.
That proves less than a commit does, since that server may be a standby that is cut off itself.
"""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import psycopg2

from tieout.connectors.postgres.connection import message_of
from tieout.connectors.postgres.holder import SnapshotHolder
from tieout.evidence.records.read_point import Position
from tieout.model.period import stamp

log = logging.getLogger(__name__)
_LOOK_EVERY_SECONDS = 0.2
_STILL = timedelta(seconds=1)  # a standby with a backlog receives something within this
_LONGEST_PING = timedelta(minutes=2)

_SERVER = "SELECT clock_timestamp(), pg_is_in_recovery(), to_regproc('aurora_replica_status') IS NOT NULL"
# A receiver that has heard nothing yet gives its own start as both the sending and the receipt.
_STANDBY = """
SELECT clock_timestamp(), pg_is_wal_replay_paused(), r.pid, r.sender_host || ':' || r.sender_port,
       COALESCE(GREATEST(pg_last_wal_receive_lsn(), r.latest_end_lsn) - '0/0', 0)::bigint,
       (pg_last_wal_replay_lsn() - '0/0')::bigint, pg_last_xact_replay_timestamp(),
       NULLIF(r.last_msg_send_time, r.last_msg_receipt_time), current_setting('wal_receiver_timeout')::interval
FROM (SELECT) always LEFT JOIN pg_stat_wal_receiver r ON true"""
# Aurora refuses the functions above. A cluster without a writer is a copy, and its lag is only within itself.
_AURORA = """
WITH instances AS (SELECT * FROM aurora_replica_status())
SELECT clock_timestamp(), COALESCE(current_read_lsn, durable_lsn)::text, replica_lag_in_msec::float8,
       EXISTS (SELECT FROM instances i WHERE i.session_id = 'MASTER_SESSION_ID' AND i.server_id <> own.server_id)
FROM instances own WHERE server_id = aurora_db_instance_identifier()"""


Judged = tuple[Position, str | None]  # with why the server must not be read, if it must not


@dataclass(frozen=True)
class Sighting:
    """One look at a standby."""

    at: datetime
    paused: bool
    receiver: int | None  # the process that is connected to the primary
    upstream: str | None  # None unless the role may see what that process has heard
    received: int
    replayed: int
    last_commit: datetime | None
    heard_at: datetime | None
    timeout: timedelta  # the receiver asks a silent primary for a word, and ends if it has none by then


def position_of(holder: SnapshotHolder, cutoff: datetime | None, patience: timedelta) -> Judged:
    """Waits until a standby has all that was committed by `cutoff`, or by now if that is earlier or there is none."""
    started, standby, aurora = holder.ask(_SERVER)[0]
    needed = min(cutoff or started, started)
    if not standby:
        return Position(lsn=_written(holder, aurora), complete_to=started, known=True, basis="it is a primary"), None
    seen: list[Sighting] = []
    try:
        while True:
            if aurora:
                judged = _of_aurora_reader(holder, needed, started + patience)
            else:
                seen.append(Sighting(*holder.ask(_STANDBY)[0]))
                judged = judge_standby(seen, needed, patience)
            if judged:
                return judged
            if len(seen) == round(2 / _LOOK_EVERY_SECONDS):
                log.info("waiting for the standby to show that it has everything up to %s", stamp(needed))
            time.sleep(_LOOK_EVERY_SECONDS)
    except psycopg2.Error as error:
        if not (error.pgcode or "").startswith(("42", "0A")):  # a missing privilege, function or feature
            raise
        return _unknown(None, None, f"it is a standby that would not say: {message_of(error)}")


def _written(holder: SnapshotHolder, aurora: bool) -> str | None:
    try:
        rows = holder.ask(_AURORA if aurora else "SELECT NULL, pg_current_wal_lsn()::text")
    except psycopg2.Error:  # a primary is complete, whatever it says of its log
        return None
    return rows[0][1] if rows else None


def _of_aurora_reader(holder: SnapshotHolder, needed: datetime, deadline: datetime) -> Judged | None:
    rows = holder.ask(_AURORA)
    at, lsn, lag, has_writer = rows[0] if rows else (deadline, None, None, False)
    if lag is None or lag < 0 or not has_writer:
        return _unknown(lsn, None, "aurora_replica_status() gives it no lag behind a writer")
    position = Position(
        lsn=lsn, complete_to=at - timedelta(milliseconds=lag), known=True, basis=f"Aurora gives it a lag of {lag:g} ms"
    )
    if position.complete_to and position.complete_to >= needed:
        return position, None
    return _behind(position, needed) if at > deadline else None


def judge_standby(seen: Sequence[Sighting], needed: datetime, patience: timedelta) -> Judged | None:
    """Judges a standby by the looks taken so far. Returns None if it needs another."""
    first, last = seen[0], seen[-1]
    lsn = f"{last.replayed >> 32:X}/{last.replayed & 0xFFFFFFFF:X}"
    position = Position(lsn=lsn, complete_to=last.last_commit, known=True, basis="the last commit that it replayed")
    if last.paused:
        return position, "is a standby whose replay is paused: call pg_wal_replay_resume() on it"
    if last.receiver is None:
        return position, "is a standby that is cut off from its primary: make it stream again"
    if position.complete_to and position.complete_to >= needed:
        return position, None
    words = [each.heard_at for each in seen if each.heard_at and each.received <= last.replayed]
    if words and max(words) >= needed:
        had = f"it has all that {last.upstream} had at {stamp(max(words))}"
        basis = f"{had}, which is all there is unless that server is a standby too"
        return _unknown(lsn, last.last_commit, basis)
    pings = timedelta() < last.timeout <= _LONGEST_PING
    silence = last.timeout if pings else timedelta()
    since = next(each.at for each in seen if (each.receiver, each.received) == (last.receiver, last.received))
    idle = last.replayed >= last.received and last.at - since >= _STILL
    if idle and not (last.upstream and pings) and last.at - silence >= needed:
        lack = "give the role pg_read_all_stats" if pings else "set wal_receiver_timeout to at most 2 minutes"
        basis = f"it is connected and has replayed all that it received. To learn how recent that is, {lack}"
        return _unknown(lsn, last.last_commit, basis)
    # Once it has replayed what it had at first, only the word of a quiet primary is wanting.
    longest = max(patience, _STILL) + (silence if last.replayed >= first.received else timedelta())
    return _behind(position, needed) if last.at - first.at > longest else None


def _unknown(lsn: str | None, complete_to: datetime | None, basis: str) -> Judged:
    return Position(lsn=lsn, complete_to=complete_to, known=False, basis=basis), None


def _behind(position: Position, needed: datetime) -> Judged:
    has = f"only up to {stamp(position.complete_to)}" if position.complete_to else "up to no known time"
    refusal = (
        f"is a standby that is behind: it has the commits {has}, and the run needs them up to {stamp(needed)}. "
        "Run again when it has caught up, or raise `catch_up_timeout`"
    )
    return position, refusal
