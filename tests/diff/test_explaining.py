"""The join and the explanation, on DataFrames alone."""

from decimal import Decimal

import pytest
from chispa import assert_df_equality

from tieout.diff.joiner import Joiner, table_rows
from tieout.diff.layout import Layout
from tieout.model.plan import Column, ColumnType, Family, Kind, Operand, Plan
from tieout.runtime.location import Location
from tieout.runtime.spark import LazySpark

pytestmark = pytest.mark.core
KINDS = {"id": Kind.TEXT, "amount": Kind.DECIMAL, "note": Kind.TEXT, "at": Kind.TIMESTAMP}
NOON = "2026-08-14 12:00:00"


def explained(spark, folder, source, target):
    operands = {name: Operand(name, ColumnType(Family(kind.value), "", scale=4)) for name, kind in KINDS.items()}
    plan = Plan(
        tuple(Column(name, kind, operands[name], operands[name]) for name, kind in KINDS.items()),
        ("id",),
        amount_name="amount",
    )
    layout = Layout(plan, frozenset({"updated"}), frozenset({"updated"}), "2026-08-15 04:00:00")
    frames = [
        spark.createDataFrame(rows, "c0 string, c1 string, c2 string, c3 string, updated string")
        for rows in (source, target)
    ]
    staged = Joiner(spark, layout, None).stage(
        frames, (len(source), len(target)), (False, False), Location(str(folder))
    )
    return table_rows(spark, layout, [staged], {"run_id": "r"})


def row(key, amount="1", note="a note", at=NOON, updated=NOON):
    return key, amount, note, at, updated


@pytest.fixture
def session(spark):
    engine = LazySpark(session=spark)
    with engine.borrowed():
        yield engine.session


def test_each_class_with_its_columns_rows_and_money(session, tmp_path):
    source = [row("same"), row("changed", "2.5"), row("lost", "3"), row("twice", "4"), row(None, "5")]
    target = [
        row("same"),
        row("changed", "2.75", None),
        row("extra", "6"),
        row("twice", "4"),
        row("twice", "4"),
        row(None, "5"),
    ]
    found = explained(session, tmp_path, source, target)
    expected = [
        ("changed", "value_mismatch", ["amount", "note"], "2.5", "2.75", Decimal("0.25")),
        ("lost", "missing_in_target", [], "3", None, Decimal(-3)),
        ("extra", "missing_in_source", [], None, "6", Decimal(6)),
        ("twice", "duplicate_key", [], "4", "4", Decimal(4)),
        (None, "null_key", [], "5", None, Decimal(-5)),
        (None, "null_key", [], None, "5", Decimal(5)),
    ]
    schema = (
        "key string, class string, differing_columns array<string>, ours string, theirs string, "
        "amount_delta decimal(38, 18)"
    )
    shown = found.selectExpr(
        "key", "class", "differing_columns", "source_row.amount AS ours", "target_row.amount AS theirs", "amount_delta"
    )
    assert_df_equality(shown, session.createDataFrame(expected, schema), ignore_row_order=True, ignore_nullable=True)


CAUSES = [
    ("truncation", {"amount": "10.0099"}, {"amount": "10"}),
    ("truncation", {"amount": "-10.5"}, {"amount": "-10.5075"}),
    ("truncation", {"amount": "10.1212"}, {"amount": "10.12"}),  # either; the run's other rows decide
    ("rounding", {"amount": "10.1251"}, {"amount": "10.13"}),
    ("unit", {"amount": "10.51"}, {"amount": "1051"}),
    ("sign", {"amount": "10.51"}, {"amount": "-10.51"}),
    ("timezone_offset", {}, {"at": "2026-08-14 17:30:00"}),
    ("null_vs_empty", {"note": None}, {"note": ""}),
    ("whitespace_or_case", {}, {"note": "A Note "}),
    ("text_cut_off", {}, {"note": "a no"}),
    ("cdc_placeholder", {}, {"note": "__debezium_unavailable_value"}),
    ("stale_target", {"updated": "2026-08-14 13:00:00"}, {"amount": "7"}),
    ("changed_after_cutoff", {"updated": "2026-08-15 04:00:00.000001"}, {"amount": "7"}),
    ("unknown", {"amount": "10.4"}, {"amount": "10.46"}),
    ("unknown", {"amount": "12.34"}, {"amount": "12"}),
    ("unknown", {}, {"at": "2026-08-14 12:07:00"}),
    ("unknown", {}, {"amount": "-1", "note": "a no"}),
]


@pytest.mark.parametrize(
    "cases",
    [
        CAUSES,
        [
            ("rounding", {"amount": "10.1212"}, {"amount": "10.12"}),
            ("rounding", {"amount": "10.1262"}, {"amount": "10.13"}),
        ],
        [("truncation", {"amount": "10.25"}, {"amount": "10"}), ("truncation", {"amount": "7.99"}, {"amount": "7"})],
    ],
    ids=["mixed", "only rounding", "lost cents"],
)
def test_causes(session, tmp_path, cases):
    source, target = ([row(f"{n:02}", **case[side]) for n, case in enumerate(cases)] for side in (1, 2))
    found = explained(session, tmp_path, source, target).orderBy("key").collect()
    assert [each.cause for each in found] == [case[0] for case in cases]
