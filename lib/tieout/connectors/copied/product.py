"""The little that tieout must know of a database's SQL to copy its rows. The defaults are standard SQL."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tieout.model.plan import Family
from tieout.sql.dialect import Syntax


@dataclass
class Product(Syntax):
    """The SQL of one kind of database. In a template, {0} stands for a column or a value."""

    sqlglot_name: str = ""
    text: str = "CAST({0} AS VARCHAR(100))"  # prints a number, a time or a UUID with all its digits
    # In its place for a family or a type's own name. A text, a float and bytes are otherwise sent as they are.
    texts: Mapping[Family | str, str] = field(default_factory=dict)
    boolean: str = "CASE WHEN {0} THEN 't' WHEN NOT {0} THEN 'f' END"
    double: str = "CAST({0} AS DOUBLE PRECISION)"
    date: str = "DATE '{0}'"
    timestamp: str = "TIMESTAMP '{0}'"
    instant: str = "TIMESTAMP WITH TIME ZONE '{0}+00:00'"
    uuid: str = "CAST('{0}' AS UUID)"
    string_prefix: str = ""
    decimal: str = "CAST({0} AS DECIMAL(38, {1}))"  # with {1} decimals
    first_rows: str = "{0} FETCH FIRST {1} ROWS ONLY"
    one_row: str = "(SELECT COUNT(*) AS n FROM {0} WHERE 1 = 0) tieout_one"  # {0} is the side's relation
    type_names: Mapping[str, str] = field(default_factory=dict)  # each name that means something else here
    is_loosely_typed: bool = False  # a column's type binds nothing: a time is text, and a decimal is a float
    session: str | None = None  # what each session runs first
    warnings: str | None = None  # lists what the last statement has warned of, where a failed cast only warns
    may_be_a_replica: bool = False
    replica_probes: tuple[str, ...] = ()  # the first that runs gives a row if the server is one
    ascii_literals: bool = False  # a column's character set may lack any other letter, which is then an error
    tables: str = (
        "SELECT table_schema, table_name FROM information_schema.tables "
        "WHERE UPPER(table_schema) NOT IN ('INFORMATION_SCHEMA', 'PG_CATALOG')"
    )
    views: str = "SELECT view_definition FROM information_schema.views WHERE UPPER(table_name) = UPPER({0})"
    is_tested: bool = False  # against a real server. If not, each run first reads known values from it

    def name_part(self, written: str) -> str:
        return written  # so the database itself decides on its case

    def string(self, value: str) -> str:
        return self.string_prefix * (not value.isascii()) + super().string(value)

    def moment(self, text: str, family: Family) -> str:
        """Write a literal from canonical text. An instant's is in UTC."""
        return {Family.DATE: self.date, Family.TIMESTAMP: self.timestamp, Family.INSTANT: self.instant}[family].format(
            text
        )


POSTGRES_SESSION = "SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO, YMD'; SET LOCAL extra_float_digits = 3"
POSTGRES_TEXTS: Mapping[Family | str, str] = {
    Family.JSON: "CAST({0} AS TEXT)",
    "money": "CAST(CAST({0} AS NUMERIC) AS TEXT)",
}
