"""A table of the catalog. Only a Delta table can be pinned, at its newest version."""

from contextlib import suppress
from typing import TYPE_CHECKING

from tieout.connectors.snapshot import Table, relation_of
from tieout.connectors.viewed import ViewedSnapshot

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


class CatalogSnapshot(ViewedSnapshot):
    def load(self) -> "DataFrame":
        from pyspark.errors import AnalysisException

        name = relation_of(self.role, self.settings, self.view.dialect)
        self.identity = f"table {name.lower()}"
        current = self.spark.session.sql(f"SELECT * FROM {name}")
        self.record(pinned=False)
        if self.named.is_table:
            with suppress(AnalysisException):  # only Delta tables have a history
                version = self.execute(f"DESCRIBE HISTORY {name} LIMIT 1")[0][0]
                current = self.spark.session.sql(f"SELECT * FROM {name} VERSION AS OF {int(version)}")
                self.record(pinned=True, version=version)
        return current

    def tables(self) -> list[Table]:
        schemas = (name for name, *_ in self.execute("SHOW SCHEMAS"))
        rows = (row for name in schemas for row in self.execute(f"SHOW TABLES IN {self.view.dialect.quote(name)}"))
        return [Table(schema, name) for schema, name, temporary, *_ in rows if not temporary]
