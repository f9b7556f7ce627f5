"""A table of the catalog. Only a Delta table can be pinned, at its newest version. Any other is watched."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from tieout.connectors.definitions import names_in
from tieout.connectors.snapshot import Table, relation_of
from tieout.connectors.viewed import ViewedSnapshot
from tieout.model.scope import Scope
from tieout.sql import statements
from tieout.sql.reading import Reading

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


class CatalogSnapshot(ViewedSnapshot):
    @property
    def origin(self) -> str:
        return relation_of(self.role, self.settings, self.view.dialect)

    def load(self) -> "DataFrame":
        from pyspark.errors import AnalysisException

        name = self.origin
        self.identity = f"table {name.lower()}"
        current = self.spark.session.sql(f"SELECT * FROM {name}")
        self.record(pinned=False)
        if self.named.is_table:
            with suppress(AnalysisException):  # only Delta tables have a history
                version = self.execute(f"DESCRIBE HISTORY {name} LIMIT 1")[0][0]
                current = self.spark.session.sql(f"SELECT * FROM {name} VERSION AS OF {int(version)}")
                self.record(pinned=True, version=version)
        return current

    @contextmanager
    def unchanged(self, reading: Reading, scope: Scope) -> Iterator[None]:
        if self.read_point.stood_still:
            yield
            return
        row = f"to_json(struct({', '.join(statements.row_columns(reading).values())}))"
        witness = reading.select(f"COUNT(*), SUM(CAST(xxhash64({row}) AS DECIMAL(38, 0)))", scope)
        with self.watched(witness, "is not a Delta table, which could be pinned"):
            yield

    def definitions_in(self, sql: str) -> dict[str, str]:
        from pyspark.errors import AnalysisException

        found, (tables, functions) = dict[str, str](), names_in(sql, "spark")
        for name in (".".join(part.sql("spark") for part in table) for table in tables):
            with suppress(AnalysisException):  # the name of a WITH clause
                rows = self.execute(f"DESCRIBE TABLE EXTENDED {name}")
                found.update((name, text) for label, text, *_ in rows if label == "View Text")
        for name in map(self.view.dialect.quote, functions):
            with suppress(AnalysisException):
                lines = (line for (line,) in self.execute(f"DESCRIBE FUNCTION EXTENDED {name}"))
                found.update((f"{name}()", line[5:]) for line in lines if line.startswith("Body:"))
        return found

    def tables(self) -> list[Table]:
        schemas = (name for name, *_ in self.execute("SHOW SCHEMAS"))
        rows = (row for name in schemas for row in self.execute(f"SHOW TABLES IN {self.view.dialect.quote(name)}"))
        return [Table(schema, name) for schema, name, temporary, *_ in rows if not temporary]
