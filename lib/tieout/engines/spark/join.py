"""The full outer join on the key: one row per key, and one per row whose key is NULL.

A side's other columns travel as one struct, `s` or `t`, which Spark copies in one piece.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from operator import add

from pyspark.sql import DataFrame, Observation
from pyspark.sql import functions as f

from tieout.connectors.failure import cause_of, is_about_size
from tieout.diff import explain
from tieout.diff.classify import plainly_equal
from tieout.diff.engine import Tallies
from tieout.diff.expressions import all_of, any_of
from tieout.diff.layout import SIDES, Layout
from tieout.diff.masking import masked
from tieout.diff.money import own_amount
from tieout.diff.multiset import paired, stackable
from tieout.diff.read import Read
from tieout.engines.spark.blocks import joined_blocks, unequal_pairs
from tieout.engines.spark.reads import blocks_of, rows_of
from tieout.engines.spark.rows import SparkRows
from tieout.runtime.location import Location
from tieout.runtime.spark import LazySpark

_FILLER = "filler"  # a struct needs a field, and a table may be all key
_MOST_BLOCKS_AGAIN = 2000  # with more repeats than that, it is simpler to read all the rows again


@dataclass(frozen=True)
class JoinResult:
    counts: list[int]  # of each side's rows in the join
    tallies: list[Tallies]


@dataclass(frozen=True)
class Join:
    """Joins two sides, explains the keys that differ, and leaves them in a folder."""

    layout: Layout
    partitions: int
    mask_key: bytes | None
    spare: Collection[str]  # see `Match`

    def of_rows(
        self, frames: Sequence[DataFrame], grouped: Sequence[bool], folder: Location, mode: str = "overwrite"
    ) -> JoinResult | None:
        """A side that is `grouped` has its repeated keys made one row first. Return None if a key multiplied rows."""
        layout, before, after = self.layout, (Observation(), Observation()), Observation()
        if layout.plan.repeats:
            sides = zip(frames, SIDES, strict=True)
            left, right = (stackable(SparkRows(rows), layout, side).frame for rows, side in sides)
            stacked = left.union(right).repartition(self.partitions, *map(layout.plan.slot, layout.plan.key))
            pairs = _counted(paired(SparkRows(stacked), layout).frame, after).where(f"NOT {plainly_equal(layout)}")
        else:
            left, right = (_keyed(*each, layout, self.partitions) for each in zip(frames, SIDES, grouped, strict=True))
            if not any(grouped):
                left, right = (
                    side.observe(own, f.expr("COUNT(*) AS n")) for side, own in zip((left, right), before, strict=True)
                )
            pairs = _unpacked(left.join(right.hint("shuffle_hash"), f.expr(_same_key(layout)), "full_outer"), SIDES)
            # Counting copies each row, so those that agree first lose their cells.
            pairs = pairs.selectExpr("s_n", "t_n", f"IF({plainly_equal(layout)}, NULL, STRUCT(*)) AS unequal")
            pairs = _counted(pairs, after).where("unequal IS NOT NULL").select("unequal.*")
        tallies = self._stage(pairs, folder, mode)
        if not any(grouped) and _counts(after) != [each.get.get("n") or 0 for each in before]:
            return None
        return JoinResult(_counts(after), [tallies])

    def of_blocks(self, spark: LazySpark, reads: Sequence[Read], folder: Location) -> JoinResult | None:
        """Join blocks of keys. The few in which a key repeats are read again, and joined as rows. Return None if
        many have repeats, or if one was too large for its database."""
        unique, counter = [read.unique for read in reads], Observation()
        sides = [blocks_of(spark, read) for read in reads]
        blocks = joined_blocks(sides, self.layout, unique, self.spare, self.partitions)
        figures = [f"SUM(IF(repeats, 0, {side}_n)) AS {side}_rows" for side in SIDES]
        figures.append("CONCAT_WS(' ', COLLECT_LIST(IF(repeats, CAST(b AS STRING), NULL))) AS repeating")
        blocks = blocks.observe(counter, *map(f.expr, figures)).where("NOT repeats")
        try:
            tallies = self._stage(unequal_pairs(blocks, self.layout, self.spare), folder, "overwrite")
        except Exception as error:
            if not is_about_size(cause_of(error)):
                raise
            return None
        repeating = set(map(int, (counter.get.get("repeating") or "").split()))
        if not repeating:
            return JoinResult(_counts(counter), [tallies])
        if len(repeating) > _MOST_BLOCKS_AGAIN:
            return None
        frames = [rows_of(spark, self.layout, read.only(repeating)) for read in reads]
        rest = self.of_rows(frames, (True, True), folder, "append")
        return rest and JoinResult(list(map(add, _counts(counter), rest.counts)), [tallies, *rest.tallies])

    def _stage(self, pairs: DataFrame, folder: Location, mode: str) -> Tallies:
        keys, found = explain.explained(SparkRows(pairs), self.layout, self.mask_key).frame, Observation()
        keys = keys.observe(found, *map(f.expr, explain.tallies(self.layout))).where(explain.KEPT)
        keys.write.mode(mode).option("compression", "none").parquet(folder.for_spark)
        return dict(found.get)


def _counted(joined: DataFrame, counter: Observation) -> DataFrame:
    return joined.observe(counter, *(f.expr(f"SUM({side}_n) AS {side}_rows") for side in SIDES))


def _counts(counter: Observation) -> list[int]:
    return [counter.get.get(f"{side}_rows") or 0 for side in SIDES]


def repeats_a_missing_key(keys: DataFrame, layout: Layout) -> bool:
    """Whether a key that only one side has is among the staged ones twice."""
    key = [f.expr(f"COALESCE({layout.name('s', column)}, {layout.name('t', column)})") for column in layout.plan.key]
    missing = keys.where(keys["class"].isin(*explain.MISSING.values()))
    return not missing.groupBy(*key).count().where("count > 1").isEmpty()


def shifted(keys: DataFrame, rows: DataFrame, layout: Layout, side: str, mask_key: bytes | None) -> DataFrame:
    lacking = keys.where(f"class = '{explain.MISSING[side]}'").select(*explain.kept_when_shifted(layout, side))
    key, rest, own = _split(masked(SparkRows(rows), layout.plan, mask_key).frame, side, layout)
    first = own.groupBy(*key).agg(f.expr(f"MIN({rest}) AS {side}")).selectExpr("*", f"1L AS {side}_n")
    pairs = _unpacked(lacking.join(first, f.expr(_same_key(layout)), "left_outer"), [side])
    return explain.shifted(SparkRows(pairs), layout, side).frame


def _same_key(layout: Layout) -> str:
    return all_of(f"{layout.name('s', column)} = {layout.name('t', column)}" for column in layout.plan.key)


def _split(frame: DataFrame, side: str, layout: Layout) -> tuple[list[str], str, DataFrame]:
    """The names of a side's key, the struct of its other columns, and its frame under those names."""
    key = [layout.name(side, column) for column in layout.plan.key]
    frame = frame.toDF(*(f"{side}_{name}" for name in frame.columns))
    return key, f"STRUCT({', '.join(name for name in frame.columns if name not in key) or f'TRUE AS {_FILLER}'})", frame


def _keyed(frame: DataFrame, side: str, grouped: bool, layout: Layout, partitions: int) -> DataFrame:
    key, rest, frame = _split(frame, side, layout)
    if not grouped:
        packed = frame.selectExpr(*key, f"{rest} AS {side}").repartition(partitions, *key)
        return packed.selectExpr("*", f"1L AS {side}_n")
    totals = [f"COUNT(*) AS {side}_n", f"MIN({rest}) AS {side}"]
    if layout.plan.amount:
        totals.append(f"TRY_SUM({own_amount(SparkRows.dialect, side, layout)}) AS {side}_amount")
    # Rows with a NULL in their key are not one key: each stays a row of its own.
    apart = f"IF({any_of(f'{name} IS NULL' for name in key)}, MONOTONICALLY_INCREASING_ID(), -1L) AS apart"
    groups = frame.repartition(partitions, *key).selectExpr("*", apart).groupBy(*key, "apart")
    return groups.agg(*map(f.expr, totals)).drop("apart")


def _unpacked(pairs: DataFrame, sides: Sequence[str]) -> DataFrame:
    packed = {name for side in sides for name in (side, f"{side}_n")}
    kept = (name for name in pairs.columns if name not in packed)
    own = (item for side in sides for item in (f"{side}.*", f"COALESCE({side}_n, 0L) AS {side}_n"))
    return pairs.selectExpr(*kept, *own).drop(_FILLER)
