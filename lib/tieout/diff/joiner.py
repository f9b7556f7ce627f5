"""Runs the join in Spark, and leaves the classified keys in the work area."""

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import reduce

from pyspark.sql import DataFrame, Observation, SparkSession
from pyspark.sql.types import StructType

from tieout.diff import discrepancies, join
from tieout.diff.causes import with_cause
from tieout.diff.classify import classified
from tieout.diff.layout import SIDES, Layout
from tieout.diff.masking import masked
from tieout.errors import RunError
from tieout.model.plan import ROLES, Role
from tieout.runtime.location import Location
from tieout.tables.work_area import KeyFolder, Staged

_CELLS_PER_PARTITION = 2_000_000  # a partition's hash table must fit one task's memory
_KEYS_PER_FILE = 200_000

# Given a side and the staged keys: the rows that it has for its missing keys in other periods, if any.
Elsewhere = Callable[[Role, Location], DataFrame | None]


@dataclass(frozen=True)
class Joiner:
    """Takes two DataFrames through the join, the classes and the causes."""

    spark: SparkSession
    layout: Layout
    mask_key: bytes | None  # None when the frames are masked already

    def stage(
        self,
        frames: Sequence[DataFrame],
        expected: tuple[int, int],
        unique: tuple[bool, bool],
        folder: Location,
        elsewhere: Elsewhere | None = None,
    ) -> Staged:
        """Joins and classifies the frames. `expected` is each database's own count of the rows in its frame."""
        layout, read, found = self.layout, Observation(), Observation()
        partitions = max(2, max(expected) * (len(layout.plan.columns) + 2) // _CELLS_PER_PARTITION)
        pairs = join.joined(frames[0], frames[1], layout, unique, partitions)
        pairs = join.unequal(join.rows_read(pairs, read), layout)
        if self.mask_key:
            pairs = masked(pairs, layout.plan, self.mask_key, tuple(f"{side}_" for side in SIDES))
        keys = discrepancies.tallied(with_cause(classified(pairs, layout), layout), found)
        staged = folder / "keys"
        keys.write.option("compression", "none").parquet(staged.for_spark)

        for role, side, count in zip(ROLES, SIDES, expected, strict=True):
            if (seen := read.get.get(f"{side}_rows") or 0) != count:
                raise RunError(
                    f"read {seen:,} rows of the {role}, which itself counts {count:,}: it changed, "
                    "or a read was cut short"
                )
        tallies = dict(found.get)
        tolerated = Decimal(tallies.pop("tolerated_amount") or 0)
        result = Staged((KeyFolder(staged.uri),), keys.schema.json(), tallies, tolerated, sum(expected))
        for role, (side, kind) in zip(ROLES, discrepancies.MISSING.items(), strict=True):
            if elsewhere and tallies[kind] and (rows := elsewhere(role, staged)) is not None:
                rows = masked(rows, layout.plan, self.mask_key) if self.mask_key else rows
                moved = folder / f"shifted-{side}"
                stored = self.spark.read.schema(keys.schema).parquet(staged.for_spark)
                discrepancies.shifted(stored, rows, layout, side).write.parquet(moved.for_spark)
                first, *others = result.parts
                result = replace(
                    result, parts=(KeyFolder(first.folder, (*first.without, kind)), *others, KeyFolder(moved.uri))
                )
        return result


def table_rows(spark: SparkSession, layout: Layout, staged: Sequence[Staged], labels: Mapping[str, str]) -> DataFrame:
    """Every discrepancy of a run, as the table holds it."""
    tallies: Counter[str] = Counter()
    folders: dict[tuple[str, ...], list[str]] = {}
    for each in staged:
        tallies.update(each.tallies)
        for part in each.parts:
            folders.setdefault(part.without, []).append(Location(part.folder).for_spark)
    schema = StructType.fromJson(json.loads(next(each.schema for each in staged if each.schema)))
    frames = []
    for without, paths in folders.items():
        frame = spark.read.schema(schema).parquet(*paths)
        frames.append(frame.where(~frame["class"].isin(*without)) if without else frame)
    keys = reduce(lambda left, right: left.union(right), frames)
    return discrepancies.table_rows(keys, layout, tallies, labels).coalesce(1 + tallies["kept"] // _KEYS_PER_FILE)
