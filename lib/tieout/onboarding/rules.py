"""Proposes `matching` for a bank's lines and a ledger, from a sample of each. A person confirms each rule."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import ROUND_HALF_UP, Decimal
from itertools import product

from tieout.connectors.relation import Relation
from tieout.model.numbers import ZERO, plain
from tieout.model.period import day_of
from tieout.model.plan import MOMENTS, Family
from tieout.model.words import counted
from tieout.onboarding.keys import own_key
from tieout.onboarding.proposals import NUMERIC, ProposedColumn, ProposedShape, Row, number
from tieout.onboarding.samples import first_rows
from tieout.sql.schema import CURRENCY_NAMES, loosely

_SAMPLE_ROWS = 20_000
_FARTHEST = 45  # days between a row and its line
_RIVALS = 100
_FACTORS = ("1", "-1", "0.01", "-0.01")
# As a word of its own, or at the end of a German one. So "Coffee", "Chargeback" and the id "a3fee91" are no charges.
_NAMES_A_CHARGE = "((.*[^a-z0-9])?(bank)?(fees?|charges?|frais)|.*(entgelte?|gebühr(en)?))[0-9]*([^a-z0-9].*)?"
_MOST_PATTERNS = 5
_CENT = Decimal("0.01")


@dataclass(eq=False)
class _Entry:
    row: Row
    day: date
    amount: Decimal


_Value = Callable[[Row], str | None]
_Match = tuple[_Entry, Sequence[_Entry]]  # a line, and the ledger's rows that it settles


@dataclass
class _Left:
    """The sampled rows that no proposed rule has taken yet."""

    lines: list[_Entry]
    rows: list[_Entry]
    sampled: int
    rules: list[str] = field(default_factory=list)

    def take(self, rule: str, matches: Sequence[_Match], *, risk: str = "") -> None:
        """A rule with a `risk` of hiding a fault is written as a comment, for a person to switch on."""
        lags = sorted((line.day - row.day).days for line, rows in matches for row in rows)
        days = f", days: [{min(0, lags[len(lags) // 100])}, {max(0, lags[-1 - len(lags) // 100])}]" if lags else ""
        share = f"would match {len(matches):,} of {self.sampled:,} sampled lines ({len(matches) / self.sampled:.0%})"
        start, warning = ("  # - ", f", {risk}") if risk else ("  - ", "")
        self.rules.append(f"{start}{{{rule}{days}}}  # proposal: it {share}{warning}")
        taken = {each for line, rows in matches for each in (line, *rows)}
        self.lines, self.rows = ([each for each in own if each not in taken] for own in (self.lines, self.rows))

    def pairs(self, ours: _Value, theirs: _Value) -> list[_Match]:
        waiting = defaultdict(list)
        for row in self.rows:
            waiting[theirs(row.row), row.amount].append(row)
        found: list[_Match] = []
        for line in self.lines:
            near = waiting[ours(line.row), line.amount] if ours(line.row) else []
            gaps = [abs((line.day - each.day).days) for each in near[:_RIVALS]]
            if gaps and min(gaps) <= _FARTHEST:
                found.append((line, [near.pop(gaps.index(min(gaps)))]))
        return found


def matching_of(source: Relation, target: Relation) -> ProposedShape | None:
    """Return None unless some rule would match a fifth of the sampled lines."""
    lines, rows = first_rows(source, _SAMPLE_ROWS), first_rows(target, _SAMPLE_ROWS)
    keys = own_key(source, lines), own_key(target, rows)
    amounts = max(_amounts(source, target, lines, rows, keys), key=lambda each: each[0], default=None)
    days = [_named(side, MOMENTS) for side in (source, target)]
    if not (lines and keys[0] and keys[1] and amounts and all(days)):
        return None
    _, amount, value = amounts
    day = ProposedColumn("day", days[0][0], days[1][0], {"as": "date"})
    entries = [ProposedColumn("id", keys[0], keys[1]), day, amount, *_shared(source, target, lines, rows)]
    left = _Left(
        _entries(lines, day.source, lambda row: number(row[amount.source])),
        _entries(rows, day.target, value),
        len(lines),
    )
    used = [{name for entry in entries[3:] for name in entry.columns(side.role)} for side in (source, target)]
    texts = [n for n in _named(source, {Family.TEXT}) if n not in used[0]]
    names = [n for n in _named(target, {Family.TEXT, Family.INTEGER}) if n not in used[1]]
    for name in ("reference", "second_reference"):
        entries += _by_reference(left, name, texts, names)
    entries += _by_batch(left, texts, names)
    has_too_few = 5 * len(left.lines) > 4 * left.sampled
    _charges(left, texts, _named(target, {Family.TEXT}))
    if has_too_few:
        bare = left.pairs(lambda _: "any", lambda _: "any")
        if 5 * len(bare) < left.sampled:
            return None
        left.take("name: bare, same: []", bare)
    elif bare := left.pairs(lambda _: "any", lambda _: "any"):
        left.take("name: bare, same: []", bare, risk="by amount alone, which can hide two swapped rows")
    roles = {"period": day, "amount": amount} | {e.name: e for e in entries if e.name in ("currency", "account")}
    rest = f"  # {counted(len(left.lines), 'sampled line')} and {counted(len(left.rows), 'row')} are left"
    return ProposedShape(
        entries, entries[:1], roles, ["matching:", *left.rules, rest, *_balances(source, lines, day.source)]
    )


def _named(side: Relation, families: frozenset[Family] | set[Family]) -> list[str]:
    """List the side's columns of those types. Those that are named like a booking day come first."""
    names = [name for name in side.schema.readable if side.schema.columns[name].family in families]
    return sorted(names, key=lambda name: not re.search("book|post|paid|^da(y|te)$", loosely(name)))


def _entries(rows: Sequence[Row], day: str, amount: Callable[[Row], Decimal | None]) -> list[_Entry]:
    found = ((row, day_of((row[day] or "")[:10]), amount(row)) for row in rows)
    return [_Entry(row, on, value) for row, on, value in found if on and value is not None]


def _amounts(
    source: Relation, target: Relation, lines: Sequence[Row], rows: Sequence[Row], keys: Sequence[str | None]
) -> Iterator[tuple[int, ProposedColumn, Callable[[Row], Decimal | None]]]:
    """Yield each way to read the ledger's amount, with how many amounts the two sides then share."""
    numbers = [name for name in _named(target, NUMERIC) if name != keys[1]]
    ways: list[tuple[str, str | None, str]] = [(name, None, factor) for name in numbers for factor in _FACTORS]
    ways += [(plus, minus, "1") for plus, minus in product(numbers[:8], repeat=2) if plus != minus]
    for ours in (name for name in _named(source, NUMERIC) if name != keys[0]):
        stated = Counter(number(line[ours]) for line in lines)
        for plus, minus, factor in ways:

            def value(row: Row, plus: str = plus, minus: str | None = minus, factor: str = factor) -> Decimal:
                return ((number(row[plus]) or ZERO) - (number(row[minus or plus]) or ZERO) * bool(minus)) * Decimal(
                    factor
                )

            options: dict[str, str] = {"target_credit": plus, "target_debit": minus} if minus else {}
            options |= {"target_factor": factor} if factor != "1" else {}
            families = source.schema.columns[ours].family, target.schema.columns[plus].family
            options |= {"as": "decimal"} if Family.FLOAT in families else {}
            reasons = ["both sides then carry the bank's sign"] if options.keys() - {"as"} else []
            yield (
                (stated & Counter(map(value, rows))).total(),
                ProposedColumn("amount", ours, plus, options, reasons),
                value,
            )


def _shared(source: Relation, target: Relation, lines: Sequence[Row], rows: Sequence[Row]) -> Iterator[ProposedColumn]:
    """The currency, and the ledger's column that holds the bank's accounts."""
    ours, theirs = (next(filter(None, map(side.schema.find, CURRENCY_NAMES)), None) for side in (source, target))
    if ours and theirs:
        yield ProposedColumn("currency", ours, theirs)
    if account := source.schema.find("account"):
        known = {line[account] for line in lines}
        if name := next((n for n in target.schema.readable if known & {row[n] for row in rows} - {None}), None):
            yield ProposedColumn("account", account, name)


def _by_reference(left: _Left, name: str, texts: Sequence[str], names: Sequence[str]) -> Iterator[ProposedColumn]:
    """A reference is a column of its own, or lies inside a text."""
    tried = []
    for ours, theirs in product(texts, names):
        for pattern in (None, *filter(None, [_pattern([row.row[theirs] for row in left.rows])])):

            def found(row: Row, ours: str = ours, pattern: str | None = pattern) -> str | None:
                match = re.search(pattern, row[ours] or "") if pattern else None
                return match[0] if match else None if pattern else row[ours]

            options = {"source_pattern": pattern} if pattern else {"as": "text"}
            tried.append((left.pairs(found, lambda row, n=theirs: row[n]), ProposedColumn(name, ours, theirs, options)))  # type: ignore[misc]
    matches, entry = max(tried, key=lambda each: len(each[0]), default=([], None))
    if entry and matches:
        left.take(f"name: {name}, same: [{name}]", matches)
        yield entry


def _pattern(values: Sequence[str | None]) -> str | None:
    """Find the pattern of some references: INV-[0-9]+ for INV-1 and INV-777."""
    starts = Counter(
        found[1] for text in values if (found := re.fullmatch(r"([A-Za-z]+[-/ ]?)[0-9][-0-9]*", text or ""))
    )
    if not starts:
        return None
    start = starts.most_common(1)[0][0]
    has_dashes = any("-" in text[len(start) :] for text in values if text and text.startswith(start))
    return start + ("[0-9][-0-9]*" if has_dashes else "[0-9]+")


def _by_batch(left: _Left, texts: Sequence[str], names: Sequence[str]) -> Iterator[ProposedColumn]:
    tried = []
    for ours, theirs in product(texts, names):
        batches = defaultdict(list)
        for row in (row for row in left.rows if row.row[theirs]):
            batches[row.row[theirs]].append(row)
        named = [(line, batches[line.row[ours]]) for line in left.lines if line.row[ours] in batches]
        sums = [(sum((row.amount for row in rows), ZERO), line.amount) for line, rows in named]
        for percent, fixed in _fees(sums):
            fits = (
                total - (abs(total) * percent / 100 + fixed).quantize(_CENT, ROUND_HALF_UP) == net
                for total, net in sums
            )
            matches = [match for match, is_fit in zip(named, fits, strict=True) if is_fit]
            tried.append((matches, percent, fixed, ProposedColumn("batch", ours, theirs, {"as": "text"})))
    if (best := max(tried, key=lambda each: len(each[0]), default=None)) and len(best[0]) > (
        2 if any(best[1:3]) else 0
    ):
        fee = f', fee: {{percent: {plain(best[1])}%, fixed: "{plain(best[2])}"}}' if any(best[1:3]) else ""
        left.take(f"name: batch, same: [batch], many: target{fee}", best[0])
        yield best[3]


def _fees(sums: Sequence[tuple[Decimal, Decimal]]) -> Iterator[tuple[Decimal, Decimal]]:
    """Yield no fee, and then each percentage and fixed part that two of the batches agree on."""
    yield ZERO, ZERO
    sized = sorted({(abs(total), total - net) for total, net in sums if total})
    for (small, low), (large, high) in product(sized[:3], sized[-3:]):
        if small < large:
            percent = (100 * (high - low) / (large - small)).quantize(_CENT)
            fixed = low - (small * percent / 100).quantize(_CENT, ROUND_HALF_UP)
            yield from [(percent, fixed)] if 0 <= percent < 100 and fixed >= 0 else ()


def _charges(left: _Left, texts: Sequence[str], memos: Sequence[str]) -> None:
    """Only a person can tell the bank's fee from a delivery fee that the books have lost, so this stays a comment."""
    lines, source_like = _like_charges(left.lines, texts)
    if lines:
        usual = sorted(abs(line.amount) for line in lines)[len(lines) // 2]
        small: list[_Match] = [(line, []) for line in lines if abs(line.amount) <= 2 * usual]
        most = max(abs(line.amount) for line, _ in small)
        rows, target_like = _like_charges(left.rows, memos)
        likes = f"source_like: {source_like}" + f", target_like: {target_like}" * bool(rows)
        risk = "which then need no entry in the books. Remove the first # if these are the bank's own charges"
        left.take(f'name: charges, {likes}, charges_up_to: "{plain(most)}"', small, risk=risk)


def _like_charges(entries: Sequence[_Entry], columns: Sequence[str]) -> tuple[list[_Entry], str]:
    """Find the column that most often names a charge. Return those entries, and their patterns as YAML."""
    tried = []
    for name in columns:
        found = {each: like for each in entries if (like := _like_a_charge(each.row[name] or ""))}
        likes = [like for like, _ in Counter(found.values()).most_common(_MOST_PATTERNS)]
        tried.append(([each for each in found if found[each] in likes], json.dumps({name: likes}, ensure_ascii=False)))
    return max(tried, key=lambda each: len(each[0]), default=([], ""))


def _like_a_charge(text: str) -> str | None:
    """Return "account fee *" for "Account fee 09/2026". A shorter pattern, such as "*fee*", would fit "Coffee" too."""
    found = re.fullmatch(_NAMES_A_CHARGE, text.lower())
    if not found:
        return None
    following = found[0][found.end(1) :][:1]
    return re.sub("[0-9*]+", "*", f"{found[1]}{following}*" if following else found[1])


def _balances(source: Relation, lines: Sequence[Row], day: str) -> Iterator[str]:
    """Only the books can say where they stood, so this stays a comment."""
    if (stated := source.snapshot.stated) and lines:
        yield "# To tie balances too, give the books' own at the end of the day before. These are the bank's:"
        yield f"# starts_on: {min(str(line[day]) for line in lines)}"
        figures = ", ".join(f'"{each.account} {each.currency}": "{each.opening}"' for each in stated.accounts)
        yield f"# balances: {{opening: {{{' '.join(figures.split())}}}, opening_items: []}}"
