"""Reads a database by JDBC: rows in Spark's executors, and small results in the driver's JVM."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import reduce
from typing import Any

import pyarrow as pa

from tieout.connectors.connection import Row
from tieout.connectors.copied.driver import Driver, require_no_warning
from tieout.connectors.copied.fields import FAMILIES
from tieout.connectors.copied.product import Product
from tieout.errors import ControlError
from tieout.runtime.location import Location
from tieout.runtime.spark import LazySpark

_SPARK_TYPES = {pa.string(): "STRING", pa.float64(): "DOUBLE", pa.binary(): "BINARY"}
_DECIMALS, _TIMES, _TEXTS = (2, 3), (92, 93, 2014), (12, -1, -9, -16)  # of java.sql.Types


class JdbcDriver(Driver):
    sees_warnings = False

    def __init__(
        self,
        product: Product,
        address: str,
        spark: LazySpark,
        url: str,
        properties: Mapping[str, str],
        readers: int,
        timeout: timedelta,
    ) -> None:
        self.product, self.address, self.readers = product, address, readers
        self._spark, self._url, self._properties = spark, url, properties
        self._seconds = math.ceil(timeout.total_seconds())
        self._connection: Any = None
        self.driver_class = ""

    def open(self) -> None:
        """Connect, with the JDBC driver that Spark would find among the job's jars."""
        if self._connection:
            return
        if (jvm := vars(self._spark.session).get("_jvm")) is None:
            raise ControlError("Spark Connect cannot describe a JDBC table: give `url` in place of `jdbc_url`")
        java = jvm.java
        loader = java.lang.Thread.currentThread().getContextClassLoader()
        found = java.util.ServiceLoader.load(java.lang.Class.forName("java.sql.Driver"), loader).iterator()
        while found.hasNext():
            if (driver := found.next()).acceptsURL(self._url):
                properties = java.util.Properties()
                for name, value in self._properties.items():
                    properties.setProperty(name, value)
                self.driver_class, self._connection = driver.getClass().getName(), driver.connect(self._url, properties)
                return
        raise ControlError(
            f"no JDBC driver on Spark's class path takes {self.address}: give its Maven coordinates as `jars`"
        )

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def columns(self, select: str, table: Sequence[str] = ()) -> list[tuple[str, str]]:
        with self._result(f"SELECT * FROM ({select}) tieout_rows WHERE 1 = 0") as result:
            about = result.getMetaData()
            return [(about.getColumnLabel(at), _declared(about, at)) for at in range(1, about.getColumnCount() + 1)]

    def query(self, sql: str) -> list[Row]:
        with self._result(sql) as result:
            places, rows = range(1, result.getMetaData().getColumnCount() + 1), []
            while result.next():
                rows.append(tuple(result.getString(at) for at in places))
            return rows

    def copy(self, selects: Sequence[str], schema: pa.Schema, folder: Location) -> None:
        """Each statement is one partition."""
        options = {
            **self._properties,
            "url": _as_spark_knows_it(self._url),
            "driver": self.driver_class,
            "fetchsize": str(self._spark.batch_rows),
            "queryTimeout": str(self._seconds),
            "customSchema": ", ".join(f"v{at} {_SPARK_TYPES[own]}" for at, own in enumerate(schema.types)),
            **({"sessionInitStatement": self.product.session} if self.product.session else {}),
        }
        reader = self._spark.session.read.format("jdbc").options(**options)
        parts = [reader.option("dbtable", f"({select}) tieout_part").load() for select in selects]
        reduce(lambda left, right: left.union(right), parts).toDF(*schema.names).write.parquet(folder.for_spark)

    @contextmanager
    def _result(self, sql: str) -> Iterator[Any]:
        """Each statement has a transaction of its own, so nothing is held between two."""
        self._connection.setAutoCommit(False)
        statement = self._connection.createStatement()
        try:
            statement.setQueryTimeout(self._seconds)
            if self.product.session:
                statement.execute(self.product.session)
            yield statement.executeQuery(sql)
            if self.product.warnings:
                listed = statement.executeQuery(self.product.warnings)
                while listed.next():
                    require_no_warning(listed.getString(1), listed.getString(3))
        finally:
            statement.close()
            self._connection.rollback()


def _as_spark_knows_it(url: str) -> str:
    """Spark chooses its quotes by the URL. For MariaDB it would write "v0", which is a text there, and no column."""
    if not url.startswith("jdbc:mariadb:"):
        return url
    return f"jdbc:mysql:{url.removeprefix('jdbc:mariadb:')}{'&' if '?' in url else '?'}permitMysqlScheme=true"


def _declared(about: Any, at: int) -> str:
    name, code = str(about.getColumnTypeName(at)), about.getColumnType(at)
    if "(" in name:
        return name
    if code in _DECIMALS:
        return f"{name}({about.getPrecision(at)}, {about.getScale(at)})"
    if code in _TIMES and about.getScale(at) > 0:
        return f"{name}({about.getScale(at)})"
    return "enum" if code in _TEXTS and name.lower() not in FAMILIES else name  # or any other text of its own type
