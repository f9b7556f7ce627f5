"""Which engine a command uses."""

import importlib.util
import logging
from collections.abc import Callable
from typing import TypeVar

from tieout.diff.engine import Engine
from tieout.engines.embedded.engine import EmbeddedEngine
from tieout.engines.spark.engine import SparkEngine
from tieout.errors import NeedsSparkError
from tieout.model.environment import Sizes
from tieout.model.verdict import EngineName
from tieout.runtime.duck import LazyDuck
from tieout.runtime.spark import LazySpark

log = logging.getLogger(__name__)
_T = TypeVar("_T")


class Engines:
    """`auto` is Spark where a launcher or the caller has provided it. Otherwise it is embedded, until a side turns
    out to need Spark: that may depend on its columns' types, and shows before any row is read."""

    def __init__(
        self, asked: EngineName, spark: LazySpark, sizes: Sizes | None = None, duck: LazyDuck | None = None
    ) -> None:
        self._asked, self._in_spark = asked, SparkEngine(spark, sizes)
        in_spark = asked is EngineName.SPARK or (asked is EngineName.AUTO and spark.is_provided)
        self.current: Engine = self._in_spark if in_spark else EmbeddedEngine(duck or LazyDuck())

    def needs_spark_for(self, error: BaseException) -> bool:
        """Whether `run` would start over on Spark after this error."""
        may_change = self._asked is EngineName.AUTO and self.current.name is EngineName.EMBEDDED
        return may_change and isinstance(error, NeedsSparkError) and importlib.util.find_spec("pyspark") is not None

    def run(self, work: Callable[[Engine], _T]) -> _T:
        try:
            return work(self.current)
        except NeedsSparkError as error:
            if not self.needs_spark_for(error):
                raise
            log.info("using Spark: %s", error.reason)
        self.current = self._in_spark
        return work(self.current)
