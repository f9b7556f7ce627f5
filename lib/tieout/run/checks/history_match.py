"""The check of a day against the control's own history, for the bug that is on both sides. It only warns."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal

from tieout.control.control import LEAST_SHIFT, Thresholds
from tieout.evidence.records.books import Books
from tieout.evidence.records.check import Check, Movement, Plot
from tieout.model.forecast import Forecast, forecast
from tieout.model.numbers import plain
from tieout.model.verdict import Metric, Status

FEWEST_DAYS, WINDOW_DAYS = 28, 56
_CHANCE = 0.004  # of a false warning on a day, shared among its figures
_PLOTTED = 3
_ALL = "all segments"
_Name = tuple[str, str | None, str]  # a segment, a currency and a measure


@dataclass(frozen=True)
class _Judged:
    name: _Name
    value: float
    fit: Forecast
    margin: float  # all three as logarithms

    @property
    def shift(self) -> float:
        return self.value - self.fit.expected

    @property
    def finding(self) -> str:
        return f"{self.name[2]} is {abs(math.expm1(self.shift)):.1%} {'above' if self.shift > 0 else 'below'} its usual"


def history_match(day: date, today: Books, signed: Mapping[date, Books], thresholds: Thresholds) -> Iterator[Check]:
    earlier = {(then - day).days: books for then, books in sorted(signed.items()) if then < day}
    if thresholds.history != "off":
        yield against_history(day, today, earlier, thresholds)


def against_history(day: date, today: Books, earlier: Mapping[int, Books], thresholds: Thresholds) -> Check:
    """`earlier` are by their distance from `day`, so -1 is the day before."""
    least = thresholds.history if isinstance(thresholds.history, Decimal) else LEAST_SHIFT
    check = Check.of(Check.of_figures(Metric.HISTORY, Status.PASS), threshold_pct=plain(least))
    if len(earlier) < FEWEST_DAYS:
        return Check.of(check, note=f"it judges once it has {FEWEST_DAYS} days, and has {len(earlier)}")
    ours, past = _figures(today, thresholds), dict[_Name, dict[int, float]]()
    for at, books in earlier.items():
        for name, value in _figures(books, thresholds).items():
            past.setdefault(name, {})[at] = value
    fits = {name: fit for name in ours if len(past.get(name, ())) >= FEWEST_DAYS and (fit := forecast(past[name]))}
    judged = [
        _Judged(name, ours[name], fit, max(fit.margin(_CHANCE / len(fits)), math.log1p(float(least) / 100)))
        for name, fit in fits.items()
    ]
    judged.sort(key=lambda each: -abs(each.shift) / (each.margin or 1))
    moved = [each for each in judged if abs(each.shift) > each.margin + 1e-9]
    findings = [Movement(segment=each.name[0], currency=each.name[1], finding=each.finding) for each in moved]
    # Only a figure that was there on every day, since a small segment comes and goes.
    gone = (name for name, days in past.items() if name not in ours and len(days) == len(earlier))
    findings += [
        Movement(segment=name[0], currency=name[1], finding=f"{name[2]} has fallen to next to nothing") for name in gone
    ]
    plotted = moved[:_PLOTTED] or [each for each in judged if each.name[0] == _ALL][:_PLOTTED]
    return Check.of(
        check,
        status=Status.WARN if findings else Status.PASS,
        delta_pct=f"{abs(math.expm1(judged[0].shift)) * 100:.2f}" if judged else None,
        findings=findings,
        plots=[_plot(day, each, past[each.name]) for each in plotted],
    )


def _figures(books: Books, thresholds: Thresholds) -> dict[_Name, float]:
    """Return the day's figures as logarithms, so that growth is a straight line. A segment is held against the others,
    since a busy day lifts them all."""
    values: dict[_Name, float] = {(_ALL, None, "the count"): books.source_rows}
    values |= {(_ALL, each.currency, "the sum"): abs(float(each.source)) for each in books.amounts}
    for each in books.segments or ():
        if each.rows >= thresholds.min_group_size:
            amount, place = abs(float(each.amount)), (each.segment, each.currency)
            others = abs(values.get((_ALL, each.currency, "the sum"), 0) - amount)
            values[*place, "the mean amount"] = amount / max(each.rows, 1)
            if each.rows < books.source_rows:
                values[*place, "its count against the others"] = each.rows / (books.source_rows - each.rows)
            if others > amount * 1e-9:
                values[*place, "its sum against the others"] = amount / others
    return {name: math.log(value) for name, value in values.items() if value > 0}


def _plot(day: date, judged: _Judged, past: Mapping[int, float]) -> Plot:
    def text(logarithm: float) -> str:
        return plain(Decimal(f"{math.exp(logarithm):.6g}"))

    segment, currency, measure = judged.name
    return Plot(
        title=", ".join(filter(None, (segment, currency, measure))),
        values={str(day + timedelta(days=at)): text(value) for at, value in {**past, 0: judged.value}.items()},
        low=text(judged.fit.expected - judged.margin),
        high=text(judged.fit.expected + judged.margin),
    )
