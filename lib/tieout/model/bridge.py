"""The bridge from the source's total to the target's, and the one sentence that tells its story."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal

from tieout.model.discrepancy import NO_FAILURES, PHRASES, UNMATCHED, Cause, Class
from tieout.model.numbers import ZERO, grouped, percent, total
from tieout.model.period import UNDATED
from tieout.model.plan import Role
from tieout.model.record import Money, Record

_MAX_LINES = 200
_MAX_DAYS = 400
_MAX_CURRENCIES = 4


class Line(Record):
    """The discrepancies of one class, cause, column, segment and currency, added up."""

    class_: Class
    cause: Cause
    columns: str
    segment: str | None
    currency: str | None
    rows: int
    net: Money
    gross: Money
    waiver: str | None = None  # that covers them

    @property
    def phrase(self) -> str:
        return PHRASES.get(self.cause, PHRASES[self.class_]).format(self.columns)


class StoredBridge(Record):
    """A bridge as a manifest holds it."""

    lines: tuple[Line, ...]
    by_column: dict[str, int]
    by_day: dict[str, int]


@dataclass(frozen=True)
class Bridge:
    """All of a run's discrepancies, added up."""

    lines: tuple[Line, ...] = ()  # largest first
    by_column: dict[str, int] = field(default_factory=dict)
    by_day: dict[str, int] = field(default_factory=dict)
    longest_latency: int | None = None  # seconds
    aside_rows_net: int = 0  # what late and waived rows add to the target's count less the source's
    failures_by_day: dict[str, int] = field(default_factory=dict)  # by `day_label`
    further: dict[str, "Bridge"] = field(default_factory=dict)  # of each amount but the first

    @property
    def rows(self) -> int:
        return sum(line.rows for line in self.lines)

    @property
    def net(self) -> Decimal:
        return total(line.net for line in self.lines)

    @property
    def by_class(self) -> dict[Class, int]:
        counts: Counter[Class] = Counter()
        for line in self.lines:
            counts[line.class_] += line.rows
        return dict(counts.most_common())

    @property
    def failures(self) -> list[Line]:
        return [line for line in self.lines if line.class_ not in NO_FAILURES and not line.waiver]

    @property
    def wrong_rows(self) -> int:
        return sum(line.rows for line in self.failures)

    @property
    def gross_by_currency(self) -> dict[str | None, Decimal]:
        """The money of the failures."""
        currencies = dict.fromkeys(line.currency for line in self.failures)
        return {name: total(line.gross for line in self.failures if line.currency == name) for name in currencies}

    @property
    def late(self) -> list[Line]:
        return [line for line in self.lines if line.class_ is Class.LATE_ARRIVAL]

    @property
    def aside(self) -> list[Line]:
        """What counts and sums are judged without, beside the rows that were in flight."""
        return [line for line in self.lines if line.class_ is Class.LATE_ARRIVAL or line.waiver]

    def with_money(self) -> "Bridge":
        return Bridge(tuple(line for line in self.lines if line.gross))

    def stored(self) -> StoredBridge:
        """The bridge at a bounded size: the smallest lines lose their segment and columns, and keep their money."""
        rest: dict[tuple[Class, Cause, str | None, str | None], list[Line]] = {}
        for line in self.lines[_MAX_LINES:]:
            rest.setdefault((line.class_, line.cause, line.currency, line.waiver), []).append(line)
        folded = [
            Line(
                class_=class_,
                cause=cause,
                columns="",
                segment="(other segments)",
                currency=currency,
                rows=sum(line.rows for line in lines),
                net=total(line.net for line in lines),
                gross=total(line.gross for line in lines),
                waiver=waiver,
            )
            for (class_, cause, currency, waiver), lines in rest.items()
        ]
        by_day = dict(sorted(Counter(self.by_day).most_common(_MAX_DAYS)))
        return StoredBridge(lines=(*self.lines[:_MAX_LINES], *folded), by_column=self.by_column, by_day=by_day)

    def worst_segment(self) -> str | None:
        weights: dict[str, list[Line]] = {}
        for line in self.failures:
            if line.segment is not None:
                weights.setdefault(line.segment, []).append(line)
        by_money = len({line.currency for line in self.failures}) == 1
        return max(weights, key=lambda name: _weight(weights[name])[0 if by_money else 1 :], default=None)

    def headline(self, amount: str | None, precision: str) -> str | None:
        """One sentence that names the main cause and where it lies. Its share is of the gross gap, so that
        differences which cancel out still count. `precision` is to what any rounding of the `amount` was."""
        lines = self.failures
        if not lines:
            return None
        by_money = len({line.currency for line in lines}) == 1 and any(line.gross for line in lines)
        stories: dict[str, list[Line]] = {}
        for line in lines:
            stories.setdefault(line.phrase, []).append(line)

        def size(some: list[Line]) -> Decimal:
            return _weight(some)[0] if by_money else Decimal(_weight(some)[1])

        phrase, main = max(stories.items(), key=lambda story: size(story[1]))
        if main[0].columns == amount and main[0].cause in (Cause.TRUNCATION, Cause.ROUNDING):
            phrase += precision
        share = (
            "All"
            if size(main) == size(lines)
            else f"{min(percent(size(main), size(lines)) or ZERO, Decimal('99.9')):.1f}%"
        )
        gaps = in_words(self.gross_by_currency)
        whole = f"the gap ({gaps} gross) is" if by_money else f"the discrepancies{f' ({gaps} gross)' * bool(gaps)} are"
        return f"{share} of {whole} {phrase}{_where(main)}."


def unmatched_headline(
    bridge: Bridge, money_open: Mapping[str | None, Decimal], names: Mapping[Role, str]
) -> str | None:
    """Under `matching`, a cent's difference leaves two whole rows over, so shares of money would mislead."""
    counts: Counter[Class] = Counter()
    for line in bridge.failures:
        counts[line.class_] += line.rows
    kinds = ", ".join(
        f"{count:,} {UNMATCHED[name].format(source=names['source'], target=names['target'])}"
        for name, count in counts.most_common()
    )
    days = sorted(bridge.failures_by_day)
    when = f" of {days[0]}" + (f" to {days[-1]}" if len(days) > 1 else "") if days and UNDATED not in days else ""
    money = f" ({words} open)" if (words := in_words(money_open)) else ""
    return f"{counts.total():,} row(s){when}{money} are unmatched: {kinds}." if counts else None


def in_words(amounts: Mapping[str | None, Decimal]) -> str:
    """Each currency's amount, the largest figure first. They are never added together."""
    ranked = sorted((each for each in amounts.items() if each[1]), key=lambda each: (-abs(each[1]), each[0] or ""))
    named = [grouped(value, name) for name, value in ranked[:_MAX_CURRENCIES]]
    more = len(ranked) - len(named)
    return "; ".join([*named, *([f"{more} more currencies"] if more else [])])


def _weight(lines: list[Line]) -> tuple[Decimal, int]:
    return total(line.gross for line in lines), sum(line.rows for line in lines)


def _where(lines: list[Line]) -> str:
    segments = list(dict.fromkeys(line.segment for line in lines if line.segment is not None))
    if not segments:
        return ""
    if len(segments) > 5:
        return f", across {len(segments)} segments and most in {segments[0]}"
    return f", all in {', '.join(segments[:-1])}{' and ' if len(segments) > 1 else ''}{segments[-1]}"
