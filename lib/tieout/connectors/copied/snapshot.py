"""A database whose rows are copied. It is pinned where its driver can do that, and otherwise read twice."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import datetime
from functools import reduce
from typing import TYPE_CHECKING

from tieout.connectors.connection import Row
from tieout.connectors.connector import Opening
from tieout.connectors.copied.copies import Copies, CopyRequest
from tieout.connectors.copied.driver import Driver, driver_errors
from tieout.connectors.copied.fields import Field, field_of
from tieout.connectors.copied.known_values import known_values
from tieout.connectors.definitions import names_in
from tieout.connectors.handover import Handover
from tieout.connectors.snapshot import SideSql, Snapshot, Stream, Table
from tieout.connectors.viewed import view_for
from tieout.control.sides import EventLog, TableOrQuery
from tieout.errors import ControlError, RunError
from tieout.evidence.records.coverage import System
from tieout.evidence.records.read_point import Position
from tieout.model.period import now
from tieout.model.plan import ColumnType, Family, Operand
from tieout.runtime.spark import LazySpark
from tieout.sql.user_sql import name_parts

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


class CopiedSnapshot(Snapshot):
    """`named` is in the database's SQL. The statements that it is given are the engine's, and name copies."""

    def __init__(self, settings: TableOrQuery, opening: Opening, driver: Driver, login: str | None) -> None:
        if isinstance(settings.arrived_at, EventLog):
            raise ControlError(f"{opening.role}.arrived_at: name a column. To use an event log, join it in `query`")
        super().__init__(opening.role, SideSql.of(opening.role, settings, driver.product))
        self.settings, self.driver, self.view = settings, driver, view_for(opening)
        self.users_syntax, self._login = driver.product, login
        self._handover, self._place = Handover(opening), f"the {self.role} ({driver.address})"
        self.copies = Copies(self.role, driver, self.view, self._handover, self.keep, opening.sizes.rows_per_reader)
        self.stored: list[tuple[str, str]] = []  # once it is pinned: each column's name and declared type

    def prepare(self, cutoff: datetime | None) -> None:
        self.view.start()

    def pin(self) -> None:
        named = self.named
        with driver_errors(self._place):
            self.driver.open()
        table = name_parts(str(self.settings.table)) if named.is_table else ()
        self.stored = self.declared(f"SELECT * FROM {named.relation}", table)
        with driver_errors(self._place):
            facts = self.driver.pin(named.relation if named.is_table else None)
        self.identity = f"database {self.driver.address}"
        self.system = System(identity=self.driver.address + (f" as {self._login}" if self._login else ""))
        self.record(**{"taken_at": now(), **facts})
        if self.role == "source" and self.driver.product.may_be_a_replica:
            self._require_primary()

    def _require_primary(self) -> None:
        """A replica that lacks rows would agree with a target that lacks them too."""
        for probe in self.driver.product.replica_probes:
            try:
                with driver_errors(self._place):
                    is_replica = bool(self.driver.query(probe))
            except RunError:  # another version's spelling, or a lack of rights
                continue
            if is_replica:
                raise RunError(
                    f"{self._place} is a replica, and `type: sql` cannot tell how far it has got: read the primary, "
                    f"or give `type: {self.driver.product.sqlglot_name}`"
                )
            return
        basis = "tieout cannot tell whether it is a replica, so read the primary"
        self.record(position=Position(lsn=None, complete_to=None, known=False, basis=basis))

    def declared(self, select: str, table: Sequence[str] = ()) -> list[tuple[str, str]]:
        with driver_errors(f"the {self.role} says", kind=ControlError):
            return self.driver.columns(select, table)

    def at_the_moment(self, table: str) -> str:
        return self.driver.at_the_moment(table)

    def confirm(self) -> None:
        if not self.read_point.time_travel:
            self.copies.read_again()

    def definitions_in(self, sql: str) -> dict[str, str]:
        found = {}
        for table in self._tables_in(sql):
            with suppress(RunError), driver_errors(self._place):  # the name of a WITH clause, or no such catalog
                found[".".join(table)] = self.driver.definition(table)
        return {name: text for name, text in found.items() if text}

    def require_unhidden(self, expressions: Sequence[str]) -> None:
        exempt = {tuple(name_parts(name.lower())) for name in self.driver.exempt}
        tables = self._tables_in(
            f"SELECT {', '.join(['1', *expressions])} FROM {self.origin} WHERE {self.named.where or '1 = 1'}"
        )
        if len(tables) > 1 and self.named.is_table and self.driver.at_the_moment("t") != "t":
            self.record(time_travel=False)  # only the side's own table is read as of the pin, so it is read twice
        for table in tables:  # which grows
            for text in self.definitions_in(
                f"SELECT 1 FROM {'.'.join(map(self.driver.product.quote, table))}"
            ).values():
                tables += [each for each in self._tables_in(text) if each not in tables]
            with driver_errors(self._place):
                policy = None if tuple(map(str.lower, table)) in exempt else self.driver.hiding(table)
            if policy:
                raise RunError(
                    f"the {self.role}'s {'.'.join(table)} has {policy}, so a pass would prove nothing. Have it show "
                    f"this login everything, and then name the table in `{self.role}.exempt_from_policies`"
                )

    def _tables_in(self, sql: str) -> list[tuple[str, ...]]:
        return sorted(
            {tuple(part.name for part in parts) for parts in names_in(sql, self.driver.product.sqlglot_name)[0]}
        )

    def require_known_values(self, families: Collection[Family]) -> int:
        """Copy known values of those families as a run copies rows. Return how many they were."""
        product, dialect = self.driver.product, self.view.dialect
        known = {
            field_of(f"tieout_k{at}", f"known {family}", sql, family, product): text
            for at, (family, sql, text) in enumerate(known_values(product))
            if family in families
        }
        if not known:
            return 0
        wanted = CopyRequest(tuple(known), product.one_row.format(self.named.relation), limit=1)
        texts = ", ".join(dialect.own_text(Operand(each.alias, each.type)) for each in known)
        (found,) = self.execute(f"SELECT {texts} FROM {self.copies.name(wanted)}")
        for (each, expected), text in zip(known.items(), found, strict=True):
            if text != expected:
                raise RunError(
                    f"the {self.role} gave {text!r} for the {each.label} {expected!r}, so tieout cannot read that type "
                    f"from it exactly: cast such columns to text, in `{self.role}_sql`"
                )
        return len(known)

    def field(self, alias: str, label: str, sql: str, declared: str) -> Field:
        return field_of(alias, label, sql, declared, self.driver.product, self.settings.timezone)

    def release(self) -> None:
        self.view.release()
        self.copies.forget()
        self._handover.clear()
        with suppress(Exception):
            self.driver.close()

    def describe(self, sql: str) -> list[tuple[str, ColumnType]]:
        """The engine's statements hold none of the user's SQL, so there is nothing to try."""
        return []

    def execute(self, sql: str) -> list[Row]:
        return self.view.execute(self.copies.resolved(sql))

    def frame(self, spark: LazySpark, selects: Sequence[str]) -> "DataFrame":
        return reduce(lambda left, right: left.union(right), map(spark.session.sql, map(self.copies.resolved, selects)))

    def streams(self, selects: Sequence[str]) -> list[Stream]:
        return self.view.streams(list(map(self.copies.resolved, selects)))

    def tables(self) -> list[Table]:
        with driver_errors(self._place):
            self.driver.open()
            return self.driver.tables()

    def warnings(self) -> list[str]:
        if self.read_point.time_travel:
            return []
        return [f"the {self.role} has no snapshots, so its rows are read twice to be sure that they did not change"]
