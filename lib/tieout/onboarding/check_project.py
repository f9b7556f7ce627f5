"""`tieout check` on a project: each control's trials, its own chain, and the tables that no control reads."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from tieout.connectors.connector import Opening
from tieout.connectors.registry import open_side
from tieout.connectors.side import Side
from tieout.control.control import Control
from tieout.control.sides import TableOrQuery
from tieout.errors import TieoutError
from tieout.model.environment import Environment
from tieout.model.plan import ROLES
from tieout.model.verdict import EngineName
from tieout.onboarding.check import preflight_of
from tieout.onboarding.readiness import Readiness
from tieout.project.members import PROJECT, Project
from tieout.project.roster import RosterKeeper
from tieout.project.stopped import StoppedControl
from tieout.runtime.spark import LazySpark
from tieout.sql.user_sql import name_parts, table_name, written_name


@dataclass
class ProjectCheck:
    outcomes: list[Readiness | StoppedControl] = field(default_factory=list)
    stopped: list[StoppedControl] = field(default_factory=list)
    new_tables: list[tuple[str, str]] = field(default_factory=list)  # each with its connection

    def stop(self, name: str, error: Exception) -> None:
        self.stopped.append(StoppedControl(name, error))
        self.outcomes.append(self.stopped[-1])


def check_project(project: Project, environment: Environment, engine: EngineName) -> ProjectCheck:
    checked = ProjectCheck()
    spark = project.spark(kafka=any(member.settings.get("stream") for member in project.selected))
    with spark.borrowed():
        for member in project.selected:
            try:
                preflight = preflight_of(member.control(), environment, engine, spark)
            except Exception as error:
                checked.stop(member.name, error)
                continue
            checked.outcomes.append(preflight.readiness)
            checked.stopped += [StoppedControl(member.name, preflight.problem)] if preflight.problem else []
        try:
            RosterKeeper(project, clock=environment.clock).evidence.preflight()
            checked.new_tables += [] if project.select else _new_tables(project, spark)
        except Exception as error:
            checked.stop(PROJECT, error)
    return checked


def _new_tables(project: Project, spark: LazySpark) -> Iterator[tuple[str, str]]:
    """Yield the tables with no control, in each schema that some control reads or that `left_out` names."""
    assert project.file
    sides: dict[str, Side] = {}
    named: dict[str, list[str]] = defaultdict(list, {name: list(own) for name, own in project.file.left_out.items()})
    for member in project.members:
        with suppress(TieoutError):  # its own trials have said why
            control: Control = member.control()
            for role, connection in ((role, member.connections.get(role)) for role in ROLES):
                if connection and isinstance(settings := control.side(role), TableOrQuery) and settings.table:
                    named[connection].append(settings.table)
                    sides.setdefault(connection, open_side(settings, Opening(role, spark)))
    for connection, side in sides.items():
        dialect, setting = side.connection.dialect, f"left_out.{connection}"
        known = {tuple(name_parts(table_name(text, dialect, setting))[-2:]) for text in named[connection]}
        try:
            tables = side.snapshot.tables()
        finally:
            side.snapshot.release()
        covered = {table for table in tables if table in known or (table.name,) in known}
        schemas = {table.schema for table in covered} | {parts[0] for parts in known if len(parts) == 2}
        new = (table for table in tables if table.schema in schemas and table not in covered)
        yield from ((connection, written_name(table, dialect)) for table in new)
