"""Periods, exact numbers and verdicts."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from statistics import quantiles

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tieout.errors import ControlError
from tieout.evidence.retention import years_after
from tieout.model.bridge import Bridge, Line
from tieout.model.distribution import RankedAmount, percentile
from tieout.model.headline import headline
from tieout.model.numbers import minus, plain, total
from tieout.model.period import Period
from tieout.model.totals import Group, Totals, merged
from tieout.model.verdict import verdict


def test_money_keeps_every_digit():
    assert plain(minus(Decimal("1" + "0" * 37), Decimal("1e-18"))) == "9" * 37 + "." + "9" * 18


def test_no_checks_are_no_pass():
    assert verdict([]) == "error"


@pytest.mark.parametrize(("day", "hours"), [(date(2026, 3, 29), 23), (date(2026, 10, 25), 25), (date(2026, 8, 14), 24)])
def test_a_business_day_follows_the_clocks_and_its_hours_cover_it(day, hours):
    period = Period.day(day, "Europe/Berlin")
    assert period.end - period.start == timedelta(hours=hours)
    assert period.cutoff(timedelta(hours=4)) - period.end == timedelta(hours=4)
    parts = [Period.day(day, "Europe/Berlin", hour) for hour in range(24) if (hours, hour) != (23, 2)]
    assert [part.start for part in parts] == [period.start, *(part.end for part in parts[:-1])]
    assert parts[-1].end == period.end


def test_the_last_closed_day_turns_at_the_cut_off():
    closing, wait = datetime(2026, 8, 15, 4, tzinfo=UTC), timedelta(hours=4)
    assert Period.last_closed_day(closing, "UTC", wait).label == "2026-08-14"
    assert Period.last_closed_day(closing - timedelta(microseconds=1), "UTC", wait).label == "2026-08-13"


@pytest.mark.parametrize(
    ("label", "days"), [("2028Q1", 91), ("2026Q4", 92), ("2026-08-01..2026-08-03", 3), ("2026-08-14T05", 1)]
)
def test_labels_round_trip(label, days):
    period = Period.parse(label, "UTC")
    assert (period.label, len(period.days())) == (label, days)


@pytest.mark.parametrize("label", ["2026Q5", "14.08.2026", "2026-08-03..2026-08-01", "2026-03-29T02", "2026-08-14T24"])
def test_a_period_that_does_not_exist_is_refused(label):
    with pytest.raises(ControlError):
        Period.parse(label, "Europe/Berlin")


def test_retention_is_in_calendar_years():
    assert years_after(datetime(2028, 2, 29, tzinfo=UTC), 7).date() == date(2035, 3, 1)


@given(st.lists(st.integers(-50, 50), min_size=2, max_size=60))
def test_percentiles_are_those_of_percentile_cont(values):
    ranks = [RankedAmount(Decimal(v), values.count(v), sum(x <= v for x in values), len(values)) for v in set(values)]
    expected = quantiles(map(Fraction, values), n=100, method="inclusive")
    assert [percentile(ranks, 50), percentile(ranks, 95)] == [expected[49], expected[94]]


@given(st.lists(st.tuples(st.sampled_from("AB"), st.decimals(-(10**30), 10**30, places=9))), st.integers(0, 9))
def test_merged_parts_equal_the_whole(rows, cut):
    def totals(some):
        return merged(Totals((Group(segment=(segment,), rows=1, amount=amount),)) for segment, amount in some)

    whole = merged([totals(rows[:cut]), totals(rows[cut:])])
    assert whole.by_segment() == totals(rows).by_segment()
    assert (whole.rows, whole.all.amount) == (len(rows), total(amount for _, amount in rows))


def test_the_headline_names_the_main_cause_and_where():
    def line(class_, cause, columns, segment, rows, lost):
        return Line(
            class_=class_,
            cause=cause,
            columns=columns,
            segment=segment,
            currency=None,
            rows=rows,
            net=-lost,
            gross=lost,
        )

    lines = [
        line("value_mismatch", "truncation", "amount", country, 9, n)
        for country, n in (("DE", 500), ("AT", 300), ("CH", 197))
    ]
    lost = line("missing_in_target", "unknown", "", "US", 1, 3)
    assert headline(Bridge((*lines, lost), failures_by_day={"2026-08-14": 28}), "amount", " to cents", ["country"]) == (
        "28 rows of 2026-08-14 differ in amount, by 1,000.00 gross. "
        "Main cause, with 99.7% of the money: amount truncated to cents (country DE, AT and CH)."
    )
    one = line("value_mismatch", "unknown", "several columns", "25", 1, 0)
    assert headline(Bridge((one,), {"email": 1, "phone": 1}), None, "", ["store_id"]) == (
        "1 row differs in email and phone. Cause unknown (store_id 25)."
    )
