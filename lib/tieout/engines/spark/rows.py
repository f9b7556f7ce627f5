"""A DataFrame as the rules see it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from pyspark.sql import DataFrame
from pyspark.sql import functions as f

from tieout.diff.rows import Returns, Rows
from tieout.sql.engines.spark import Spark


@dataclass(frozen=True)
class SparkRows(Rows):
    frame: DataFrame
    dialect = Spark()

    @property
    def columns(self) -> list[str]:
        return self.frame.columns

    def select(self, *items: str) -> Self:
        return type(self)(self.frame.selectExpr(*items))

    def where(self, condition: str) -> Self:
        return type(self)(self.frame.where(condition))

    def calling(
        self, function: Callable[..., object], returns: Returns, arguments: Mapping[str, Sequence[str]]
    ) -> Self:
        call = f.udf(function, returns, useArrow=False)
        return type(self)(self.frame.withColumns({name: call(*map(f.expr, each)) for name, each in arguments.items()}))
