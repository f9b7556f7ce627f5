"""The join and the explanation, on each engine and with no database."""

from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tieout.diff.discrepancies import KeptCells
from tieout.diff.engine import Extract, Match
from tieout.diff.layout import SIDES, Layout
from tieout.engines.choice import Engines
from tieout.model.plan import Column, ColumnType, Family, Kind, Operand, Plan
from tieout.model.verdict import EngineName
from tieout.runtime.location import Location
from tieout.runtime.parquet import write_parquet
from tieout.runtime.spark import LazySpark
from tieout.tables.discrepancies import DiscrepancyTable

pytestmark = pytest.mark.core
KINDS = {"id": Kind.TEXT, "amount": Kind.DECIMAL, "note": Kind.TEXT, "at": Kind.TIMESTAMP}
NOON = "2026-08-14 12:00:00"


def explained(engine, folder, source, target):
    operands = {name: Operand(name, ColumnType(Family(kind.value), "", scale=4)) for name, kind in KINDS.items()}
    plan = Plan(
        tuple(Column(name, kind, operands[name], operands[name]) for name, kind in KINDS.items()),
        ("id",),
        amount_name="amount",
    )
    layout = Layout(plan, frozenset({"updated"}), frozenset({"updated"}), "2026-08-15 04:00:00")
    folder, inputs = Location(str(folder)), []
    for side, rows in zip(SIDES, (source, target), strict=True):
        schema = layout.row_schema(side, masked=True)
        write_parquet(folder / side / "rows.parquet", schema, [pa.table(list(zip(*rows, strict=True)), schema=schema)])
        inputs.append(Extract(folder / side, len(rows)))
    table = DiscrepancyTable(folder, "control")
    table.ensure()
    staged = [engine.match(Match(layout, tuple(inputs), folder))]
    files = engine.append(table, layout, staged, "run", "all", KeptCells(whole_rows=True))
    return [row for file in files for row in pq.ParquetFile(file.uri).read().to_pylist()]


def row(key, amount="1", note="a note", at=NOON, updated=NOON):
    return key, amount, note, at, updated


@pytest.fixture
def session(engine):
    spark = LazySpark()
    with spark.borrowed():
        yield Engines(EngineName(engine), spark).current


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
    shown = [
        (
            *(each[name] for name in ("key", "class", "differing_columns")),
            *(each[name] and dict(each[name])["amount"] for name in ("source_row", "target_row")),
            each["amount_delta"].normalize(),
        )
        for each in found
    ]
    assert sorted(shown, key=str) == sorted(expected, key=str)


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
        [("unknown", {"amount": "7"}, {"amount": "7.01"})],
        [
            ("unknown", {"amount": "2"}, {"amount": "NaN"}),
            ("unknown", {"amount": "Infinity"}, {"amount": "-Infinity"}),
            ("unknown", {"amount": "123456789012345678"}, {"amount": "-123456789012345679"}),
            ("unknown", {"amount": "1234567890123456.78"}, {"amount": "123456789012345679"}),
            ("unknown", {"amount": "100000000000000.01"}, {"amount": "100000000000000.0399"}),
            ("unknown", {}, {"at": "2026-08-14 13:00:00.000000001"}),
        ],
    ],
    ids=["mixed", "only rounding", "lost cents", "one cent", "only nearly"],
)
@pytest.mark.by_default("embedded")
def test_causes(session, tmp_path, cases):
    source, target = ([row(f"{n:02}", **case[side]) for n, case in enumerate(cases)] for side in (1, 2))
    found = sorted(explained(session, tmp_path, source, target), key=lambda each: each["key"])
    assert [each["cause"] for each in found] == [case[0] for case in cases]
