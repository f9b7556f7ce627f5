"""Follows each key through time, to tell a target that lags from one that has drifted.

A *version* is a row that the source has held, known from an event or witnessed in PostgreSQL. A target is on time
while it shows a version that was current inside the grace window, so a key that never rests is still checked.
A target can also be ahead of the events read so far, so each sighting is judged again in the next trigger.

A witnessed version is *unproven* until an event or the target shows it too. One that stays so means that the topic
is wrong, however faithfully the target follows it.
"""

from collections.abc import Collection
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as f

from tieout.diff.causes import PLACEHOLDERS
from tieout.diff.classify import any_difference, with_differences
from tieout.diff.layout import Layout
from tieout.engines.spark.rows import SparkRows
from tieout.model.plan import Column, Kind
from tieout.model.scope import Key

# A commit is stamped a moment before others can see it, so a witness is dated back to come before such a commit.
WITNESS_MARGIN_MS = 1000
# How long a quiet key's last log position is kept, to settle repeats. Older ones are settled by PostgreSQL.
REMEMBERED_MS = 3_600_000


@dataclass(frozen=True)
class Tracker:
    """Times are milliseconds since 1970, and `n` is how often the key is there."""

    layout: Layout
    now: int
    grace: int
    erased: Collection[str] = ()  # the keys of which it follows only the clear cells

    @property
    def key(self) -> list[str]:
        return [self.layout.plan.slot(column) for column in self.layout.plan.key]

    @property
    def values(self) -> list[str]:
        return [self.layout.plan.slot(column) for column in self.layout.plan.values]

    @property
    def _large(self) -> list[str]:
        plan = self.layout.plan
        return [plan.slot(column) for column in plan.values if column.kind in (Kind.TEXT, Kind.JSON, Kind.BINARY)]

    def typed(self, prefix: str = "") -> list[str]:
        """The compared columns, in the types that the state has whichever engine they came from."""
        plan = self.layout.plan
        dialect = SparkRows.dialect
        key = dialect.key_text([f"CAST({prefix}{name} AS STRING)" for name in self.key])
        erased = dialect.is_among(key, self.erased)

        def cell(column: Column) -> str:
            value = prefix + plan.slot(column)
            return value if column.name in plan.clear_names or not self.erased else f"IF({erased}, NULL, {value})"

        return [f"CAST({cell(column)} AS {_type(column)}) AS {plan.slot(column)}" for column in plan.columns]

    def schema(self, *others: str) -> str:
        return ", ".join([*(f"{self.layout.plan.slot(c)} {_type(c)}" for c in self.layout.plan.columns), *others])

    @property
    def version_schema(self) -> str:
        return self.schema("n BIGINT", "position BIGINT", "at BIGINT", "unproven BOOLEAN")

    @property
    def pending_schema(self) -> str:
        return self.schema(*(f"{name} BIGINT" for name in ("n", "at", "since", "doubt", "misses")))

    def from_events(self, changes: DataFrame) -> DataFrame:
        rows = changes.where("kind IN ('row', 'delete')")
        return rows.selectExpr(*self.typed(), "IF(kind = 'row', 1L, 0L) AS n", "position", "at", "FALSE AS unproven")

    def witnessed(self, differing: DataFrame, at: int) -> DataFrame:
        """The source's side of what a direct comparison found."""
        keyed = differing.where("class != 'null_key'").withColumns(
            {f"s_{name}": f.expr(f"COALESCE(s_{name}, t_{name})") for name in self.key}
        )
        when = ("CAST(NULL AS BIGINT) AS position", f"{at - WITNESS_MARGIN_MS}L AS at")
        return keyed.selectExpr(*self.typed("s_"), "s_n AS n", *when, "TRUE AS unproven")

    def timeline(self, kept: DataFrame, new: DataFrame) -> DataFrame:
        """The versions, each with `until`: when the next replaced it. Log position, not arrival, orders events."""
        both = kept.withColumn("new", f.lit(False)).unionByName(new.withColumn("new", f.lit(True)))
        by_key = f"PARTITION BY {', '.join(self.key)}"
        latest_so_far = f"MAX(at) OVER ({by_key} ORDER BY position NULLS LAST, at ROWS UNBOUNDED PRECEDING)"
        ordered = both.withColumn("at", f.expr(f"IF(position IS NULL, at, {latest_so_far})"))
        in_order = f"{by_key} ORDER BY at, position NULLS LAST"
        # An event leaves out a large value that did not change, so it is the last one known, if any.
        known = {name: f"IF({name} IN {PLACEHOLDERS}, NULL, NAMED_STRUCT('v', {name}))" for name in self._large}
        filled = {
            name: f.expr(
                f"COALESCE(LAST({sql}, TRUE) OVER ({in_order} ROWS UNBOUNDED PRECEDING), NAMED_STRUCT('v', {name})).v"
            )
            for name, sql in known.items()
        }
        return ordered.withColumns({"until": f.expr(f"LEAD(at) OVER ({in_order})"), **filled})

    def sighted(self, keys: DataFrame, target: DataFrame) -> DataFrame:
        """What the target has for each of the keys."""
        first = f"MIN(STRUCT({', '.join(self.values) or 'TRUE'})) AS first"
        rows = target.selectExpr(*self.typed()).groupBy(*self.key).agg(f.expr("COUNT(*) AS n"), f.expr(first))
        values = (f"first.{name} AS {name}" for name in self.values)
        return keys.join(rows, self.key, "left_outer").selectExpr(*self.key, *values, "COALESCE(n, 0L) AS n")

    def standing(self, timeline: DataFrame, sighted: DataFrame, pending: DataFrame) -> DataFrame:
        """Each sighted key with `since`, from when its target is known to be behind, and its `state`:

        agrees, lagging (inside the grace window), pending (not explained yet), doubted (ask PostgreSQL again) or due.
        """
        history = timeline.groupBy(*self.key).agg(
            f.expr("MIN(IF(new, at, NULL)) AS first_new"), f.expr("COLLECT_LIST(IF(unproven, at, NULL)) AS unproven")
        )
        earlier = pending.selectExpr(*self.key, "since AS old_since", "doubt AS old_doubt", "misses AS old_misses")
        facts = sighted.join(self._matches(timeline, sighted, pending), self.key, "left_outer")
        facts = facts.join(history, self.key, "left_outer").join(earlier, self.key, "left_outer")
        still_unproven = "ARRAY_MIN(FILTER(unproven, at -> at > COALESCE(proven, -1L)))"
        timed = facts.selectExpr(
            "*",
            f"{self.now}L AS at",
            f"COALESCE(GREATEST(old_since, explained), first_new, {self.now}L) AS since",
            f"COALESCE(IF(proven IS NULL, old_doubt, NULL), {still_unproven}) AS doubt",
            "IF(matched IS NULL, IF(explained IS NULL, COALESCE(old_misses, 0L), 0L) + 1L, 0L) AS misses",
        )
        behind = f"NOT COALESCE(current, FALSE) AND at - since > {self.grace}L"
        # However far apart two triggers are, one miss may be a version from before the events, and one from after
        # them. Likewise the first witness may be older than the events, so PostgreSQL must have been asked again.
        topic_is_wrong = f"at - doubt > {self.grace}L AND doubt = old_doubt AND ARRAY_MAX(unproven) > doubt"
        overdue = f"({behind} AND (matched IS NOT NULL OR misses > 2)) OR ({topic_is_wrong})"
        state = (
            f"CASE WHEN old_since IS NOT NULL AND ({overdue}) THEN 'due' "
            "WHEN doubt = old_doubt THEN 'doubted' WHEN current AND doubt IS NULL THEN 'agrees' "
            f"WHEN matched IS NOT NULL AND NOT ({behind}) AND (doubt IS NULL OR proven IS NOT NULL) THEN 'lagging' "
            "ELSE 'pending' END AS state"
        )
        return timed.selectExpr(*self.typed(), "n", "at", "since", "doubt", "misses", "matched", "proven", state)

    def _matches(self, timeline: DataFrame, sighted: DataFrame, pending: DataFrame) -> DataFrame:
        """Work out, for each key, what follows from the versions that equal a sighting or a witness."""
        row = [*self.key, *self.values, "n"]
        seen = (
            sighted.selectExpr(*row, f"{self.now}L AS at", "'now' AS how")
            .union(pending.selectExpr(*row, "at", "'before' AS how"))
            .union(timeline.where("unproven").selectExpr(*row, "at", "'witness' AS how"))
        )
        pairs = self._prefixed(timeline, "s").join(self._prefixed(seen, "t"), self.key, "inner")
        # A large value that no event has shown yet matches anything, until a sweep witnesses it.
        unknown = {
            f"s_{name}": f.expr(f"IF(s_{name} IN {PLACEHOLDERS}, NULLIF(t_{name}, s_{name}), s_{name})")
            for name in self._large
        }
        equal = with_differences(SparkRows(pairs.withColumns(unknown)), self.layout).frame
        equal = equal.where(f"s_n = t_n AND NOT {any_difference(self.layout)}")
        proof = "CASE WHEN t_how != 'witness' THEN IF(s_unproven, s_at, NULL) WHEN NOT s_unproven THEN t_at END"
        facts = (
            "BOOL_OR(t_how = 'now' AND s_until IS NULL) AS current",
            "MAX(IF(t_how = 'now', s_at, NULL)) AS matched",
            "MAX(IF(t_how != 'witness', COALESCE(s_until, t_at), NULL)) AS explained",
            f"MAX({proof}) AS proven",
        )
        return equal.groupBy(*self.key).agg(*map(f.expr, facts))

    def _prefixed(self, frame: DataFrame, side: str) -> DataFrame:
        return frame.toDF(*(name if name in self.key else f"{side}_{name}" for name in frame.columns))

    def pending(self, standing: DataFrame) -> DataFrame:
        return standing.where("state != 'agrees'").drop("matched", "proven", "state")

    def without(self, frame: DataFrame, keys: list[Key]) -> DataFrame:
        if not keys:
            return frame
        listed = frame.sparkSession.createDataFrame(keys, ", ".join(f"{name} STRING" for name in self.key))
        return frame.join(listed, [frame[name].cast("string") == listed[name] for name in self.key], "left_anti")

    def pruned(self, timeline: DataFrame, standing: DataFrame) -> DataFrame:
        """The versions that can still explain a target, which are at most those of one grace window."""
        known = standing.selectExpr(*self.key, "matched", "proven", "state != 'agrees' AS waiting")
        wanted = (
            f"CASE WHEN until IS NULL THEN waiting OR at >= {self.now - max(REMEMBERED_MS, self.grace)}L "
            f"ELSE at = matched OR (until >= {self.now - self.grace}L AND at >= COALESCE(matched, -1L)) END"
        )
        kept = timeline.join(known, self.key, "left_outer").where(wanted)
        return kept.selectExpr(
            *self.typed(), "n", "position", "at", "unproven AND at > COALESCE(proven, -1L) AS unproven"
        )


def _type(column: Column) -> str:
    return "STRING" if column.mask else {Kind.INTEGER: "BIGINT", Kind.FLOAT: "DOUBLE"}.get(column.kind, "STRING")
