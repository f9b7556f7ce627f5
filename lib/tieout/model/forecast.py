"""What a daily figure should be today, by its weekday and its trend, and how sure that is."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist, fmean, median

_WEEK = 7
_OUTLIER = 6  # median deviations, which is four standard ones


@dataclass(frozen=True)
class Forecast:
    expected: float
    spread: float  # the standard error of one new day
    freedom: int

    def margin(self, chance: float) -> float:
        """How far off an ordinary day is with just that chance: Student's t, by its Cornish-Fisher series."""
        z, freedom = NormalDist().inv_cdf(1 - chance / 2), self.freedom
        return self.spread * (z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2))


def forecast(past: Mapping[int, float]) -> Forecast | None:
    """Predict day 0 from the days before it, by least squares. A holiday or an earlier fault is left out of the fit."""
    days = dict(past)
    for _ in range(3):
        levels, slope = _fit(days)
        off = {day: value - levels[day % _WEEK] - slope * day for day, value in days.items()}
        worst, usual = max(off, key=lambda day: abs(off[day])), median(map(abs, off.values()))
        if abs(off[worst]) <= _OUTLIER * usual + 1e-12:
            break
        del days[worst]
    levels, slope = _fit(days)
    same, freedom = [day for day in days if day % _WEEK == 0], len(days) - len(levels) - 1
    if len(same) < 2 or freedom < _WEEK:
        return None
    variance = sum((value - levels[day % _WEEK] - slope * day) ** 2 for day, value in days.items()) / freedom
    reach = fmean(same) ** 2 / sum(offset**2 for offset in _from_their_weekday({day: day for day in days}).values())
    return Forecast(levels[0], math.sqrt(variance * (1 + 1 / len(same) + reach)), freedom)


def _fit(days: Mapping[int, float]) -> tuple[dict[int, float], float]:
    """Each weekday's level at day 0, and the slope that they share."""
    across, up = _from_their_weekday({day: day for day in days}), _from_their_weekday(days)
    slope = sum(across[day] * up[day] for day in days) / (sum(each**2 for each in across.values()) or 1)
    return _by_weekday({day: value - slope * day for day, value in days.items()}), slope


def _by_weekday(days: Mapping[int, float]) -> dict[int, float]:
    values = defaultdict(list)
    for day, value in days.items():
        values[day % _WEEK].append(value)
    return {weekday: fmean(each) for weekday, each in values.items()}


def _from_their_weekday(days: Mapping[int, float]) -> dict[int, float]:
    means = _by_weekday(days)
    return {day: value - means[day % _WEEK] for day, value in days.items()}
