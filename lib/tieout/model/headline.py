"""The first thing that is said of a failed run: its days, its rows, their columns and their money, and then why."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from decimal import Decimal

from tieout.model.bridge import SEVERAL_COLUMNS, Bridge, Line
from tieout.model.discrepancy import UNMATCHED, Cause, Class
from tieout.model.numbers import ZERO, in_words, percent, total
from tieout.model.period import UNDATED
from tieout.model.plan import Role
from tieout.model.words import counted, listed_in_words


def headline(bridge: Bridge, amount: str | None, precision: str, segments: Sequence[str]) -> str | None:
    """Explain a failure in a sentence or two. For example: 27 rows of 2026-08-14 differ in amount, by 9.97 EUR gross.
    Cause: amount truncated (country DE).

    The money is gross, so that differences which cancel out still count. `precision` says to what any rounding of the
    `amount` was, and `segments` are the names of those columns.
    """
    lines = bridge.failures
    if not lines:
        return None
    columns = [name for line in lines for name in _columns(line, bridge)]
    rows = f"{counted(bridge.wrong_rows, 'row')}{_days(bridge)} {'differs' if bridge.wrong_rows == 1 else 'differ'}"
    rows += f" in {listed_in_words(list(dict.fromkeys(columns)))}" if columns else ""
    rows += f", by {money} gross" if (money := in_words(bridge.gross_by_currency)) else ""
    return f"{rows}. {_cause(lines, amount, precision, segments)}."


def unmatched_headline(
    bridge: Bridge, money_open: Mapping[str | None, Decimal], names: Mapping[Role, str]
) -> str | None:
    """Under `matching`, a cent's difference leaves two whole rows over, so shares of money would mislead."""
    counts: Counter[Class] = Counter()
    for line in bridge.failures:
        counts[line.class_] += line.rows
    if not counts:
        return None
    kinds = ", ".join(
        f"{count:,} {UNMATCHED[name].format(source=names['source'], target=names['target'])}"
        for name, count in counts.most_common()
    )
    money = f" ({words} open)" if (words := in_words(money_open)) else ""
    rows = counts.total()
    return f"{counted(rows, 'row')}{_days(bridge)}{money} {'is' if rows == 1 else 'are'} unmatched: {kinds}."


def _days(bridge: Bridge) -> str:
    days = sorted(bridge.failures_by_day)
    if not days or UNDATED in days:
        return ""
    return f" of {days[0]}" + (f" to {days[-1]}" if len(days) > 1 else "")


def _columns(line: Line, bridge: Bridge) -> list[str]:
    return list(bridge.by_column) if line.columns == SEVERAL_COLUMNS else [line.columns] if line.columns else []


def _cause(lines: Sequence[Line], amount: str | None, precision: str, segments: Sequence[str]) -> str:
    by_money = len({line.currency for line in lines}) == 1 and any(line.gross for line in lines)

    def size(some: Sequence[Line]) -> Decimal:
        return total(line.gross if by_money else Decimal(line.rows) for line in some)

    if all((line.class_, line.cause) == (Class.VALUE_MISMATCH, Cause.UNKNOWN) for line in lines):
        return f"Cause unknown{_where(lines, segments)}"
    by_phrase = defaultdict(list)
    for line in lines:
        by_phrase[line.phrase].append(line)
    phrase, main = max(by_phrase.items(), key=lambda each: size(each[1]))
    if main[0].columns == amount and main[0].cause in (Cause.TRUNCATION, Cause.ROUNDING):
        phrase += precision
    if len(by_phrase) == 1:
        return f"Cause: {phrase}{_where(main, segments)}"
    share = percent(size(main), size(lines)) or ZERO
    share_text = "all" if share == 100 else f"{min(share, Decimal('99.9')):.1f}%"
    return f"Main cause, with {share_text} of the {'money' if by_money else 'rows'}: {phrase}{_where(main, segments)}"


def _where(lines: Sequence[Line], segments: Sequence[str]) -> str:
    values = list(dict.fromkeys(line.segment for line in lines if line.segment is not None))
    return f" ({' / '.join(segments)} {listed_in_words(values)})" if values else ""
