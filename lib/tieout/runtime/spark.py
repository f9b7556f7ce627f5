"""The Spark session, started only when a run needs it and left as it was found."""

import filecmp
import importlib.util
import logging
import os
import re
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from tieout.errors import ControlError
from tieout.runtime.class_archive import archive_options
from tieout.runtime.jars import JarSet, SparkInstall
from tieout.runtime.location import Location
from tieout.runtime.memory import memory_limit
from tieout.runtime.programs import java_home

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger(__name__)

# The verdict depends on these, so they hold for a run whatever the session had.
_REQUIRED = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.ansi.enabled": "true",
    "spark.sql.ansi.doubleQuotedIdentifiers": "false",
    "spark.sql.parser.escapedStringLiterals": "false",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
}
# These only save time, and a platform may refuse them.
_PREFERRED = {
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.sql.maxConcurrentOutputFileWriters": "4",  # or the Delta write sorts by its constant partition
    "spark.sql.codegen.hugeMethodLimit": "8000",  # the JVM interprets any longer method, ten times slower
    "parquet.enable.dictionary": "false",
    "parquet.column.statistics.enabled": "false",
    "parquet.size.statistics.enabled": "false",
    "spark.sql.codegen.maxFields": "200",
    "spark.databricks.delta.snapshotPartitions": "2",
    # Outside UTC, Delta reads its whole log again after each commit, to check timestamp partitions. Ours are text.
    "spark.databricks.delta.allFilesInCrc.verificationMode.forceOnNonUTC.enabled": "false",
}
STARTUP = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    # A speculative task is a second query on a production database.
    "spark.speculation": "false",
    # A plan can list thousands of keys, and a stream makes plans for ever.
    "spark.sql.ui.retainedExecutions": "50",
    **{f"spark.ui.retained{name}": "200" for name in ("Jobs", "Stages")},
}
_LOCAL = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.artifact.isolation.enabled": "false",  # the only session needs no class loader of its own
    "spark.sql.ui.explainMode": "simple",  # each plan is printed, even with no UI to show it
    "spark.sql.codegen.cache.maxEntries": "1000",  # or each trigger, chunk or day compiles the same code again
    "spark.sql.shuffle.partitions": "4",
    "spark.shuffle.checksum.enabled": "false",
    "spark.shuffle.compress": "false",  # no network carries it
    "spark.shuffle.file.buffer": "128k",
}
_NO_SPARK = "this command needs Spark: pip install 'tieout[local]', or run it with spark-submit.sh"
_REFUSED_SETTING = re.compile("CONFIG_NOT_AVAILABLE|CANNOT_MODIFY_CONFIG")
_S3_LOGIN = "aws.credentials.provider"
_KEYS_IN_SETTINGS = ",".join(
    f"org.apache.hadoop.fs.s3a.{kind}AWSCredentialsProvider" for kind in ("Temporary", "Simple")
)
_SDK_1_SEARCH = "com.amazonaws.auth.DefaultAWSCredentialsProviderChain"
_SET_BY_DELTA = "spark.databricks.delta.lastCommitVersionInSession"
_OPTIMISING_PAYS_FROM_ROWS = 4_000_000  # below this, the JVM's second compiler takes more CPU than it saves
# Above it, that compiler takes only the hottest code and inlines less, which saves two thirds of its time.
_THRIFTY_COMPILER = (
    *("Tier4InvocationThreshold=40000", "Tier4MinInvocationThreshold=5000", "Tier4CompileThreshold=100000"),
    *("Tier4BackEdgeThreshold=200000", "MaxInlineLevel=7", "FreqInlineSize=150", "InlineSmallCode=1000"),
    "LoopOptsCount=8",
)
_BATCH_ROWS = 4096
_PARTITION_BYTES = 24 * 2**20  # of a side's rows. Their hash table fits a task with 1 GB of heap
_HEAP_PER_BYTE = 32  # of a partition that a task joins in local mode
_HEAP_PER_BROADCAST_BYTE = 128  # of Parquet, which can unpack to twenty times its size
_MOST_BROADCAST = 32 * 2**20  # so that it stays under the 1 GB that a driver may collect
_HUGE_PAGES = Path("/sys/kernel/mm/transparent_hugepage/enabled")
JAVA_OPTIONS = "--add-opens=java.base/java.nio=ALL-UNNAMED -Duser.timezone=UTC"


def find_spark() -> SparkInstall:
    if home := os.environ.get("SPARK_HOME"):
        return SparkInstall(Path(home))
    spec = importlib.util.find_spec("pyspark")
    if found := SparkInstall(Path(spec.origin).parent) if spec and spec.origin else spark_on_path():
        return found
    raise ControlError(_NO_SPARK)


def spark_on_path() -> SparkInstall | None:
    """The Spark whose spark-submit is on the PATH. EMR's is a wrapper, which lies outside its Spark."""
    on_path = shutil.which("spark-submit")
    homes = [Path(on_path).resolve().parents[1], Path("/usr/lib/spark")] if on_path else []
    return next((SparkInstall(home) for home in homes if (home / "jars").is_dir()), None)


def active_session() -> "SparkSession | None":
    """The caller's own, if it has one. It does not import PySpark to find out."""
    pyspark = sys.modules.get("pyspark.sql")
    return pyspark.SparkSession.getActiveSession() if pyspark else None


def is_launched() -> bool:
    """Whether spark-submit or a platform has chosen the master and the jars."""
    return any(name in os.environ for name in ("PYSPARK_GATEWAY_PORT", "SPARK_REMOTE", "DATABRICKS_RUNTIME_VERSION"))


class LazySpark:
    """A Spark session that starts at its first use, and that has tieout's settings while it is borrowed.

    A `shared` one serves several threads, and must be borrowed for as long as any of them uses it.
    """

    def __init__(
        self, jars: Sequence[JarSet] = (), session: "SparkSession | None" = None, *, shared: bool = False
    ) -> None:
        self._jars, self._shared = jars, shared
        self._borrowers = 0
        self._turn, self._thread = threading.RLock(), threading.local()
        self._session = session or (active_session() if shared else None)  # which another thread would not find
        self._settings: dict[str, str] = dict(_REQUIRED)
        self._expected_rows: int | None = None
        self._before: dict[str, str | None] | None = None
        self.is_provided = session is not None or is_launched()
        self.batch_rows = _BATCH_ROWS

    @property
    def started(self) -> bool:
        return self._before is not None

    @property
    def partition_bytes(self) -> int:
        """How much of a side one task should join. In local mode that follows from the heap and the cores."""
        if self.is_provided:
            return _PARTITION_BYTES
        return min(2 * _PARTITION_BYTES, memory_limit() // (_HEAP_PER_BYTE * (os.cpu_count() or 1)))

    @property
    def session(self) -> "SparkSession":
        with self._turn:
            session = self._prepared()
        if self._shared and not hasattr(self._thread, "active"):
            _make_active(session)
            self._thread.active = True
        return session

    def _prepared(self) -> "SparkSession":
        if self._session is None:
            self._session = _session(self._jars, self._expected_rows)
        if self._before is None:
            self._before = {}
            with suppress(Exception):
                self._before[_SET_BY_DELTA] = self._session.conf.get(_SET_BY_DELTA, None)
            self._require(self._settings)
            for name, value in _PREFERRED.items():
                with suppress(Exception):
                    self._set({name: value})
        return self._session

    def _require(self, settings: Mapping[str, str]) -> None:
        try:
            self._set(settings)
        except Exception as error:
            self._restore()
            if not _REFUSED_SETTING.search(str(error)):
                raise
            raise ControlError(
                "this Spark refuses a setting on which the verdict depends, as Databricks' serverless compute does: "
                f"use a job cluster, or give `--engine embedded`. It said: {str(error).splitlines()[0]}"
            ) from None

    def start(self, expected_rows: int | None = None) -> "SparkSession":
        """Returns `session`. A local JVM that is still to start is tuned to the number of rows."""
        self._expected_rows = expected_rows
        return self.session

    def on_executors(self, file: str) -> str:
        """A path to a small file that holds on every node. One that Spark has shipped is in each working folder."""
        name = Path(file).name
        lists = (self.session.conf.get(setting, None) or "" for setting in ("spark.files", "spark.yarn.dist.files"))
        shipped = name in {re.split("[/#]", entry)[-1] for entries in lists for entry in entries.split(",")}
        return name if shipped and Path(name).exists() and filecmp.cmp(name, file, shallow=False) else file

    def reach(self, place: Location) -> None:
        """Gives the session, now or when it starts, the settings that it needs to use that place."""
        self.want(place.spark_settings())

    def batch(self, rows: int) -> None:
        """Has readers and writers hold no more than so many rows at once. Theirs are sized for narrow ones."""
        rows = min(rows, _BATCH_ROWS)
        with self._turn:
            # Another control's wide rows may still be on their way.
            if rows < self.batch_rows or (rows > self.batch_rows and not self._shared):
                self.batch_rows = rows
                checks = {f"parquet.page.size.row.check.{end}": str(min(rows, 100)) for end in ("min", "max")}
                self.want({"spark.sql.parquet.columnarReaderBatchSize": str(rows), **checks})

    def want(self, settings: Mapping[str, str]) -> None:
        """Gives the session these settings, now or when it starts."""
        with self._turn:
            self._settings |= settings
            if self.started:
                self._set(settings)

    def _set(self, settings: Mapping[str, str]) -> None:
        assert self._session is not None
        assert self._before is not None
        for name, value in settings.items():
            before = self._session.conf.get(name, None)
            if name.endswith(_S3_LOGIN):
                value = before or self._s3_login(name, value)
            if before != value:
                self._session.conf.set(name, value)
                self._before.setdefault(name, before)

    def _s3_login(self, name: str, search: str) -> str:
        """Where S3A looks for its login. One that Spark was given stands; Spark 3.5 has version 1 of the SDK."""
        assert self._session is not None
        given = (self._session.conf.get(f"spark.hadoop.{each}", None) for each in (name, f"fs.s3a.{_S3_LOGIN}"))
        search = _SDK_1_SEARCH if self._session.version.startswith("3.") else search
        return next(filter(None, given), f"{_KEYS_IN_SETTINGS},{search}")

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Puts the session's settings back when the outermost of these blocks ends."""
        with self._turn:
            self._borrowers += 1
        try:
            yield
        finally:
            with self._turn:
                self._borrowers -= 1
                if not self._borrowers:
                    self._restore()

    def _restore(self) -> None:
        before, self._before = self._before or {}, None
        with suppress(Exception):  # a JVM that has died has no settings, and its error must surface
            for name, value in before.items():
                assert self._session is not None
                if value is None:
                    self._session.conf.unset(name)
                else:
                    self._session.conf.set(name, value)


def _make_active(session: "SparkSession") -> None:
    """Make the session this thread's active one. In a thread with no active session, Spark would build some expressions
    with its defaults: without ANSI casts, and in the JVM's time zone. A Spark Connect session has no JVM here, and no
    such need."""
    if (java := vars(session).get("_jsparkSession")) is not None:
        vars(session)["_jvm"].org.apache.spark.sql.SparkSession.setActiveSession(java)


def _session(jars: Sequence[JarSet], rows: int | None) -> "SparkSession":
    if importlib.util.find_spec("pyspark") is None:
        raise ControlError(_NO_SPARK)
    from pyspark.sql import SparkSession

    if active := SparkSession.getActiveSession():
        return active
    builder = SparkSession.builder.appName("tieout")
    if is_launched():
        return builder.getOrCreate()
    log.info("starting Spark in local mode")
    return builder.config(map=dict(local_settings(jars, rows))).getOrCreate()


def local_settings(jars: Sequence[JarSet], rows: int | None = None, *, archive: bool = True) -> dict[str, str]:
    """The settings of local mode. It also sets the environment from which the JVM is about to start.

    With `archive`, the class path starts with Delta's and Spark's own jars, which the archive is made of.
    """
    os.environ["JAVA_HOME"] = str(java_home())
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    logging_file = Path(__file__).with_name("log4j2.properties").as_uri()
    java = f"{JAVA_OPTIONS} -XX:+UseParallelGC -Dlog4j2.configurationFile={logging_file}"
    java += f' "-Djava.io.tmpdir={tempfile.gettempdir()}"'
    if rows is not None and rows < _OPTIMISING_PAYS_FROM_ROWS:
        java += " -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m"
    else:
        directives = Path(__file__).with_name("compiler-directives.json")
        java += f' -XX:+UnlockDiagnosticVMOptions -XX:-DisplayVMOutput "-XX:CompilerDirectivesFile={directives}"'
        java += " -XX:+IgnoreUnrecognizedVMOptions" + "".join(f" -XX:{option}" for option in _THRIFTY_COMPILER)
        if _HUGE_PAGES.exists() and "[madvise]" in _HUGE_PAGES.read_text():
            java += " -XX:+UseTransparentHugePages"
    spark = find_spark()
    class_path = spark.jars(jars)
    if archive and SparkInstall.delta_jars in jars:
        archived = [*spark.jars([SparkInstall.delta_jars]), *spark.own_jars()]
        class_path = list(dict.fromkeys([*archived, *class_path]))
        java += f" {archive_options(java_home(), archived)}"
    return STARTUP | _LOCAL | {
        "spark.master": "local[*, 3]",
        "spark.driver.memory": f"{memory_limit() >> 20}m",
        "spark.sql.autoBroadcastJoinThreshold": str(min(memory_limit() // _HEAP_PER_BROADCAST_BYTE, _MOST_BROADCAST)),
        # On the class path, and not in spark.jars, which would copy them at each start.
        "spark.driver.extraClassPath": os.pathsep.join(map(str, class_path)),
        "spark.driver.extraJavaOptions": java,
        "spark.sql.warehouse.dir": str(Path(tempfile.gettempdir(), "tieout-warehouse")),
    }  # fmt: skip
