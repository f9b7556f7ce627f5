"""Whole tables on which reconciliation tools have gone wrong, on each engine and under each strategy."""

import uuid
from decimal import Decimal
from typing import NamedTuple

import pytest

from support.lab import LIVE


class Case(NamedTuple):
    columns: dict
    source: list
    target: list
    found: list
    settings: dict | None = None
    sum_status: str | None = None


PAIR, ONE = {"id": "int", "a": "text", "b": "text"}, {"id": "int", "a": "text"}
MONEY, SUMMED = {"id": "int", "amount": "numeric(12,2)"}, {"amount": "amount"}
HUGE = {"id": "int", "amount": "numeric(38,18)"}
MISMATCH = [("1", "value_mismatch")]


def equal(columns, rows, settings=None, sum_status=None):
    return Case(columns, rows, rows, [], settings, sum_status)


CASES = {
    "fields_do_not_run_together": Case(PAIR, [(1, "abc", "def")], [(1, "ab", "cdef")], MISMATCH),
    "a_value_cannot_imitate_a_boundary": Case(PAIR, [(1, "a|1:b", "c")], [(1, "a", "b|1:c")], MISMATCH),
    "null_keeps_its_place": Case({"id": "int", "a": "int", "b": "int"}, [(1, None, 5)], [(1, 5, None)], MISMATCH),
    "a_row_of_nulls_is_a_row": Case(ONE, [(1, None), (2, "a")], [(2, "a")], [("1", "missing_in_target")]),
    "like_changes_do_not_cancel": Case(
        ONE, [(1, "a"), (2, "a")], [(1, "b"), (2, "b")], [*MISMATCH, ("2", "value_mismatch")]
    ),
    "an_equal_sum_is_no_pass": Case(
        MONEY,
        [(n, "10.00") for n in range(100)],
        [(n, "1.00") for n in range(1000)],
        [(str(n), "value_mismatch" if n < 100 else "missing_in_source") for n in range(1000)],
        SUMMED,
        "pass",
    ),
    "a_duplicate_on_both_sides": Case(ONE, [(1, "a")] * 2, [(1, "a")] * 2, [("1", "duplicate_key")]),
    "a_null_in_a_composite_key": Case(
        PAIR, [(1, None, "x")], [(1, None, "x")], [('["1",null]', "null_key")] * 2, {"key": ["id", "a"]}
    ),
    "extreme_keys": equal({"id": "bigint", "a": "text"}, [(-(2**63), "a"), (0, "b"), (2**63 - 1, "c")]),
    "uuid_key": equal({"id": "uuid", "a": "text"}, [(uuid.UUID(int=n * 7**44 % 2**128), "a") for n in range(20)]),
    "timestamp_key": equal({"id": "timestamp", "a": "text"}, [(f"2026-08-14 10:00:0{n}.00{n}", "a") for n in range(9)]),
    "the_target_is_empty": Case(ONE, [(1, "a")], [], [("1", "missing_in_target")]),
    "the_source_is_empty": Case(ONE, [], [(1, "a")], [("1", "missing_in_source")]),
    "a_sum_against_nulls": Case(MONEY, [(1, "100")], [(1, None)], MISMATCH, SUMMED, "fail"),
    "a_sum_against_zero": Case(MONEY, [(1, "5")], [(1, "0")], MISMATCH, SUMMED, "fail"),
    "negative_sums": Case(MONEY, [(1, "-100")], [(1, "-200")], MISMATCH, SUMMED, "fail"),
    "sums_of_zero": equal(MONEY, [(1, "0")], SUMMED, "pass"),
    "sums_of_nulls": equal(MONEY, [(1, None)], SUMMED, "pass"),
}
# Under `auto`, a table this small takes the fingerprint path where there is one.
WAYS = [
    ("postgres", "rows"), ("postgres", "fingerprint"), ("snowflake", "rows"), ("snowflake", "auto"), ("delta", "auto"),
    ("live", "rows"), ("live", "auto"),
]  # fmt: skip
ENGINES = pytest.mark.parametrize(
    ("kind", "strategy"),
    [pytest.param(*way, marks=LIVE.marks if way[0] == "live" else ()) for way in WAYS if way != ("snowflake", "rows")],
)


@pytest.mark.parametrize(
    ("name", "kind", "strategy"),
    [
        pytest.param(name, kind, strategy, marks=LIVE.marks if kind == "live" else ())
        for name, case in CASES.items()
        for kind, strategy in WAYS
        # Where a table this small differs, fingerprints send it to the same join.
        if strategy != "rows" or kind == "postgres" or not case.found
    ],
)
@pytest.mark.by_default("embedded.*(postgres|auto)|postgres-rows|live")
def test_the_right_result(either_lab, tables, kind, strategy, name):
    lab, case = either_lab, CASES[name]
    lab.control(
        lab.source.make(case.columns, case.source), tables.make(case.columns, case.target), **case.settings or {}
    )
    outcome = lab("full", "--strategy", strategy, expect=3 if case.found else 0)
    assert lab.classes(outcome) == sorted(case.found, key=str)
    assert (outcome["source_rows"], outcome["target_rows"]) == (len(case.source), len(case.target))
    assert outcome["strategy"] == ("rows" if strategy == "rows" or kind == "delta" else "fingerprint")
    if case.sum_status:
        assert outcome.check("sum_match")["status"] == case.sum_status
        assert sum(row["amount_delta"] for row in lab.rows(outcome)) == Decimal(outcome["amount_delta"])


@ENGINES
@pytest.mark.by_default("embedded|postgres|live")
def test_two_empty_sides_are_an_error_unless_allowed(either_lab, tables, kind, strategy):
    lab = either_lab.control(either_lab.source.make(ONE, []), tables.make(ONE, []))
    outcome = lab("full", "--strategy", strategy, expect=1)
    assert (outcome["status"], outcome["checks"][0]["status"]) == ("error", "error")
    assert "no rows compared" in outcome["error"]
    lab.change(allow_empty=True)("full", "--strategy", strategy, expect=0)


@ENGINES
@pytest.mark.by_default("embedded|postgres|live")
def test_sums_that_overflow_never_pass(either_lab, tables, kind, strategy):
    source, target = ([(n, f"{digit}{'0' * 19}") for n in range(12)] for digit in (1, 2))
    lab = either_lab.control(either_lab.source.make(HUGE, source), tables.make(HUGE, target), **SUMMED)
    assert lab("full", "--strategy", strategy)["status"] in ("fail", "error")


@ENGINES
@pytest.mark.by_default("embedded-(?!snowflake)")
def test_text_keys_under_a_linguistic_collation(either_lab, tables, kind, strategy):
    rows = [(key, "x") for key in ("a-b", "ab", "B", "a", "Z")]
    source = either_lab.source.make({"id": 'text collate "en-US-x-icu"', "a": "text"}, rows)
    outcome = either_lab.control(source, tables.make({"id": "text", "a": "text"}, rows))(
        "full", "--strategy", strategy, expect=0
    )
    assert outcome["rows_fetched"] == (0 if outcome["strategy"] == "fingerprint" else 10)


@ENGINES
@pytest.mark.by_default("embedded-postgres|live")
def test_120_columns_in_another_order_and_case(either_lab, tables, kind, strategy):
    names = ["id", "month", "month_num", *(f"col_{n}" for n in range(117))]
    source = either_lab.source.make(dict.fromkeys(names, "int"), [range(120)])
    target = tables.make(dict.fromkeys(map(str.title, reversed(names)), "int"), [range(119, -1, -1)])
    outcome = either_lab.control(source, target)("full", "--strategy", strategy, expect=0)
    assert len(either_lab.manifest(outcome)["layout"]["plan"]["columns"]) == 120


@ENGINES
@pytest.mark.by_default("embedded|postgres|live")
def test_the_median_and_a_late_evening_row_in_a_tokyo_role(either_lab, tables, kind, strategy):
    lab = either_lab
    rows = [(n, amount, "2026-08-14 23:30:00") for n, amount in enumerate((1, 2, 3, 10))]
    source = lab.source.make({"id": "int", "amount": "int", "created": "timestamptz"}, rows)
    target = tables.make({"id": "int", "amount": "int", "created": "timestamp"}, rows)
    lab.source.sql("ALTER ROLE tieout SET TimeZone = 'Asia/Tokyo'")
    try:
        lab.control(source, target, period="created", **SUMMED)
        outcome = lab("daily", "--date", "2026-08-14", "--strategy", strategy, expect=0)
    finally:
        lab.source.sql("ALTER ROLE tieout RESET TimeZone")
    (group,) = outcome.check("distribution_match")["groups"]
    assert group["source"] == group["target"] == {"rows": 4, "p50": "2.5", "p95": "8.95", "mean": "4"}
