"""The Python API."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pandas
import polars
import pyarrow as pa
import pytest
from chispa import assert_df_equality

import tieout


@pytest.mark.core
def test_two_dataframes_in_the_callers_session_which_stays_as_it_was(spark):
    source = spark.sql("SELECT id, CAST(id * 1.5 AS DECIMAL(9, 2)) AS amount FROM range(5)")
    before = dict(spark.sql("SET").collect()), spark.catalog.listTables()

    result = tieout.reconcile({"key": "id", "amount": "amount"}, source=source, target=source.where("id != 3"))

    assert (bool(result), result.status, result.amount_delta, result.discrepancies) == (
        False,
        "fail",
        Decimal("-4.5"),
        {"missing_in_target": 1},
    )
    found = result.discrepancy_rows().selectExpr("key", "class", "amount_delta", "source_row['amount'] AS amount")
    row = "'3' AS key, 'missing_in_target' AS class, CAST(-4.5 AS DECIMAL(38, 18)) AS amount_delta, '4.5' AS amount"
    assert_df_equality(found, spark.sql(f"SELECT {row}"), ignore_nullable=True)
    assert result.run_id in result.report_html()
    assert result.to_dict()["checks"][0]["signature"]
    with pytest.raises(tieout.RunError, match="no rows compared"):
        tieout.reconcile({"key": "id"}, source=source.limit(0), target=source.limit(0))
    with pytest.raises(tieout.ControlError, match="key"):
        tieout.reconcile({"key": "nothing"}, source=source, target=source)
    assert (dict(spark.sql("SET").collect()), spark.catalog.listTables()) == before


def test_a_control_file_through_the_api(books):
    result = tieout.reconcile(books.path, period="2026-08-10")
    assert (bool(result), result.period, result.source_rows) == (True, "2026-08-10", 30)
    assert sorted(tieout.__all__) == [
        "ControlError",
        "EvidenceError",
        "ProjectResult",
        "Result",
        "RunError",
        "TieoutError",
        "__version__",
        "reconcile",
    ]


ROWS = {
    "id": [1, 2, 3],
    "amount": [Decimal("1.50"), Decimal("2.50"), None],
    "payee": pa.array(["a", "b", "a"]).dictionary_encode(),
}
FRAMES = {
    "arrow": lambda table: table,
    "pandas": lambda table: table.to_pandas().iloc[::-1].sample(frac=1),
    "polars": polars.from_arrow,
}


@pytest.mark.parametrize("kind", FRAMES)
def test_tables_of_other_libraries_need_no_spark(kind):
    source, target = pa.table(ROWS), pa.table(ROWS | {"amount": [Decimal("1.50"), Decimal("2.51"), None]})
    settings = {"key": "id", "amount": "amount"}
    assert (
        len(tieout.reconcile(settings, source=source, target=FRAMES[kind](source), engine="embedded").to_arrow()) == 0
    )
    result = tieout.reconcile(settings, source=FRAMES[kind](source), target=FRAMES[kind](target), engine="embedded")
    assert (result.status, result.to_dict()["stand_in"]) == ("fail", True)
    assert result.to_arrow().select(["key", "class", "amount_delta"]).to_pylist() == [
        {"key": "2", "class": "value_mismatch", "amount_delta": Decimal("0.01")}
    ]


def test_an_arrow_table_against_a_spark_dataframe(spark):
    result = tieout.reconcile({"key": "id"}, source=pa.table({"id": [0, 1, 7]}), target=spark.range(2))
    assert (result.engine, result.to_arrow()["key"].to_pylist()) == ("spark", ["7"])


def test_a_table_in_the_place_of_a_side_passes_no_day(books):
    rows = books.source.sql(f"SELECT id FROM {books.settings['source']['table']}")
    books.change(columns={"id": None}, period=None, amount=None)
    assert tieout.reconcile(books.path, target=pa.table({"id": [key for (key,) in rows]}), engine="embedded")
    assert {line["status"] for line in books("status").json} == {"missing"}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (pandas.DataFrame({"id": [1, "secret"]}), "column id with type object: give it one type"),
        ("a.csv", "Give a Spark"),
        (
            pandas.DataFrame({"id": [date(2026, 1, 1), datetime(2026, 1, 1, 3, tzinfo=UTC)]}),
            "mixes dates with datetimes",
        ),
        ({"id": [1]}, "a dict is not a table"),
        (pandas.DataFrame({"id": [2**70]}), "does not fit 64 bits"),
    ],
)
def test_what_is_no_table_is_refused(given, message):
    with pytest.raises(tieout.ControlError, match=message) as refused:
        tieout.reconcile({"key": "id"}, source=given, target=pa.table(ROWS))
    assert "secret" not in str(refused.value)


def test_a_named_index_is_compared():
    source, target = (pandas.DataFrame({"id": [1, 2], "seq": [n, n + 1]}).set_index("seq") for n in (1, 11))
    assert tieout.reconcile({"key": "id"}, source=source, target=target, engine="embedded").discrepancies == {
        "value_mismatch": 2
    }


def test_a_pass_that_awaits_approval_is_false(shop):
    assert tieout.reconcile(shop.write(), engine="embedded")
    del shop.controls["C"]
    result = tieout.reconcile(shop.write(), engine="embedded")
    assert (bool(result), result.status, result.results["A"].unapproved_change[:4]) == (False, "pass", "PRJ-")
