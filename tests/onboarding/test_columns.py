"""`init` pairs a renamed column however wrong its values are, and invents no pair."""

import random
from datetime import date, datetime, timedelta

import pytest

from tieout.model.plan import ColumnType, Family
from tieout.onboarding.amounts import split_amounts
from tieout.onboarding.columns import entries
from tieout.sql.engines.spark import Spark
from tieout.sql.schema import Schema

AMOUNTS = random.Random(1).sample(range(100, 9999), 40)
OTHERS = random.Random(2).sample(range(100, 9999), 40)
MOMENTS = [datetime.fromisoformat("2026-08-01") + timedelta(minutes=n) for n in AMOUNTS]
LATER = [each + timedelta(hours=2) for each in MOMENTS]
DAYS = [each.date() for each in MOMENTS]
FAMILIES = {date: Family.DATE, datetime: Family.TIMESTAMP, int: Family.INTEGER, float: Family.DECIMAL, str: Family.TEXT}


def paired(source, target):
    """Each side is its columns' values by their names. Return the partner and the options of each of the source's."""
    schemas = {"source": schema_of(source), "target": schema_of(target)}
    pairs = list(zip(rows_of(source), rows_of(target), strict=True))
    found = entries(*schemas.values(), {}, pairs)
    split_amounts(found, schemas, {}, pairs)
    return {entry.source: (entry.target, entry.options) for entry in found}


def schema_of(columns):
    types = {name: ColumnType(FAMILIES[type(values[0])], "a type") for name, values in columns.items()}
    return Schema("source", Spark(), "UTC", types, types.get)


def rows_of(columns):
    return [dict(zip(columns, map(str, row), strict=True)) for row in zip(*columns.values(), strict=True)]


def times(factor, values=AMOUNTS):
    return [round(value * float(factor), 2) for value in values]


@pytest.mark.parametrize(
    ("source", "target", "partner"),
    [
        ({"fare": times(1)}, {"paid": times(1.08), "miles": times(1, OTHERS)}, "paid"),
        ({"fare": times(1)}, {"paid": times(-1)}, "paid"),
        ({"amount": times(1)}, {"amount_tax": times(1, OTHERS), "amount_usd": times(1.08)}, "amount_usd"),
        ({"amount": times(1)}, {"amount_usd": times(1.08), "total": times(1)}, "amount_usd"),
        ({"amount": times(1)}, {"amount": times(1.08), "original": times(1), "refund": times(0)}, "amount"),
        ({"created_at": MOMENTS}, {"created_ts": LATER[::-1]}, "created_ts"),
        ({"created_at": MOMENTS}, {"booked": LATER}, "booked"),
        ({"timestamp": MOMENTS}, {"event_timestamp": LATER[::-1]}, "event_timestamp"),
        ({"created_at": MOMENTS}, {"created_date": DAYS, "order_created_at": LATER}, "order_created_at"),
        ({"amount": times(1)}, {"amount_cad": times(1.08), "total": times(1)}, "amount_cad"),
        ({"amount_usd": times(1)}, {"amount_local": times(1, OTHERS), "revenue_usd": times(1)}, "revenue_usd"),
        ({"amount": times(1)}, {"revenue": times(0)}, "revenue"),
        ({"tax_usd": times(1)}, {"order_tax": times(0)}, "order_tax"),
        ({"tax_local": times(1)}, {"tax_gbp": times(0)}, "tax_gbp"),
        ({"tax_usd": times(1)}, {"order_tax_usd": times(0), "tax_eur": times(1)}, "order_tax_usd"),
        ({"amount_usd": times(1), "list_price": times(1, OTHERS)}, {"order_amount": times(1, OTHERS)}, "order_amount"),
        ({"payee": [f"p{n}" for n in AMOUNTS]}, {"driver": [f"p{n}" for n in AMOUNTS[:12] + OTHERS[12:]]}, "driver"),
    ],
)
def test_a_column_that_disagrees_is_paired(source, target, partner):
    assert list(paired(source, target).values()) == [(partner, {})]


def test_columns_that_have_nothing_in_common_are_not():
    assert paired({"miles": times(1), "store_id": AMOUNTS}, {"weight": times(1, OTHERS), "store": times(7)[::-1]}) == {}


@pytest.mark.parametrize(
    ("source", "target", "options"),
    [
        ({"amount": times(1)}, {"amount": times(100)}, {}),
        ({"amount": times(1)}, {"amount_usd": times(100)}, {}),
        ({"quantity": AMOUNTS}, {"quantity": times(0.01)}, {}),
        ({"amount": AMOUNTS}, {"amount": times(0.01)}, {"source_factor": "0.01"}),
        ({"usd": times(1)}, {"cents": times(100)}, {"target_factor": "0.01"}),
        ({"amount_cents": AMOUNTS}, {"amount_usd": times(1)}, {"source_factor": "0.01"}),
        ({"amount_cents": AMOUNTS}, {"amount_usd": times(0.001)}, {"source_factor": "0.01"}),
        ({"amount_cents": AMOUNTS}, {"amount": AMOUNTS}, {}),
        ({"amount_usd": times(0.01)}, {"amount_usd": AMOUNTS}, {}),
        ({"fee_cents": AMOUNTS}, {"fee_micros": AMOUNTS}, {"source_factor": "0.01", "target_factor": "0.000001"}),
        ({"amount": times(1)}, {"amount_usd": list(map(str, times(1.08)))}, {"as": "decimal"}),
    ],
)
def test_names_and_types_decide_a_factor_and_wrong_values_do_not(source, target, options):
    assert list(paired(source, target).values()) == [(*target, options)]


def test_swapped_columns_are_paired_by_their_names():
    found = paired({"fee": times(1), "tax": times(1, OTHERS)}, {"fee_usd": times(1, OTHERS), "tax_usd": times(1)})
    assert found == {"fee": ("fee_usd", {}), "tax": ("tax_usd", {})}


@pytest.mark.parametrize("name", ["{}_usd", "order_{}"])
def test_a_column_that_was_filled_from_another_is_paired_by_its_name(name):
    source = {"amount": times(1), "list_price": times(1, OTHERS)}
    assert paired(source, {name.format("amount"): times(1, OTHERS)}) == {"amount": (name.format("amount"), {})}
    source = {"amount": times(1), "amount_tax": times(1, OTHERS)}
    swapped = {name.format("amount"): times(1, OTHERS), name.format("amount_tax"): times(1)}
    assert paired(source, swapped) == {each: (name.format(each), {}) for each in source}


def test_values_tell_a_rename_from_a_column_that_merely_shares_a_word():
    names, stores = ([f"n{n}" for n in own] for own in (AMOUNTS, OTHERS))
    assert paired({"name": names}, {"store_name": stores, "name_local": stores, "title": names}) == {
        "name": ("title", {})
    }


@pytest.mark.parametrize(
    "partners",
    [
        {"amount_usd_cents": "amount_usd", "amount_local_cents": "amount_local"},
        {"amount_usd": "order_amount_usd", "amount_eur": "order_amount_eur"},
        {"amount_cents": "amount", "amount_usd_cents": "amount_usd"},
        {"fee_usd": "order_fee", "tax_usd": "order_tax"},
        {"net_local": "net_eur", "gross_local": "gross_eur"},
        {"fee_dollars": "fee_usd", "tax_dollars": "tax_usd"},
        {"owed_usd": "due_usd", "owed_eur": "due_eur"},
    ],
)
def test_swapped_amounts_with_currencies_are_paired_by_their_names(partners):
    factor = 0.01 if "cents" in str(partners) else 1
    target = dict(zip(partners.values(), (times(factor, OTHERS), times(factor)), strict=True))
    found = paired(dict(zip(partners, (AMOUNTS, OTHERS), strict=True)), target)
    assert {ours: theirs for ours, (theirs, _) in found.items()} == partners


@pytest.mark.parametrize(("days_off", "partner"), [(0, "valid_from"), (1, "created_date")])
def test_a_wrong_date_is_compared_rather_than_some_copy_of_its_timestamp(days_off, partner):
    target = {"created_date": [day + timedelta(days=days_off) for day in DAYS], "valid_from": MOMENTS}
    assert paired({"created_at": MOMENTS}, target)["created_at"][0] == partner


def test_a_date_does_not_stand_in_for_another_time_of_its_day():
    source = {"created_at": MOMENTS, "paid_at": [each + timedelta(seconds=1) for each in MOMENTS[:20]] + MOMENTS[20:]}
    found = paired(source, {"created_date": DAYS, "payment_ts": MOMENTS})
    assert found.get("paid_at", [None])[0] != "created_date"
