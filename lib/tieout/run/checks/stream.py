"""The checks of a stream's run: one for each episode of drift, and one for what has healed."""

from collections.abc import Iterator
from decimal import Decimal

from tieout.evidence.records.check import Check
from tieout.evidence.records.drift import Drift
from tieout.model.discrepancy import Cause, Class
from tieout.model.numbers import money, percent_text
from tieout.model.record import Money
from tieout.model.verdict import Metric, Status


class EpisodeCheck(Check):
    key: str | None
    currency: str | None
    keys: int
    class_: Class
    cause: Cause
    amount_delta: Money | None


class HealingCheck(Check):
    keys: int
    episodes: tuple[str, ...]


def episodes(drift: Drift) -> Iterator[Check]:
    for episode in drift.episodes:
        delta, source = episode.amount_delta, episode.source
        yield EpisodeCheck(
            metric_type=Metric.DRIFT,
            status=Status.FAIL,
            source_value=source,
            target_value=episode.target,
            delta_abs=None if delta is None else money(delta.copy_abs()),
            delta_pct=None if delta is None or source is None else percent_text(delta, Decimal(source)),
            threshold_pct=None,
            incident_id=episode.incident_id,
            key=episode.key,
            currency=episode.currency,
            keys=episode.keys,
            class_=episode.class_,
            cause=episode.cause,
            amount_delta=delta,
        )


def healing(drift: Drift, healed_keys: int) -> Iterator[Check]:
    if healed_keys:
        yield HealingCheck.of(
            Check.of_figures(Metric.DRIFT_HEALED, Status.PASS), keys=healed_keys, episodes=drift.healed
        )
