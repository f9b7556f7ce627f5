"""The databases that `type: sql` knows by their URLs. Any other is asked in standard SQL."""

from dataclasses import replace

from tieout.connectors.copied.product import POSTGRES_SESSION, POSTGRES_TEXTS, Product
from tieout.connectors.urls import product_name
from tieout.model.plan import Family
from tieout.runtime.jars import POSTGRESQL_JDBC

_LIMIT = "{0} LIMIT {1}"
# SQLite prints a float with 15 digits, so one that needs more is given 17.
_SQLITE_TEXT = (
    "CASE WHEN typeof({0}) = 'real' AND CAST(CAST({0} AS TEXT) AS REAL) <> {0} THEN printf('%!.17g', {0}) "
    "ELSE CAST({0} AS TEXT) END"
)
_SQLITE = Product(
    "sqlite",
    text=_SQLITE_TEXT,
    texts=dict.fromkeys((Family.TEXT, Family.FLOAT, Family.BOOLEAN, Family.JSON), _SQLITE_TEXT),
    date="'{0}'",
    timestamp="'{0}'",
    instant="'{0}Z'",
    decimal="CAST({0} AS REAL)",
    first_rows=_LIMIT,
    type_names=dict.fromkeys(("char", "nchar", "character"), "text"),  # it pads nothing
    is_loosely_typed=True,
    session="PRAGMA query_only = 1",
    tables="SELECT 'main', name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite%'",
    views="SELECT sql FROM sqlite_master WHERE type = 'view' AND UPPER(name) = UPPER({0})",
    is_tested=True,
)
_POSTGRES = Product(
    "postgres",
    text="CAST({0} AS TEXT)",
    texts=POSTGRES_TEXTS,
    session=f"SET TRANSACTION READ ONLY; {POSTGRES_SESSION}; SET LOCAL row_security = off",
    replica_probes=("SELECT 'yes' WHERE pg_is_in_recovery()",),
    views="SELECT definition FROM pg_views WHERE UPPER(viewname) = UPPER({0})",
    is_tested=True,
)
_MYSQL = Product(
    "mysql",
    text="CAST({0} AS CHAR)",
    texts={Family.INSTANT: "CONCAT({0}, 'Z')", Family.JSON: "CAST({0} AS CHAR)"},
    boolean="CAST({0} AS CHAR)",
    double="({0} + 0E0)",
    instant="TIMESTAMP '{0}'",
    uuid="'{0}'",
    decimal="CAST({0} AS DECIMAL(65, {1}))",
    first_rows=_LIMIT,
    type_names={"timestamp": "timestamptz"},
    session="SET time_zone = '+00:00', sql_select_limit = 18446744073709551615 "
    "/*!50720 , transaction_read_only = 1 */ /*M! , tx_read_only = 1 */",
    warnings="SHOW WARNINGS",
    replica_probes=("SHOW ALL SLAVES STATUS", "SHOW REPLICA STATUS", "SHOW SLAVE STATUS"),
    ascii_literals=True,
    is_tested=True,
)
_SQL_SERVER = Product(
    "tsql",
    texts={
        **dict.fromkeys((Family.DATE, Family.TIMESTAMP, Family.INSTANT, Family.TIME), "CONVERT(VARCHAR(40), {0}, 121)"),
        **dict.fromkeys(("money", "smallmoney"), "CAST(CAST({0} AS DECIMAL(19, 4)) AS VARCHAR(30))"),
        Family.JSON: "CAST({0} AS NVARCHAR(MAX))",
    },
    boolean="CAST({0} AS VARCHAR(1))",
    double="CAST({0} AS FLOAT)",
    date="CAST('{0}' AS DATE)",
    timestamp="CAST('{0}' AS DATETIME2)",
    instant="CAST('{0} +00:00' AS DATETIMEOFFSET)",
    uuid="'{0}'",
    string_prefix="N",
    first_rows="SELECT TOP {1} * FROM ({0}) tieout_first",
    type_names={"bit": "boolean", "timestamp": "binary", "rowversion": "binary"},
    views="SELECT OBJECT_DEFINITION(object_id) FROM sys.views WHERE name = {0}",
)
_ORACLE = Product(
    "oracle",
    text="TO_CHAR({0}, 'TM9', 'NLS_NUMERIC_CHARACTERS = ''.,''')",
    texts={
        Family.DATE: "TO_CHAR({0}, 'FMYYYY-FMMM-DD')",
        Family.TIMESTAMP: "LTRIM(TO_CHAR(CAST({0} AS TIMESTAMP(9)), 'SYYYY-MM-DD HH24:MI:SS.FF9'))",
        Family.INSTANT: """LTRIM(TO_CHAR(SYS_EXTRACT_UTC({0}), 'SYYYY-MM-DD HH24:MI:SS.FF9"Z"'))""",
    },
    double="CAST({0} AS BINARY_DOUBLE)",
    instant="TIMESTAMP '{0} +00:00'",
    decimal="CAST({0} AS NUMBER)",
    type_names={"date": "timestamp", "float": "number"},
    session="ALTER SESSION SET TIME_ZONE = '+00:00' NLS_NUMERIC_CHARACTERS = '.,'",
    tables="SELECT owner, object_name FROM all_objects WHERE object_type IN ('TABLE', 'VIEW') "
    "AND oracle_maintained = 'N'",
    views="SELECT text_vc || text_length FROM all_views WHERE UPPER(view_name) = UPPER({0})",
)
_TRINO = Product(
    "trino",
    text="CAST({0} AS VARCHAR)",
    texts={
        Family.INSTANT: "REPLACE(CAST({0} AT TIME ZONE 'UTC' AS VARCHAR), ' UTC', 'Z')",
        Family.JSON: "JSON_FORMAT({0})",
    },
    instant="TIMESTAMP '{0} +00:00'",
)
_REDSHIFT = Product(
    "redshift", uuid="'{0}'", first_rows=_LIMIT, session="SET timezone = 'UTC'; SET extra_float_digits = 2"
)
_PRODUCTS = {
    **{"sqlite": _SQLITE, "postgresql": _POSTGRES, "mysql": _MYSQL, "mariadb": _MYSQL},
    **{"mssql": _SQL_SERVER, "sqlserver": _SQL_SERVER, "oracle": _ORACLE, "trino": _TRINO, "redshift": _REDSHIFT},
}

_NO_REPLICAS = ("sqlite", "duckdb", "h2", "trino", "redshift")

JDBC_JARS = {
    "sqlite": "org.xerial:sqlite-jdbc:3.54.1.0",
    "postgresql": POSTGRESQL_JDBC,
    "mariadb": "org.mariadb.jdbc:mariadb-java-client:3.5.11",
    "mysql": "com.mysql:mysql-connector-j:9.7.0",
    "sqlserver": "com.microsoft.sqlserver:mssql-jdbc:13.4.0.jre11",
    "oracle": "com.oracle.database.jdbc:ojdbc11:23.9.0.25.07",
    "trino": "io.trino:trino-jdbc:484",
}
JDBC_PROPERTIES = {"mariadb": "tinyInt1isBit=false", "mysql": "tinyInt1isBit=false&useCursorFetch=true"}


def product_of(url: str) -> Product:
    name = product_name(url)
    return replace(_PRODUCTS.get(name) or Product(), may_be_a_replica=name not in _NO_REPLICAS)
