"""Sides that Spark reads itself: Delta, Parquet, catalog tables and a caller's DataFrames."""

import hashlib
import uuid
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import reduce
from typing import TYPE_CHECKING, Any

from tieout.connectors.side import Row, Side, described, relation_of
from tieout.connectors.spark.dialect import Spark
from tieout.control.sides import CatalogConfig, DeltaConfig, ParquetConfig, SideOptions
from tieout.errors import ControlError, RunError
from tieout.model.period import now, stamp
from tieout.model.plan import ColumnType, Family, Role
from tieout.runtime.location import Location
from tieout.runtime.spark import Engine

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_FAMILIES = {
    "byte": Family.INTEGER, "short": Family.INTEGER, "integer": Family.INTEGER, "long": Family.INTEGER,
    "decimal": Family.DECIMAL, "float": Family.FLOAT, "double": Family.FLOAT,
    "string": Family.TEXT, "char": Family.TEXT, "varchar": Family.TEXT, "boolean": Family.BOOLEAN,
    "date": Family.DATE, "timestamp": Family.INSTANT, "timestamp_ntz": Family.TIMESTAMP, "binary": Family.BINARY,
    "array": Family.ARRAY, "map": Family.JSON, "struct": Family.JSON, "variant": Family.JSON,
}  # fmt: skip
_DIGITS = {"byte": 3, "short": 5, "integer": 10, "long": 19, "float": 6, "double": 15}


def _column_type(field: Any) -> ColumnType:
    kind = field.dataType.typeName()
    family = _FAMILIES.get(kind, Family.OTHER)
    name = field.metadata.get("__CHAR_VARCHAR_TYPE_STRING") or field.dataType.simpleString()
    if family is Family.DECIMAL:
        scale = field.dataType.scale
        return ColumnType(family, name, field.dataType.precision - scale, scale, scale == 0, field.nullable)
    if family is Family.TEXT and name.endswith(")"):
        return ColumnType(family, name, int(name.partition("(")[2][:-1]), nullable=field.nullable)
    scale = {Family.INTEGER: 0, Family.TIMESTAMP: 6, Family.INSTANT: 6}.get(family)
    return ColumnType(family, name, _DIGITS.get(kind), scale, family is Family.INTEGER, field.nullable)


class FrameSide(Side):
    """Its rows are compared in one read, whose count and money must tie to an earlier one."""

    dialect = Spark()

    def __init__(self, role: Role, options: SideOptions, engine: Engine, system: str) -> None:
        super().__init__(role, options, engine, system)
        self._view: str | None = None

    @abstractmethod
    def _frame(self) -> "DataFrame":
        """Also sets the read point."""

    def prepare(self, cutoff: datetime | None) -> None:
        self.engine.start()

    def pin(self) -> None:
        with self._errors():
            self._register(self._frame())
        self.read_point["taken_at"] = stamp(now())

    def _register(self, frame: "DataFrame") -> None:
        self._view = self.relation = f"tieout_{self.role}_{uuid.uuid4().hex[:12]}"
        frame.createTempView(self._view)

    def release(self) -> None:
        view, self._view = self._view, None
        if view:
            with suppress(Exception):
                self.engine.spark.catalog.dropTempView(view)

    def describe(self, sql: str) -> dict[str, ColumnType]:
        with self._errors():
            fields = self.engine.spark.sql(sql).schema.fields
        return described(self.role, [(field.name, _column_type(field)) for field in fields])

    def _execute(self, sql: str) -> list[Row]:
        return [tuple(row) for row in self.engine.spark.sql(sql).collect()]

    def _load(self, selects: Sequence[str]) -> "DataFrame":
        return reduce(lambda left, right: left.union(right), map(self.engine.spark.sql, selects))

    @contextmanager
    def _errors(self) -> Iterator[None]:
        spark = self.engine.spark  # raises a clear error if there is no PySpark to import from
        from pyspark.errors import AnalysisException

        try:
            yield
        except AnalysisException as error:
            message = str(error).splitlines()[0]
            if "NANOS" in message:
                message += f" Spark {spark.version} cannot read nanoseconds: write the file with microseconds."
            # A file that is not there yet may be there on the next try.
            absent = "PATH_NOT_FOUND" in message or "DELTA_PATH_DOES_NOT_EXIST" in message
            raise (RunError if absent else ControlError)(f"the {self.role} says: {message}") from None


class GivenSide(FrameSide):
    def __init__(self, role: Role, options: SideOptions, engine: Engine, frame: "DataFrame") -> None:
        super().__init__(role, options, engine, f"DataFrame ({role})")
        self._given = frame

    def _frame(self) -> "DataFrame":
        self.read_point = {"pinned": False}
        return self._given


class DeltaSide(FrameSide):
    def __init__(self, role: Role, config: DeltaConfig, engine: Engine) -> None:
        super().__init__(role, config, engine, f"delta:{config.path}")
        self._location, self._version = Location(config.path), config.version

    def _frame(self) -> "DataFrame":
        self.engine.require(self._location.spark_settings())
        spark, path = self.engine.spark, self._location.for_spark
        if not (self._location / "_delta_log").entries():
            raise RunError(f"{self.role}.path: there is no Delta table at {self._location.uri}")
        version = self._version
        if version is None:
            version = self._execute(f"DESCRIBE HISTORY delta.{self.dialect.quote(path)} LIMIT 1")[0][0]
        self.identity = f"Delta table {self._location.path} at version {version}"
        self.read_point = {"version": version}
        return spark.read.format("delta").option("versionAsOf", version).load(path)


class ParquetSide(FrameSide):
    def __init__(self, role: Role, config: ParquetConfig, engine: Engine) -> None:
        super().__init__(role, config, engine, f"parquet:{config.path}")
        self._location = Location(config.path)
        self.identity = f"file {self._location.path}"

    def _listing(self) -> dict[str, Any]:
        files = [
            (info.path, info.size, info.mtime_ns) for _, info in self._location.entries(recursive=True) if info.is_file
        ]
        return {"files": len(files), "listing_sha256": hashlib.sha256(repr(files).encode()).hexdigest()}

    def _frame(self) -> "DataFrame":
        if (self._location / "_delta_log").entries():
            raise ControlError(
                f"{self.role}.path is a Delta table, whose old files would be read too: use `type: delta`"
            )
        self.engine.require(self._location.spark_settings())
        self.read_point = self._listing()
        # Without mergeSchema, a column that only some files have would be dropped in silence.
        reader = self.engine.spark.read.options(
            mergeSchema="true", datetimeRebaseMode="CORRECTED", int96RebaseMode="CORRECTED"
        )
        return reader.parquet(self._location.for_spark)

    def confirm(self) -> None:
        if self._listing()["listing_sha256"] != self.read_point["listing_sha256"]:
            raise RunError(f"the {self.role}'s files changed while they were read: run again")


class CatalogSide(FrameSide):
    def __init__(self, role: Role, config: CatalogConfig, engine: Engine) -> None:
        super().__init__(role, config, engine, f"table:{config.table or '(query)'}")
        self._name = relation_of(config.table, config.query, self.dialect, role)
        self._is_table = config.table is not None
        self.identity = f"table {self._name.lower()}"

    def _frame(self) -> "DataFrame":
        spark = self.engine.spark
        current = spark.sql(f"SELECT * FROM {self._name}")
        self.read_point = {"pinned": False}
        if self._is_table:
            from pyspark.errors import AnalysisException

            with suppress(AnalysisException):  # only Delta tables have a history
                version = self._execute(f"DESCRIBE HISTORY {self._name} LIMIT 1")[0][0]
                current = spark.sql(f"SELECT * FROM {self._name} VERSION AS OF {int(version)}")
                self.read_point = {"pinned": True, "version": version}
        return current
