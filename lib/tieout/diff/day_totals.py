"""Counts and sums the source's rows of several days in one query, as the run of each single day would."""

from collections.abc import Collection
from dataclasses import replace
from datetime import date

from tieout.diff import measures
from tieout.diff.comparison import Comparison
from tieout.evidence.records.books import totals_digest
from tieout.model.period import Period
from tieout.model.scope import Scope
from tieout.model.totals import Totals


def source_totals(comparison: Comparison, scope: Scope, days: Collection[date]) -> dict[str, Totals]:
    """Return the scope's totals by `day_label`. On each of `days`, a row is late by that day's own cut-off."""
    control, source = comparison.control, comparison.pair.sides[0]
    periods = [Period.day(day, control.timezone) for day in sorted(days)]
    cutoffs = tuple((period, period.cutoff(control.close_out)) for period in periods)
    reading = source.relation.reading(comparison.pair.plan, cutoffs[0][1] if cutoffs else None)
    with source.snapshot.unchanged(reading, scope):
        found = measures.totals_by_day(source, replace(reading, day_cutoffs=cutoffs), scope, segmented=False)
    return {str(day): Totals() for day in days} | found


def digest_of(totals: Totals) -> str:
    amounts = {currency: group.amount_at_cutoff for currency, group in totals.by_currency().items()}
    return totals_digest(totals.all.rows_at_cutoff, amounts)
