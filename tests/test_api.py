"""The Python API."""

from decimal import Decimal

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
