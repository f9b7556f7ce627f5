"""Under `matching`: follows the rows that earlier runs left unmatched or in transit, when they change day or vanish.

A payout's window counts from the day on which it was first seen unmatched. If one of the 3rd, due by the 5th, is
redated to each new day, it still fails once the 5th has closed.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from tieout.control.matching import Rule
from tieout.diff.expressions import any_of
from tieout.matching import cascade, windows
from tieout.matching.terms import equal
from tieout.model.discrepancy import Class
from tieout.model.period import day_of
from tieout.model.plan import ROLES, Role
from tieout.model.scope import MAX_KEYS, key_batches, key_text, parsed_keys
from tieout.run.items import marked
from tieout.run.neighbours import NeighbourDays
from tieout.run.pool import Pool
from tieout.sql import statements

_FARTHEST = timedelta(days=400)  # a row that has moved further is not followed, and stays open
_Name = tuple[Role, str]


@dataclass(frozen=True)
class RedatedRows:
    items: pa.Table  # all that were failures, and those in transit that have changed day or are gone
    strays: dict[_Name, date]  # the rows that now lie on a day which the run does not judge, and are reported too
    overdue: list[_Name]  # the rows whose first window has closed
    first_windows: list[
        NeighbourDays
    ]  # of the other redated rows. Each keeps its first day open, so that later runs follow it

    def reported(self, pool: Pool) -> list[str]:
        """Give the conditions that pick the strays."""
        keys = {role: [pool.bench.dialect.string(key) for side, key in self.strays if side == role] for role in ROLES}
        return [f"side = '{role}' AND key IN ({', '.join(texts)})" for role, texts in keys.items() if texts]

    def classified(self, pool: Pool, left: str) -> str:
        """Turn the overdue rows that are still in transit into failures."""
        if not self.overdue:
            return left
        overdue = pool.bench.put(pa.table(list(zip(*self.overdue, strict=True)), ["side", "key"]))
        missing = f"IF(p.side = 'source', '{Class.MISSING_IN_TARGET}', '{Class.MISSING_IN_SOURCE}')"
        kind = f"IF(o.key IS NOT NULL AND p.class = '{Class.IN_TRANSIT}', {missing}, p.class)"
        return pool.bench.keep(
            f"SELECT {pool.terms.own()}, p.since, p.until, {kind} AS class "
            f"FROM {left} p LEFT JOIN {overdue} o ON {equal(['side', 'key'], 'p', 'o')}"
        )


def find_redated(pool: Pool, items: pa.Table, judged: Collection[str]) -> RedatedRows:
    """`judged` are the days whose rows the run reports in any case."""
    sides = pc.if_else(pc.greater(items["source_count"], 0), "source", "target")
    first_days = _not_on_their_first_day(
        pool, pa.table({"side": sides, "key": items["key"], "day": items["first_day"]})
    )
    now, rules, read = _days_now(pool, first_days), pool.comparison.control.matching or (), pool.read
    closed = pool.terms.closed
    away = {name: day for name, day in now.items() if read and str(day) not in judged}
    last = (max(closed, read.last) if read else closed) + _FARTHEST
    near = {name: day for name, day in away.items() if read and day and read.first - _FARTHEST <= day <= last}
    strays = near if len(near) <= MAX_KEYS else {}
    due = {name: (day, _due(rules, name[0], day)) for name, day in first_days.items() if name in now}
    overdue = [name for name, (_, end) in due.items() if end <= closed]
    still_open = {
        NeighbourDays(role, day, day, end, None) for (role, _), (day, end) in due.items() if day and end > closed
    }
    names = pc.binary_join_element_wise(sides, items["key"], "")

    def among(wanted: Collection[_Name]) -> pa.ChunkedArray:
        return pc.is_in(names, pa.array(map("".join, wanted), pa.string()))

    followed = marked(items, among(first_days.keys() - now.keys()), among(away.keys() - strays.keys()))
    return RedatedRows(followed.filter(pc.or_(items["is_item"], among(first_days))), strays, overdue, [*still_open])


def _not_on_their_first_day(pool: Pool, items: pa.Table) -> dict[_Name, date | None]:
    """Return the items that the pool lacks on the day when they were first seen, each with that day."""
    if not items.num_rows:
        return {}
    same_day = any_of(
        ["CAST(p.day AS STRING) = i.day", "p.day IS NULL AND NOT COALESCE(i.day BETWEEN '1900' AND '3000', FALSE)"]
    )
    query = (
        f"SELECT i.side, i.key, MIN(i.day) AS day FROM (SELECT * FROM {pool.bench.put(items)} WHERE key IS NOT NULL) i "
        f"ANTI JOIN {cascade.stacked(pool.tables)} p ON {equal(['side', 'key'], 'i', 'p')} AND {same_day} "
        "GROUP BY i.side, i.key"
    )
    return {(row["side"], row["key"]): day_of(row["day"]) for row in pool.bench.fetch(query).to_pylist()}


def _days_now(pool: Pool, names: Collection[_Name]) -> dict[_Name, date | None]:
    """Ask each side on which day it has those keys now, in whatever period."""
    found = {}
    for side, reading in pool.comparison.sides:
        keys = parsed_keys([key for role, key in names if role == side.role], len(reading.plan.key))
        for batch in key_batches(keys):
            for *key, day in side.snapshot.execute(statements.keys(reading, (batch,), with_days=True)):
                found[side.role, key_text(tuple(key))] = day_of(day)
    return found


def _due(rules: Collection[Rule], role: Role, first_day: date | None) -> date:
    """Return the last day of the row's first window."""
    window = windows.of_source if role == "source" else windows.of_target
    ends = (window(rule, first_day)[1] for rule in rules if first_day and rule.is_two_sided)
    return max(ends, default=first_day or date.min)
