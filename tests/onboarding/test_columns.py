"""`init` pairs a renamed column however wrong its values are, and invents no pair."""

import random

import pytest

from tieout.model.plan import ColumnType, Family
from tieout.onboarding.columns import entries
from tieout.sql.engines.spark import Spark
from tieout.sql.schema import Schema

AMOUNTS = random.Random(1).sample(range(100, 9999), 40)
OTHERS = random.Random(2).sample(range(100, 9999), 40)
FAMILIES = {int: Family.INTEGER, float: Family.DECIMAL, str: Family.TEXT}


def paired(source, target):
    """Each side is its columns' values by their names. Return the partner and the options of each of the source's."""
    found = entries(*map(schema_of, (source, target)), {}, list(zip(rows_of(source), rows_of(target), strict=True)))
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
        ({"amount": times(1)}, {"revenue": times(0)}, "revenue"),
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
    ],
)
def test_names_and_types_decide_a_factor_and_wrong_values_do_not(source, target, options):
    assert list(paired(source, target).values()) == [(*target, options)]


def test_swapped_columns_are_paired_by_their_names():
    found = paired({"fee": times(1), "tax": times(1, OTHERS)}, {"fee_usd": times(1, OTHERS), "tax_usd": times(1)})
    assert found == {"fee": ("fee_usd", {}), "tax": ("tax_usd", {})}
