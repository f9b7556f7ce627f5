"""Detail against a summary: one side is grouped by the key."""

import pytest

DETAIL = {"id": "bigint", "paid_at": "timestamptz", "store": "varchar(9)", "amount": "numeric(12,2)"}
TOTALS = {
    "day": "date",
    "store": "varchar(9)",
    "revenue": "numeric(14,2)",
    "payments": "bigint",
    "largest": "numeric(12,2)",
}
COLUMNS = {
    "day": {"source": "paid_at", "as": "date"},
    "store": None,
    "revenue": {"source": "amount", "aggregate": "sum"},
    "payments": {"aggregate": "count"},
    "largest": {"source": "amount", "aggregate": "max"},
}
# In New York, all but the last are of the 10th.
PAYMENTS = [
    (1, "2026-08-10 04:00:00+00:00", "a", "1.25"),
    (2, "2026-08-11 03:59:59+00:00", "a", "2.50"),
    (3, "2026-08-10 12:00:00+00:00", "A", "4.00"),
    (4, "2026-08-10 12:00:00+00:00", "b", "8.00"),
    (5, "2026-08-10 12:00:00+00:00", "c", "9.00"),
    (6, "2026-08-13 04:00:00+00:00", "a", "16.00"),
]
RIGHT = [
    ("2026-08-10", "a", "3.75", 2, "2.50"),
    ("2026-08-10", "A", "4.00", 1, "4.00"),
    ("2026-08-10", "b", "8.00", 1, "8.00"),
    ("2026-08-10", "c", "9.00", 1, "9.00"),
    ("2026-08-13", "a", "16.00", 1, "16.00"),
]
KINDS = ("postgres", "mysql", "mariadb", "snowflake", "delta", "csv", "sqlite")


def control(lab, detail, summary, columns=COLUMNS, amount="revenue", **settings):
    settings |= {"key": ["day", "store"], "period": "day", "amount": amount, "timezone": "America/New_York"}
    return lab.control(detail | {"summarize": True}, summary, columns=columns, **settings)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.by_default("embedded|spark-postgres")
def test_a_wrong_total_is_found_and_leads_down_to_its_rows(either_lab, tables, kind):
    wrong = [("2026-08-10", "a", "3.76", 2, "2.50"), RIGHT[1], ("2026-08-10", "b", "8.00", 2, "8.00"), RIGHT[4]]
    lab = control(either_lab, tables.make(DETAIL, PAYMENTS), either_lab.source.make(TOTALS, wrong))
    outcome = lab("daily", "--date", "2026-08-10", expect=3)
    assert {row["key"]: (row["class"], row["differing_columns"]) for row in lab.rows(outcome)} == {
        '["2026-08-10","a"]': ("value_mismatch", ["revenue"]),
        '["2026-08-10","b"]': ("value_mismatch", ["payments"]),
        '["2026-08-10","c"]': ("missing_in_target", []),
    }
    assert (outcome["source_rows"], outcome["amount_delta"]) == (4, "-8.99")
    rows = lab("discrepancies", "--key", '["2026-08-10","a"]', "--detail", expect=0).json
    assert [{name.lower(): cell for name, cell in row.items()}["id"] for row in rows] == ["1", "2"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.by_default("embedded-(?!csv|snowflake)|spark-delta")
def test_a_running_sum_stands_on_each_day_that_the_other_side_has(either_lab, tables, kind):
    days = [("2026-08-10", "a", "3.75"), ("2026-08-11", "a", "3.75"), ("2026-08-13", "a", "2519.75")]
    days += [("2026-08-10", store, total) for _, store, total, *_ in RIGHT[1:4]]
    days += [("2026-08-11", store, total) for _, store, total, *_ in RIGHT[1:3]]  # a snapshot, which has lost c
    account = either_lab.source.make({"day": "date", "store": "text", "balance": "numeric(14,2)"}, days)
    columns = {"day": COLUMNS["day"], "store": None, "balance": {"source": "amount", "aggregate": "running_sum"}}
    lab = control(either_lab, tables.make(DETAIL, PAYMENTS), account, columns, "balance")
    outcome = lab("full", "--from", "2026-08-11", "--to", "2026-08-13", expect=3)
    assert sorted((row["key"], row["amount_delta"]) for row in lab.rows(outcome)) == [
        ('["2026-08-11","c"]', -9),
        ('["2026-08-13","a"]', 2500),
    ]


def test_the_look_back_finds_a_change_in_old_detail(lab):
    detail = lab.source.make(DETAIL, PAYMENTS)
    control(lab, detail, lab.target.make(TOTALS, RIGHT))("daily", "--date", "2026-08-10", expect=0)
    lab("full", expect=0)
    lab.source.sql(f"DELETE FROM {detail['table']} WHERE id = 1")
    assert "2026-08-10 was run again, and fails" in lab("daily", "--date", "2026-08-13", expect=3)["headline"]


def test_a_value_that_is_no_number_is_not_skipped(lab):
    rows = [(1, "2026-08-10 12:00:00+00:00", "a", "3.75"), (2, "2026-08-10 12:00:00+00:00", "a", "1,5")]
    columns = {"day": COLUMNS["day"], "store": None, "revenue": COLUMNS["revenue"] | {"as": "decimal"}}
    control(lab, lab.source.make(DETAIL | {"amount": "text"}, rows), lab.target.make(TOTALS, RIGHT[:1]), columns)
    assert lab("full", expect=3)["discrepancies"] == {"value_mismatch": 1}


def test_the_target_may_be_the_detail_and_another_aggregate_needs_approval(lab):
    columns = {"day": {"target": "paid_at", "as": "date"}, "store": None}
    revenue = {"target": "amount", "aggregate": "sum"}
    sides = lab.source.make(TOTALS, RIGHT), lab.target.make(DETAIL, PAYMENTS) | {"summarize": True}
    lab.control(*sides, columns=columns | {"revenue": revenue}, key=["day", "store"], timezone="America/New_York")
    lab("full", expect=0)
    failed = lab.change(columns=columns | {"revenue": revenue | {"aggregate": "max"}})("full", expect=3)
    assert failed["unapproved_change"]
    assert (
        "the target is detail" in lab("repair", "--run", failed["run_id"], "--out", lab.folder / "r.sql", expect=2).err
    )


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        (COLUMNS | {"id": None}, "either in the `key` or has an `aggregate`"),
        ({"day": None, "store": None, "revenue": None}, "an `aggregate`"),
    ],
)
def test_each_column_is_grouped_or_added_up(lab, columns, words):
    assert words in control(lab, lab.source.side("a"), lab.target.side("b"), columns)("full", expect=2).err


@pytest.mark.in_memory
def test_a_count_with_a_pattern_counts_the_cells_that_match(lab):
    counts = [(day, store, 0 if store == "A" else n) for day, store, _, n, _ in RIGHT]
    columns = {name: COLUMNS[name] for name in ("day", "store")}
    columns["payments"] = {"source": "store", "source_pattern": "[a-z]", "aggregate": "count"}
    summary = lab.target.make({name: TOTALS[name] for name in columns}, counts)
    control(lab, lab.source.make(DETAIL, PAYMENTS), summary, columns, amount=None)
    lab("daily", "--date", "2026-08-10", expect=0)
