"""Proposes `summarize` where the target's rows are totals of the source's, by day."""

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import product

from tieout.connectors.relation import Relation
from tieout.model.period import Period, day_of
from tieout.model.plan import MOMENTS, Column, Family, Kind, Plan
from tieout.model.scope import During
from tieout.onboarding.proposals import NUMERIC, ProposedColumn, ProposedShape, Row, entry_name, number
from tieout.onboarding.samples import first_rows
from tieout.sql.schema import CURRENCY_NAMES, loosely

_MOST_COLUMNS, _MOST_GROUPS, _DAYS = 12, 10_000, 3
_FACTORS = ("1", "0.01")


def summary_of(source: Relation, target: Relation) -> ProposedShape | None:
    """Group a few of the source's days, and see which of the target's columns hold those totals."""
    sample, kinds = first_rows(target), {name: target.schema.columns[name] for name in target.schema.readable}
    ours = {name: source.schema.columns[name] for name in source.schema.readable}
    groups = {
        theirs: name
        for theirs, own in kinds.items()
        if (name := source.schema.find(theirs)) and own.family in (Family.TEXT, Family.INTEGER, Family.UUID)
        if own.family is not Family.INTEGER or loosely(theirs).endswith(("id", "key", "code", "no", "number"))
    }
    numbers = [name for name, own in ours.items() if own.family in NUMERIC and name not in groups.values()]
    totals = [name for name, own in kinds.items() if own.family in NUMERIC and name not in groups]
    days = product((n for n in kinds if kinds[n].family in MOMENTS), (n for n in ours if ours[n].family in MOMENTS))
    tried = []
    for day, dated in days:
        rows = {(day_of((row[day] or "")[:10]), *(row[name] for name in groups)): row for row in sample}
        if len(rows) == len(sample) and (known := sorted({key[0] for key in rows if isinstance(key[0], date)})):
            chosen = known[len(known) // 2 :][:_DAYS]
            found = _grouped(source, dated, list(groups.values()), numbers[:_MOST_COLUMNS], chosen)
            pairs = [(found[key], row) for key, row in rows.items() if key in found]
            if measures := list(_measures(totals, pairs)):
                tried.append((measures, ProposedColumn(entry_name(day), dated, day, {"as": "date"})))
    if not tried:
        return None
    measures, period = max(tried, key=lambda each: sum(entry.agreeing for entry in each[0]))
    key = [period, *(ProposedColumn(entry_name(theirs), name, theirs) for theirs, name in groups.items())]
    # A total that disagrees everywhere is the one that matters most, so it is compared all the same.
    for name in (name for name in totals if name not in (each.target for each in measures)):
        if own := source.schema.find(name):
            measures.append(
                ProposedColumn(entry_name(name), own, name, {"aggregate": "sum"}, ["by its name: no total agrees"])
            )
    roles = {"period": period}
    if sums := [each for each in measures if each.options["aggregate"] == "sum"]:
        roles["amount"] = sums[0]
        roles |= dict(zip(["currency"], (each for each in key if each.name in CURRENCY_NAMES), strict=False))
    return ProposedShape([*key, *measures], key, roles, [], {"summarize": True})


def _grouped(
    source: Relation, dated: str, groups: Sequence[str], numbers: Sequence[str], days: Sequence[date]
) -> dict[tuple[object, ...], dict[tuple[str, str], str | None]]:
    """Return each aggregate of each column, for each group of those days."""
    kinds = [(dated, Kind.DATE), *((name, Kind.TEXT) for name in groups), *((name, Kind.DECIMAL) for name in numbers)]
    operands = (source.schema.column(name, source.role) for name, _ in kinds)
    columns = [Column(str(at), kind, own, own) for at, ((_, kind), own) in enumerate(zip(kinds, operands, strict=True))]
    reading, size = source.reading(Plan(tuple(columns), ("0",), period_name="0"), None), 1 + len(groups)
    wanted = {("count", ""): "COUNT(*)"} | {
        (function, name): f"{function.upper()}({reading.value(column)})"
        for function in ("sum", "min", "max")
        for name, column in zip(numbers, columns[size:], strict=True)
    }
    items = [*map(reading.text, columns[:size]), *map(source.dialect.cast_text, wanted.values())]
    listed = ", ".join(f"{sql} AS tieout_{at}" for at, sql in enumerate(items))
    select = reading.select(listed, (During(tuple(Period.day(day, "UTC") for day in days)),))
    rows = source.snapshot.query(f"{select} GROUP BY {', '.join(map(str, range(1, size + 1)))} LIMIT {_MOST_GROUPS}")
    return {(day_of(row[0]), *row[1:size]): dict(zip(wanted, row[size:], strict=True)) for row in rows}


def _measures(
    totals: Sequence[str], pairs: Sequence[tuple[dict[tuple[str, str], str | None], Row]]
) -> Iterator[ProposedColumn]:
    for name in totals if pairs else ():
        ways = [(*way, factor) for way in pairs[0][0] for factor in _FACTORS]

        def share(way: tuple[str, str, str], name: str = name) -> float:
            own = ((number(ours[way[:2]]), number(row[name])) for ours, row in pairs)
            return sum(a is not None and a * (number(way[2]) or 1) == b for a, b in own) / len(pairs)

        function, column, factor = best = max(ways, key=share)
        if share(best) >= 0.5:
            options = {"aggregate": function} | ({"source_factor": factor} if factor != "1" else {})
            options |= {"as": "decimal"} if column else {}
            why = f"{share(best):.0%} of {len(pairs):,} sampled totals agree"
            yield ProposedColumn(entry_name(name), column, name, options, [why], share(best))
