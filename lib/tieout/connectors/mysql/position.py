"""How far a MySQL server has got. A replica that lacks rows would agree with a target that lacks them too."""

import time
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from tieout.connectors.mysql.session import DENIED, MySqlError, Session
from tieout.evidence.records.read_point import Position
from tieout.model.period import stamp

Judged = tuple[Position, str | None]  # with why the server must not be read, if it must not
_LOOK_EVERY_SECONDS = 0.2
_ROUNDING = timedelta(seconds=2)  # a lag is a difference of whole seconds


def clock_of(session: Session) -> datetime:
    moment: datetime = session.ask("SELECT UTC_TIMESTAMP(6)")[0][0]
    return moment.replace(tzinfo=UTC)


def position_of(session: Session, cutoff: datetime | None, patience: timedelta) -> Judged:
    """Wait until a replica has all that was committed by `cutoff`, or by now if that is earlier or there is none."""
    started = clock_of(session)
    needed = min(cutoff or started, started)
    gtids = "gtid_current_pos" if session.is_mariadb else "gtid_executed"
    while True:
        ((applied, is_read_only),) = session.ask(
            f"SELECT NULLIF(@@GLOBAL.{gtids}, ''), @@read_only OR @@innodb_read_only"
        )
        at = clock_of(session)
        try:
            channels = session.ask_by_name("SHOW ALL REPLICAS STATUS" if session.is_mariadb else "SHOW REPLICA STATUS")
        except MySqlError as error:
            if error.code not in DENIED:
                raise
            grant = "SLAVE MONITOR" if session.is_mariadb else "REPLICATION CLIENT"
            return _position(applied, None, needed, f"it may be a replica. To find out, grant the user {grant}"), None
        if not channels and is_read_only:
            return _position(applied, None, needed, "it is read-only, and does not say what it is a copy of"), None
        if not channels:
            return _position(applied, at, needed, "it is a primary"), None
        judged = [judge_channel(_in_new_words(each), applied, at, needed) for each in channels]
        worst = min(judged, key=lambda each: (each[1] is None, each[0].known))
        if worst[1] is None or "behind" not in worst[1] or at - started > patience:
            return worst
        time.sleep(_LOOK_EVERY_SECONDS)


def judge_channel(status: Mapping[str, Any], applied: str | None, at: datetime, needed: datetime) -> Judged:
    """A lag is the age of the change that the replica is applying. A lag of 0 says only that it has none in hand."""
    lag = status["Seconds_Behind_Source"]
    if lag is None or status["Replica_IO_Running"] != "Yes" or status["Replica_SQL_Running"] != "Yes":
        position = _position(applied, None, needed, "it does not replicate")
        return position, "is a replica that has stopped, or is cut off from its primary: make it replicate again"
    received = status["Source_Log_File"], status["Read_Source_Log_Pos"]
    if received == (status["Relay_Source_Log_File"], status["Exec_Source_Log_Pos"]):
        basis = "it is a replica that is connected, and has applied all that it has received"
        return _position(applied, None, needed, basis), None
    complete_to = at - timedelta(seconds=lag) - _ROUNDING if lag else None
    position = _position(applied, complete_to, needed, f"it is a replica with a lag of {lag} s")
    refusal = (
        f"is a replica that is {lag} s behind, and the run needs its primary's commits up to {stamp(needed)}. "
        "Run again when it has caught up, or raise `catch_up_timeout`"
    )
    return position, None if position.known else refusal


def _position(applied: str | None, complete_to: datetime | None, needed: datetime, basis: str) -> Position:
    return Position(
        lsn=applied, complete_to=complete_to, known=bool(complete_to and complete_to >= needed), basis=basis
    )


def _in_new_words(status: Mapping[str, Any]) -> dict[str, Any]:
    return {name.replace("Master", "Source").replace("Slave", "Replica"): value for name, value in status.items()}
