"""Under `matching`: follows the rows that earlier runs left unmatched or in transit, when they change day or vanish.

A payout's window counts from the day on which it was first seen unmatched. If one of the 3rd, due by the 5th, is
redated to each new day, it still fails once the 5th has closed.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from tieout.control.matching import Rule
from tieout.diff.expressions import any_of
from tieout.matching import cascade, windows
from tieout.matching.terms import equal
from tieout.model.discrepancy import Class
from tieout.model.period import day_label, day_of
from tieout.model.plan import ROLES, Role
from tieout.model.scope import MAX_KEYS, NullKey, key_batches, key_text, parsed_keys
from tieout.run.items import marked
from tieout.run.nameless_items import signed
from tieout.run.neighbours import NeighbourDays
from tieout.run.pool import Pool
from tieout.sql import statements

_FARTHEST = timedelta(days=400)  # a row that has moved further is not followed, and stays open
_OVERDUE = pa.array([Class.MISSING_IN_SOURCE, Class.MISSING_IN_TARGET], pa.string())
_Name = tuple[Role, str]


@dataclass(frozen=True)
class RedatedRows:
    items: pa.Table  # all that were failures, and those in transit that have changed day or are gone
    strays: dict[_Name, date]  # the rows that now lie on a day which the run does not judge, and are reported too
    first_days: dict[_Name, date | None]  # of the redated rows
    failed: set[_Name]  # those of them that were overdue already

    def reported(self, pool: Pool) -> list[str]:
        """Give the conditions that pick the strays."""
        keys = {role: [pool.bench.dialect.string(key) for side, key in self.strays if side == role] for role in ROLES}
        return [f"side = '{role}' AND key IN ({', '.join(texts)})" for role, texts in keys.items() if texts]

    def windows(self, pool: Pool) -> tuple[list[_Name], list[NeighbourDays]]:
        """Return the rows whose first window has closed, and the first windows of the others. Each of those keeps its
        first day open, so that later runs follow it."""
        closed, rules = pool.terms.closed, _rules_that_take(pool, self.first_days)
        ends = {name: _due(rules[name], name[0], day) for name, day in self.first_days.items()}
        overdue = {name for name, end in ends.items() if end <= closed} | self.failed
        waiting = ((name, day) for name, day in self.first_days.items() if day and name not in overdue)
        return sorted(overdue), [*{NeighbourDays(name[0], day, day, ends[name], None) for name, day in waiting}]

    def classified(self, pool: Pool, left: str, names: Collection[_Name]) -> str:
        """Turn those of these overdue rows that are still in transit into failures."""
        if not names:
            return left
        overdue = pool.bench.put(pa.table(list(zip(*names, strict=True)), ["side", "key"]))
        missing = f"IF(p.side = 'source', '{Class.MISSING_IN_TARGET}', '{Class.MISSING_IN_SOURCE}')"
        kind = f"IF(o.key IS NOT NULL AND p.class = '{Class.IN_TRANSIT}', {missing}, p.class)"
        return pool.bench.keep(
            f"SELECT {pool.terms.own()}, p.since, p.until, {kind} AS class "
            f"FROM {left} p LEFT JOIN {overdue} o ON {equal(['side', 'key'], 'p', 'o')}"
        )


def find_redated(pool: Pool, items: pa.Table, judged: Collection[str]) -> RedatedRows:
    """`judged` are the days whose rows the run reports in any case."""
    sides = pc.if_else(pc.greater(items["source_count"], 0), "source", "target")
    keys = pc.if_else(pc.equal(items["class"], Class.NULL_KEY.value), None, items["key"])  # a part of it may be NULL
    first_days = _not_on_their_first_day(pool, pa.table({"side": sides, "key": keys, "day": items["first_day"]}))
    now, read, closed = _days_now(pool, first_days), pool.read, pool.terms.closed
    away = {name: day for name, day in now.items() if read and str(day) not in judged}
    last = (max(closed, read.last) if read else closed) + _FARTHEST
    near = {name: day for name, day in away.items() if read and day and read.first - _FARTHEST <= day <= last}
    strays = near if len(near) <= MAX_KEYS else {}
    names = pc.binary_join_element_wise(sides, keys, "")

    def among(wanted: Collection[_Name]) -> pa.ChunkedArray:
        return pc.is_in(names, pa.array(map("".join, wanted), pa.string()))

    gone, moved = _keyless_fates(pool, items, judged)
    gone = pc.or_(pc.or_(gone, among(first_days.keys() - now.keys())), _lost_duplicates(pool, items))
    followed = marked(items, gone, pc.or_(moved, among(away.keys() - strays.keys())))
    lost = items.filter(pc.and_(among(now), pc.is_in(items["class"], _OVERDUE))).select(["source_count", "key"])
    failed: set[_Name] = {("source" if row["source_count"] else "target", row["key"]) for row in lost.to_pylist()}
    redated = {name: day for name, day in first_days.items() if name in now}
    return RedatedRows(followed.filter(pc.or_(items["is_item"], among(first_days))), strays, redated, failed)


def _keyless_fates(pool: Pool, items: pa.Table, judged: Collection[str]) -> tuple[pa.Array, pa.Array]:
    """Follow the items that have no key by their money, and tell which are gone and which have moved.

    One has moved if its side has such a row on a day that is not judged. It is gone unless its own day still has a row
    with that money for it, which may be the same row with its key filled in.
    """
    is_keyless = pc.equal(items["class"], Class.NULL_KEY.value)
    if not pc.any(is_keyless).as_py():
        return pa.repeat(False, len(items)), pa.repeat(False, len(items))
    elsewhere = set()
    for (side, reading), sign in zip(pool.comparison.sides, (-1, 1), strict=True) if pool.read else ():
        assert reading.plan.amount
        texts = f"DISTINCT {reading.text(reading.plan.amount)} AS tieout_0, {statements.day(reading)} AS tieout_1"
        rows = side.snapshot.execute(reading.select(texts, (NullKey(),)))
        elsewhere |= {(side.role, signed(amount or 0, sign)) for amount, day in rows if day_label(day) not in judged}
    money = pool.bench.put(items.filter(is_keyless).select(["amount_delta"]))
    alike = pool.bench.fetch(
        f"SELECT side, CAST(day AS STRING) AS day, IF(side = 'source', -amount, amount) AS delta "
        f"FROM {cascade.stacked(pool.tables)} p SEMI JOIN {money} m ON ABS(p.amount) = ABS(m.amount_delta)"
    )
    here = Counter((row["side"], day_label(row["day"]), row["delta"]) for row in alike.to_pylist())
    gone, moved, claimed = [], [], Counter[object]()
    for item in items.select(["found_by", "class", "source_count", "day", "amount_delta"]).to_pylist():
        role, delta = "source" if item["source_count"] else "target", item["amount_delta"]
        mark, has_no_key = (role, day_label(item["day"]), delta), item["class"] == Class.NULL_KEY
        claimed[item["found_by"], mark] += has_no_key
        moved.append(has_no_key and (role, delta) in elsewhere)
        gone.append(has_no_key and not moved[-1] and claimed[item["found_by"], mark] > here[mark])
    return pa.array(gone, pa.bool_()), pa.array(moved, pa.bool_())


def _lost_duplicates(pool: Pool, items: pa.Table) -> pa.Array:
    """Tell which items of a repeated key have lost their row, going by its day and its money."""
    repeated = items.filter(pc.equal(items["class"], Class.DUPLICATE_KEY.value)).select(["key"])
    if not repeated.num_rows:
        return pa.repeat(False, len(items))
    rows = pool.bench.fetch(
        f"SELECT side, key, CAST(day AS STRING) AS day, COALESCE(IF(side = 'source', -amount, amount), 0) AS delta "
        f"FROM {cascade.stacked(pool.tables)} p SEMI JOIN {pool.bench.put(repeated)} r ON p.key = r.key"
    )
    here, claimed, lost = Counter(tuple(row.values()) for row in rows.to_pylist()), Counter[object](), []
    for item in items.select(["found_by", "class", "key", "source_count", "day", "amount_delta"]).to_pylist():
        mark = "source" if item["source_count"] else "target", item["key"], item["day"], item["amount_delta"]
        claimed[item["found_by"], mark] += 1
        lost.append(item["class"] == Class.DUPLICATE_KEY and claimed[item["found_by"], mark] > here[mark])
    return pa.array(lost, pa.bool_())


def _rules_that_take(pool: Pool, first_days: Mapping[_Name, date | None]) -> dict[_Name, list[Rule]]:
    """Say which rules would look for each row's partner on its first day. With none, it has the first rule's window."""
    rules = [rule for rule in pool.comparison.control.matching or () if rule.is_two_sided]
    found = dict.fromkeys(first_days, rules[:1])
    if not (first_days and rules[1:]):
        return found
    sides, keys = zip(*first_days, strict=True)
    first = pool.bench.put(pa.table({"side": sides, "key": keys, "day": pa.array(first_days.values(), pa.date32())}))
    plan, terms = pool.terms.plan, pool.terms
    own = ", ".join(f"p.{name}" for name in ("side", "key", "amount", "currency", *map(plan.slot, plan.columns)))
    on = equal(["side", "key"], "p", "f")
    rows = f"SELECT {own}, f.day FROM {cascade.stacked(pool.tables)} p JOIN {first} f ON {on}"
    takes = (f"{any_of(terms.takes(rule, role) for role in ROLES)} AS r{at}" for at, rule in enumerate(rules))
    for row in pool.bench.fetch(f"SELECT side, key, {', '.join(takes)} FROM ({rows})").to_pylist():
        found[row["side"], row["key"]] = [rule for at, rule in enumerate(rules) if row[f"r{at}"]] or rules[:1]
    return found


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
    ends = (window(rule, first_day)[1] for rule in rules if first_day)
    return max(ends, default=first_day or date.min)
