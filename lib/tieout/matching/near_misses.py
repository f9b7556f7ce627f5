"""The oldest unmatched rows, each with the other side's that came nearest. They are hints, and decide nothing."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date

from tieout.control.matching import Rule
from tieout.diff.expressions import all_of, any_of
from tieout.diff.workbench import Workbench
from tieout.evidence.records.matching import NearMiss, Row, Unmatched
from tieout.matching.terms import Terms, equal
from tieout.model.discrepancy import Class
from tieout.model.numbers import ZERO, grouped, minus
from tieout.model.plan import ROLES
from tieout.model.words import counted

_FEWEST, _MOST, _NEAREST = 25, 500, 3
_MOST_PAIRS = 50_000_000  # each of the oldest is tried against every unmatched row
_NEAR_DAYS, _NEAR_PARTS = 7, 20  # with no reference or amount in common: within a week, and a twentieth


def oldest(bench: Workbench, terms: Terms, rules: Sequence[Rule], listed: str, others: str) -> tuple[Unmatched, ...]:
    """Return the oldest of the `listed` failures. Their near misses are among the `others`."""
    order = "day NULLS FIRST, side, key NULLS FIRST, amount NULLS FIRST"
    (unmatched,) = bench.fetch(f"SELECT COUNT(*) AS n FROM {others}")["n"].to_pylist()
    count = min(_MOST, max(_FEWEST, _MOST_PAIRS // max(1, unmatched)))
    rows = bench.keep(
        f"SELECT *, ROW_NUMBER() OVER (ORDER BY {order}) AS place "
        f"FROM (SELECT * FROM {listed} WHERE class != '{Class.IN_TRANSIT}' ORDER BY {order} LIMIT {count})"
    )
    shared = {
        " and ".join(rule.same): all_of(f"p.{n} = o.{n} AND CAST(p.{n} AS STRING) != ''" for n in terms.same(rule))
        for rule in rules
        if rule.same
    }
    whens = " ".join(f"WHEN {condition} THEN {terms.dialect.string(name)}" for name, condition in shared.items())
    gap = "ABS(ABS(p.amount) - ABS(o.amount))"
    near = f"o.day BETWEEN p.day - {_NEAR_DAYS} AND p.day + {_NEAR_DAYS} AND {gap} * {_NEAR_PARTS} <= ABS(p.amount)"
    slot = terms.plan.account and terms.plan.slot(terms.plan.account)
    pairs = (
        f"SELECT p.place, {', '.join(f'o.{name}' for name in Row.model_fields)}, {gap} AS gap, "
        f"{f'p.{slot} IS DISTINCT FROM o.{slot}' if slot else 'FALSE'} AS is_crossed, "
        f"{f'CASE {whens} END' if shared else 'CAST(NULL AS STRING)'} AS shared "
        f"FROM {others} o JOIN {rows} p ON p.side != o.side AND {any_of([*shared.values(), f'{gap} = 0', near])}"
    )
    ranked = f"SELECT *, ROW_NUMBER() OVER (PARTITION BY place ORDER BY shared IS NULL, gap NULLS LAST, {order}) AS nth"
    misses = defaultdict(list)
    for miss in bench.fetch(f"SELECT * FROM ({ranked} FROM ({pairs})) WHERE nth <= {_NEAREST}").to_pylist():
        misses[miss["place"]].append(miss)
    found, batches = [], _batches(bench, terms, rules, rows, others)
    own = bench.fetch(f"SELECT place, class, {', '.join(Row.model_fields)} FROM {rows}").to_pylist()
    for each in sorted(own, key=lambda each: each["place"]):
        row, nearest = Row(**{name: each[name] for name in Row.model_fields}), []
        for miss in sorted(misses[each["place"]], key=lambda miss: miss["nth"]):
            other = Row(**{name: miss[name] for name in Row.model_fields})
            nearest.append(
                NearMiss.of(other, why=_why(row, other, miss["shared"]) + ", another account" * miss["is_crossed"])
            )
        found.append(Unmatched.of(row, class_=each["class"], near_misses=nearest, batch=batches.get(each["place"])))
    return tuple(found)


def _batches(bench: Workbench, terms: Terms, rules: Sequence[Rule], rows: str, others: str) -> dict[int, str]:
    """Add up, for each row, the batch that the first rule with `many` and `same` could put it in."""
    rule = next((rule for rule in rules if rule.many and rule.same), None)
    if rule is None:
        return {}
    sums = ", ".join(f"{terms.money(f'SUM(IF(o.side = {role!r}, o.amount, NULL))')} AS {role}" for role in ROLES)
    summed = (
        f"SELECT p.place, p.currency, {sums} FROM {others} o JOIN {rows} p "
        f"ON {equal(terms.identity(rule), 'p', 'o')} GROUP BY p.place, p.currency"
    )
    both = (
        f"SELECT *, {terms.fee(rule, 'target')} AS fee FROM ({summed}) WHERE source IS NOT NULL AND target IS NOT NULL"
    )
    return {
        each["place"]: f"Its {' and '.join(rule.same)} comes to {grouped(net)} after the fee, and the source has "
        f"{grouped(each['source'])}: a difference of {grouped(minus(each['source'], net))}"
        for each in bench.fetch(both).to_pylist()
        for net in [minus(each["target"], each["fee"])]
    }


def _why(row: Row, other: Row, shared: str | None) -> str:
    ours, theirs = row.amount or ZERO, other.amount or ZERO
    words = [f"the same {shared}"] if shared else []
    if ours == theirs:
        words.append("the same amount")
    else:
        gap = minus(theirs.copy_abs(), ours.copy_abs())
        words += ["the opposite sign"] if (ours < 0) != (theirs < 0) else []
        words += [f"{grouped(gap.copy_abs())} {'more' if gap > 0 else 'less'}"] if gap else []
    words += ["another currency"] if row.currency != other.currency else []
    if isinstance(row.day, date) and other.day:
        days = (other.day - row.day).days
        words.append(f"{counted(abs(days), 'day')} {'later' if days > 0 else 'earlier'}" if days else "the same day")
    return ", ".join(words)
