"""The columns that pass from rule to rule, and the expressions that every kind of rule uses.

A row of the *pool* has `side`, `key`, `day`, `amount`, `currency`, the plan's slots, and:
- `reported`: whether this run answers for it, or only reads it as a neighbour;
- `since` and `until`: its fate so far depends on the rows of no other days;
- `due`: the last day of its windows so far.

A rule adds OUTCOME. `state` is NULL for a row that it leaves to the next.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from tieout.control.matching import DECIMALS, Rule
from tieout.diff.expressions import all_of, any_of
from tieout.matching import windows
from tieout.model.currencies import MINOR_UNITS
from tieout.model.period import Period
from tieout.model.plan import ROLES, Column, Plan, Role
from tieout.sql.engines.dialect import EngineDialect
from tieout.sql.schema import loosely

MATCHED, WAITING = "matched", "waiting"  # as a `state`; any other is a class
OUTCOME = "state, rule, match_id, settled_on, fee, gap, shown"
# Of a match's rows. Its first row of the source is its anchor, which names it and bears its fee.
MARK = "CAST(day AS STRING) || key"
TOTALS = (
    "MIN(mark) AS anchor, SUM(own_fee) AS all_fees, SUM(IF(side = 'source', amount, -amount)) AS net, "
    "MAX(IF(reported, 1, 0)) = 1 AS any_reported"
)
SPAN = "MIN(since) AS since, MAX(until) AS until"
_DIGITS = 18


@dataclass(frozen=True)
class Terms:
    plan: Plan
    dialect: EngineDialect
    days: Collection[date]  # on which the pool has rows
    closed: date  # the last day that has closed
    read: Period | None  # the days whose rows the pool holds; None for all
    unique: Collection[Role]  # the sides that have a unique index on the key
    far_smaller: Role | None  # a side with few rows beside the other's, as a bank that settles in batches

    @property
    def fixed(self) -> list[str]:
        """The pool's columns that no rule changes."""
        return ["side", "key", "day", "amount", "currency", "reported", *map(self.plan.slot, self.plan.columns)]

    def own(self, alias: str = "p") -> str:
        return ", ".join(f"{alias}.{name}" for name in self.fixed)

    @property
    def pool(self) -> str:
        return ", ".join([*self.fixed, "since", "until", "due"])

    @property
    def is_sure(self) -> str:
        """Whether no unread day can change the row's fate."""
        return f"(since >= DATE '{self.read.first}' AND until <= DATE '{self.read.last}')" if self.read else "TRUE"

    @property
    def is_needed(self) -> str:
        """A sure match among the neighbours has done its work by taking its rows."""
        return f"(shown IS NULL OR shown OR NOT {self.is_sure})"

    @property
    def amount_text(self) -> str:
        assert self.plan.amount
        return self.plan.slot(self.plan.amount)

    @property
    def money_type(self) -> str:
        assert self.plan.amount
        scale = max(DECIMALS, self.plan.amount.scale)
        return f"DECIMAL({_DIGITS + scale}, {scale})"

    def money(self, value: str | Decimal) -> str:
        """Each sum is cast back, since Spark drops decimals from a result that could pass 38 digits."""
        return f"CAST({value if isinstance(value, str) else repr(f'{value:f}')} AS {self.money_type})"

    def column(self, name: str) -> Column:
        columns = self.plan.columns
        return next(
            iter([c for c in columns if c.name == name] or [c for c in columns if loosely(c.name) == loosely(name)])
        )

    def same(self, rule: Rule) -> list[str]:
        return list(dict.fromkeys(self.plan.slot(self.column(name)) for name in rule.same))

    def identity(self, rule: Rule) -> list[str]:
        """The columns in which partners are equal, but for the amount."""
        return [*self.reference(rule), *(["currency"] if self.plan.currency else [])]

    def reference(self, rule: Rule) -> list[str]:
        """The rule's `same` columns, and the account."""
        return list(dict.fromkeys([*self.same(rule), *map(self.plan.slot, filter(None, [self.plan.account]))]))

    def takes(self, rule: Rule, role: Role, alias: str = "") -> str:
        """Whether the row is one of that side's which the rule looks at."""
        filled = [f"{alias}{name} IS NOT NULL" for name in ("amount", "day")]
        filled += [f"CAST({alias}{name} AS STRING) != ''" for name in self.identity(rule)]
        if role == "target" or not rule.is_two_sided:
            ends = ((">=", rule.from_), ("<=", rule.until))
            filled += [f"{alias}day {sign} DATE '{day}'" for sign, day in ends if day]
        fitting = (
            any_of(self._fits(alias + self.plan.slot(self.column(name)), pattern) for pattern in patterns)
            for name, patterns in rule.like(role).items()
        )
        return all_of([f"{alias}side = '{role}'", *filled, *fitting])

    def fee(self, rule: Rule, total: str) -> str:
        """Write the SQL for the fee on the total's size, rounded half up to the currency's minor unit."""
        if rule.fee is None:
            return self.money(Decimal(0))
        rate = f"CAST('{rule.fee.percent.scaleb(-2):f}' AS DECIMAL({DECIMALS + 1}, {DECIMALS}))"
        fixed = f"CAST('{rule.fee.fixed:f}' AS DECIMAL({_DIGITS + DECIMALS}, {DECIMALS}))"
        exact = f"CAST(ABS({total}) AS DECIMAL({_DIGITS + DECIMALS}, {DECIMALS})) * {rate} + {fixed}"
        whens = (
            f"WHEN UPPER(currency) IN ({', '.join(map(repr, codes.split()))}) THEN {self.money(f'ROUND({exact}, {n})')}"
            for n, codes in MINOR_UNITS.items()
        )
        return f"CASE {' '.join(whens)} ELSE {self.money(f'ROUND({exact}, 2)')} END"

    def placed(self, rule: Rule, pool: str) -> str:
        """The pool with each row's `part` in the rule, s or t, its window from `opens` to `closes`, and its `mark`."""
        parts = [self.takes(rule, role) for role in ROLES]
        if rule.reversal:
            parts = [f"{self.takes(rule, rule.reversal)} AND amount {sign} 0" for sign in "><"]
        opens, closes = (self.window(rule, end, "part = 's'") for end in (0, 1))
        due = "closes"
        if rule.many == "source":  # a part of a sum waits for the others
            last = windows.shifted(self.days, lambda day: windows.of_target(rule, windows.of_source(rule, day)[1])[1])
            due = f"IF(part = 's', {last}, closes)"
        own_due = (
            "due" if rule.reversal else f"GREATEST(due, {due})"
        )  # nobody expects a return, so no row waits for one
        parted = f"SELECT *, CASE WHEN {parts[0]} THEN 's' WHEN {parts[1]} THEN 't' END AS part FROM {pool}"
        ends = f"IF(part IS NULL, NULL, {opens}) AS opens, IF(part IS NULL, NULL, {closes}) AS closes"
        return (
            f"(SELECT {', '.join(self.fixed)}, part, opens, closes, LEAST(since, opens) AS since, "
            f"GREATEST(until, closes, {due}) AS until, {own_due} AS due, "
            f"IF(part = 's', {MARK}, NULL) AS mark FROM (SELECT *, {ends} FROM ({parted})))"
        )

    def window(self, rule: Rule, end: int, is_source: str) -> str:
        source = windows.shifted(self.days, lambda day: windows.of_source(rule, day)[end])
        return f"IF({is_source}, {source}, {windows.shifted(self.days, lambda day: windows.of_target(rule, day)[end])})"

    def outcome(self, rule: Rule, state: str, m: str = "m") -> str:
        """OUTCOME for the placed row `p`, whose match has the TOTALS `m`."""
        name, nothing, fees = self.dialect.string(rule.name), self.money(Decimal(0)), self.money(f"{m}.all_fees")
        of_a_match = {
            "rule": name,
            "match_id": f"{name} || '/' || SUBSTR({m}.anchor, 11)",
            "settled_on": f"LEFT({m}.anchor, 10)",
            "fee": f"IF(p.mark = {m}.anchor, {fees}, {nothing})",
            "gap": f"IF(p.mark = {m}.anchor, {self.money(self.money(m + '.net') + ' + ' + fees)}, {nothing})",
            "shown": f"{m}.any_reported",
        }
        items = (f"IF({state} = '{MATCHED}', {sql}, NULL) AS {column}" for column, sql in of_a_match.items())
        return ", ".join([f"{state} AS state", *items])

    def _fits(self, slot: str, pattern: str) -> str:
        literal = "".join(f"!{each}" if each in "!%_" else "%" if each == "*" else each for each in pattern)
        lower = self.dialect.lower
        return f"{lower(f'CAST({slot} AS STRING)')} LIKE {lower(self.dialect.string(literal))} ESCAPE '!'"


def among(rows: str, few: str, names: Collection[str]) -> str:
    """Return the rows that equal one of the `few` in those columns.

    `few` is a kept table. Spark knows the size of that, and sends a small one to each task instead of shuffling `rows`.
    """
    return f"(SELECT p.* FROM {rows} p SEMI JOIN {few} o ON {equal(names, 'p', 'o')})"


def equal(names: Collection[str], left: str, right: str) -> str:
    return all_of(f"{left}.{name} = {right}.{name}" for name in names)
