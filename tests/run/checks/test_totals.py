"""Sums, and drift over a month."""

from decimal import Decimal

import pytest

from tieout.control.control import Thresholds
from tieout.model.numbers import ZERO
from tieout.model.totals import Group
from tieout.run.checks.month_to_date import EarlierDay, drift_check
from tieout.run.checks.totals import sum_check

LIMIT = Thresholds(sum="0.01%")


def summed(source, target, limit=LIMIT):
    return sum_check(Group(amount=Decimal(source)), Group(amount=Decimal(target)), ZERO, limit)


def test_the_figures_of_a_sum_check():
    check = summed("12450231.45", "12450239.12")
    assert (check.status, check.delta_abs, check.delta_pct[:9], check.threshold_pct) == (
        "pass",
        "7.67",
        "0.0000616",
        "0.01",
    )


@pytest.mark.parametrize(
    ("source", "target", "status"),
    [
        ("10000", "10001", "pass"),
        ("10000", "10001." + "0" * 40 + "1", "fail"),
        ("-10000", "-9999", "pass"),
        ("0", "0.0001", "fail"),
        ("0", "0", "pass"),
    ],
)
def test_a_sum_is_judged_on_exact_values(source, target, status):
    assert summed(source, target).status == status


def test_a_cap_in_money_binds_beside_the_percentage():
    assert summed("1000000000", "1000000051", Thresholds(sum="0.01%", sum_cap=50)).status == "fail"


def test_a_truncation_that_slips_under_each_day_fails_on_the_second():
    day, lost, limit = Decimal(12_450_000), Decimal(-5940), Thresholds(sum="0.05%")
    assert summed(day, day + lost, limit).status == drift_check([], day, lost, limit).status == "pass"
    assert drift_check([EarlierDay(day, lost, True)], day, lost, limit).status == "fail"
    assert drift_check([EarlierDay(day, lost, True)], day, -lost, limit).status == "pass"
    assert drift_check([EarlierDay(day, lost * 99, False)], day, lost, limit).status == "warn"
