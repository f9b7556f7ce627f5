"""The geometry of the reports' charts. Floats place the marks; every printed figure stays exact."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from itertools import accumulate, pairwise

from tieout.evidence.records.books import Amounts
from tieout.evidence.records.check import Plot
from tieout.model.bridge import Line
from tieout.model.discrepancy import Cause
from tieout.model.numbers import ZERO, minus, plus, total
from tieout.model.words import in_plain_words

_MAX_BARS = 10
_MAX_STEPS = 12


@dataclass(frozen=True)
class WaterfallStep:
    """One row of a waterfall: a total, or a change. Places are in percent of the track."""

    label: str
    net: Decimal = ZERO
    rows: int | None = None
    gross: Decimal | None = None
    total: Decimal | None = None
    left: float = 0
    width: float = 0


def waterfall(
    amounts: Amounts, lines: Sequence[Line], tolerated: Decimal | None, *, complete: bool
) -> list[WaterfallStep]:
    """The steps from the source's total to the target's, on an axis that starts at the source's."""
    steps = _steps([line for line in lines if line.currency == amounts.currency])
    if tolerated:
        steps.append(WaterfallStep("Inside a tolerance", tolerated))
    if rest := minus(amounts.delta, total(step.net for step in steps)):
        elsewhere = "Rows in another currency on the other side, inside a tolerance, or with a repeated key"
        steps.append(WaterfallStep(elsewhere if complete else "In rows that were not compared", rest))
    levels = [float(level) for level in accumulate((step.net for step in steps), plus, initial=ZERO)]
    places = [100 * (level - min(levels)) / ((max(levels) - min(levels)) or 1) for level in levels]
    return [
        WaterfallStep("Source total", total=amounts.source, left=places[0]),
        *(
            replace(step, left=min(a, b), width=abs(b - a))
            for step, (a, b) in zip(steps, pairwise(places), strict=True)
        ),
        WaterfallStep("Target total", total=amounts.target, left=places[-1]),
    ]


def _steps(lines: list[Line]) -> list[WaterfallStep]:
    """A step for each class and cause, the largest first."""
    by_label: dict[str, list[Line]] = {}
    for line in lines:
        cause = "" if line.cause in (Cause.UNKNOWN, Cause.ARRIVED_AFTER_CUTOFF) else f": {line.cause.replace('_', ' ')}"
        by_label.setdefault(
            in_plain_words(line.class_) + cause + (f", waived by {line.waiver}" if line.waiver else ""), []
        ).append(line)
    ranked = sorted(by_label.items(), key=lambda step: total(line.gross for line in step[1]), reverse=True)
    if len(ranked) > _MAX_STEPS:
        ranked[_MAX_STEPS:] = [("Smaller kinds", [line for _, some in ranked[_MAX_STEPS:] for line in some])]
    return [
        WaterfallStep(
            label, total(each.net for each in some), sum(each.rows for each in some), total(each.gross for each in some)
        )
        for label, some in ranked
    ]


@dataclass(frozen=True)
class Bars:
    bars: list[tuple[str, int, float]]  # each one's label, count and width
    left_out: int


def bars(counts: Mapping[str, int]) -> Bars:
    top = Counter(counts).most_common(_MAX_BARS)
    return Bars([(label, count, 100 * count / top[0][1]) for label, count in top], len(counts) - len(top))


@dataclass(frozen=True)
class CalendarDay:
    """One day of a calendar."""

    day: date
    state: str = "not due"
    run: str | None = None  # that it links to
    failed_run: str | None = None  # if it has passed after a failure
    by_a_longer_run: bool = False  # it has passed, and had no daily run

    @property
    def look(self) -> str:
        return "recovered" if self.failed_run else "longer" if self.by_a_longer_run else self.state.replace(" ", "-")

    @property
    def said(self) -> str:
        return f"{self.day}: {'passed after a failure' if self.failed_run else self.state}"


def months(days: Sequence[date], due: Sequence[CalendarDay]) -> list[list[CalendarDay]]:
    """Each of the days, month by month."""
    known = {square.day: square for square in due}
    by_month: dict[int, list[CalendarDay]] = {}
    for day in days:
        by_month.setdefault(day.month, []).append(known.get(day, CalendarDay(day)))
    return list(by_month.values())


@dataclass(frozen=True)
class DriftPoint:
    at: int  # its place among the days
    day: str
    delta: Decimal
    share: float  # in percent of the day's source total
    month: float  # the sum since the month began
    allowance: float


@dataclass
class DriftChart:
    currency: str | None
    limit: float
    points: list[DriftPoint] = field(default_factory=list)

    @property
    def total(self) -> Decimal:
        return total(point.delta for point in self.points)

    @property
    def share_scale(self) -> float:
        return 1.15 * max([self.limit, *(abs(point.share) for point in self.points)]) or 1

    @property
    def money_scale(self) -> float:
        return 1.15 * max([0, *(max(abs(point.month), point.allowance) for point in self.points)]) or 1


def drift(
    days: Mapping[str, Sequence[Amounts]], currency: str | None, percent: Decimal, cap: Decimal | None
) -> DriftChart:
    """Each day's unexplained difference against `percent`, and its running sum against the month's allowance."""
    chart = DriftChart(currency, float(percent))
    in_month = largest = ZERO
    for position, (day, every) in enumerate(days.items()):
        if day.endswith("-01"):
            in_month = largest = ZERO
        for amounts in (each for each in every if each.currency == currency):
            delta, source = amounts.unexplained, amounts.source.copy_abs()
            in_month, largest = plus(in_month, delta), max(largest, source)
            share = 100 * float(delta) / float(source) if source else 0.0
            allowance = float(largest) * chart.limit / 100 if cap is None else float(cap)
            chart.points.append(DriftPoint(position, day, delta, share, float(in_month), allowance))
    return chart


@dataclass(frozen=True)
class Trend:
    """Each place is a share of the chart's width, or of its height from the top."""

    plot: Plot
    points: list[tuple[float, float]]
    band: tuple[float, float]
    scale: tuple[str, str]  # the top and the bottom


def trend(plot: Plot) -> Trend:
    values = {date.fromisoformat(day).toordinal(): float(text) for day, text in sorted(plot.values.items())}
    figures = sorted([*plot.values.values(), plot.low, plot.high], key=float)
    top, span, first = float(figures[-1]), float(figures[-1]) - float(figures[0]) or 1, min(values)
    points = [((day - first) / (max(values) - first or 1), (top - value) / span) for day, value in values.items()]
    high, low = ((top - float(text)) / span for text in (plot.high, plot.low))
    return Trend(plot, points, (high, low), (f"{Decimal(figures[-1]):,f}", f"{Decimal(figures[0]):,f}"))
