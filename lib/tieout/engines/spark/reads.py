"""Reads a side into Spark."""

from pyspark.sql import DataFrame

from tieout.diff.layout import Layout
from tieout.diff.read import Read
from tieout.engines.spark.blocks import unpacked
from tieout.runtime.spark import LazySpark


def rows_of(spark: LazySpark, layout: Layout, read: Read) -> DataFrame:
    if read.is_faster_in_blocks:
        return unpacked(blocks_of(spark, read), layout, read.side)
    return read.relation.frame(spark, read.reading, read.scopes, read.extra)


def blocks_of(spark: LazySpark, read: Read) -> DataFrame:
    return read.relation.snapshot.frame_of_blocks(spark, read.block_selects())
