"""How statements reach a database whose rows are copied."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa

from tieout.connectors.connection import DriverError, Row
from tieout.connectors.copied.product import Product
from tieout.connectors.failure import cause_of
from tieout.connectors.snapshot import Table
from tieout.errors import RunError, TieoutError
from tieout.runtime.location import Location
from tieout.runtime.parquet import write_parquet

BATCH_ROWS = 8192


class Driver(ABC):
    product: Product
    address: str  # without its login
    exempt: Sequence[str] = ()  # the tables whose policies the control vouches for
    readers = 1  # how many statements `copy` may be given
    sees_warnings = True  # of the statements that `copy` runs

    @abstractmethod
    def open(self) -> None:
        """Log in."""

    @abstractmethod
    def close(self) -> None:
        """Safe to call twice, and after a failed `open`."""

    @abstractmethod
    def columns(self, select: str, table: Sequence[str] = ()) -> list[tuple[str, str]]:
        """Return each column's name and declared type. `table` has the parts of its name, if `select` is all of one."""

    @abstractmethod
    def query(self, sql: str) -> list[Row]:
        """Run a statement whose result is small, and is all text."""

    def rows(self, select: str) -> Iterator[Sequence[Row]]:
        """Give a result of any size, in pieces."""
        yield self.query(select)

    def batches(self, select: str, schema: pa.Schema) -> Iterator[pa.Table]:
        for rows in self.rows(select):
            yield pa.table(
                [pa.array(cells) for cells in zip(*rows, strict=True)] or schema.empty_table().columns, schema.names
            )

    def copy(self, selects: Sequence[str], schema: pa.Schema, folder: Location) -> None:
        """Leave the statements' rows in the folder, in one Parquet file at least."""
        tables = (_as_sent(table, schema) for select in selects for table in self.batches(select, schema))
        write_parquet(folder / "part-0.parquet", schema, tables)

    def pin(self, table: str | None) -> dict[str, object]:
        """Fix the moment at which every later statement reads. Return the facts of the read point: `time_travel` says
        whether it worked. `table` is None for a query."""
        return {"time_travel": False}

    def at_the_moment(self, relation: str) -> str:
        return relation

    def definition(self, table: Sequence[str]) -> str | None:
        """Return a view's SQL; None for a table."""
        rows = self.query(self.product.views.format(self.product.string(table[-1])))
        return "\n;".join(sorted(str(text) for (text,) in rows)) or None

    def hiding(self, table: Sequence[str]) -> str | None:
        """Name the policy, if the table has one, that may hide rows or mask values and say nothing."""
        return None

    def tables(self) -> list[Table]:
        return sorted(Table(*row) for row in self.query(self.product.tables))

    def bytes_billed(self, select: str) -> int | None:
        """Ask what the statement would scan, where the database charges for that."""
        return None


@contextmanager
def driver_errors(place: str, *, reading: bool = False, kind: type[TieoutError] = RunError) -> Iterator[None]:
    """Turn any driver's error into tieout's. While rows are being read, its text may quote a cell."""
    try:
        yield
    except TieoutError:
        raise
    except Exception as error:
        said = cause_of(error)
        raise kind(f"{place}: {said}") from DriverError(said, may_quote_a_row=reading)


def require_no_warning(level: str, message: str) -> None:
    """MySQL makes 12 of '12,50', and only warns."""
    if level != "Note":
        raise ValueError(message)


def _as_sent(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """A cast from another kind of value would print it, and so might round it."""
    for column, wanted in zip(table.columns, schema.types, strict=True):
        if not pa.types.is_null(column.type) and str(column.type).removeprefix("large_") != str(wanted):
            raise RunError(f"the driver sent {column.type} where {wanted} was asked for: convert that column in SQL")
    return table.rename_columns(schema.names)
