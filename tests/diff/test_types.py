"""One type suite for every kind of side. Each case is a column, and has a row in which only it is filled."""

import pytest

from support.kinds import COPIED
from support.lab import LIVE
from support.values import CASES, UNCONVERTIBLE

MYSQL = ("mysql", "mariadb")


@pytest.fixture(scope="session", autouse=True)
def _enum(postgres):
    for database in ("source", "target"):
        postgres.sql(database, "CREATE TYPE mood AS ENUM ('calm', 'cross')")


def prepare(lab, tables, cases, *, mirrored=False):
    """`mirrored` puts the source's values into the other kind of side, and makes that the source."""
    makers = (tables, lab.source) if mirrored else (lab.source, tables)
    held = {name: case for name, case in cases.items() if tables.holds(*(case[:2] if mirrored else case[2:4]))}
    sides = [
        maker.make(
            {"id": "text"} | {name: case[at] for name, case in held.items()},
            [(name, *(case[at + 1] if name == other else None for other in held)) for name, case in held.items()],
        )
        for maker, at in zip(makers, (0, 2), strict=True)
    ]
    lab.control(*sides, columns={"id": None} | {name: case.options for name, case in held.items()})
    return held


def assert_verdicts(lab, outcome, held):
    found = {row["key"]: (row["class"], row["differing_columns"]) for row in lab.rows(outcome)}
    assert found == {name: ("value_mismatch", [name]) for name, case in held.items() if not case.equal}


@pytest.mark.parametrize(
    "kind",
    [
        pytest.param("postgres", marks=pytest.mark.core),
        "snowflake",
        "delta",
        "parquet",
        "csv",
        LIVE,
        *MYSQL,
        "iceberg",
        *COPIED,
    ],
)
@pytest.mark.by_default("embedded-(?!databricks)|spark-(postgres|snowflake|delta)|live")
def test_each_pair_of_values_gets_its_verdict(either_lab, tables, kind):
    cases = dict(CASES) if kind == "csv" else CASES | UNCONVERTIBLE
    if kind in ("snowflake", "live"):
        del cases["integer_past_a_double"]  # refused there, since Snowflake rounds a float as it converts it
    held = prepare(either_lab, tables, cases)
    assert len(held) > 55
    assert_verdicts(either_lab, either_lab("full", "--strategy", "rows", expect=3), held)


@pytest.mark.parametrize("kind", ["postgres"])
@pytest.mark.by_default("embedded")
def test_and_when_the_rows_come_in_blocks(either_lab, tables, kind):
    test_each_pair_of_values_gets_its_verdict(either_lab.sized(pack_from_rows=0), tables, kind)
    assert either_lab.statements().count("tieout_page + ") >= 2


@pytest.mark.parametrize("kind", ["table", pytest.param("h2", marks=pytest.mark.sweep)])
def test_and_in_a_table_that_only_spark_reads(spark_lab, tables, kind):
    test_each_pair_of_values_gets_its_verdict(spark_lab, tables, kind)


@pytest.mark.parametrize("kind", [pytest.param("snowflake", marks=pytest.mark.core), "delta", LIVE, *MYSQL])
@pytest.mark.by_default("embedded-(snowflake|delta|mysql)|live")
def test_the_verdicts_hold_with_the_other_engine_as_the_source(either_lab, tables, kind):
    # Its uuid and json are text, which needs no `as` and gets none of its rules.
    cases = {name: case for name, case in CASES.items() if case.source_type != "int[]" or name == "arrays"}
    held = prepare(either_lab, tables, cases, mirrored=True)
    assert_verdicts(either_lab, either_lab("full", "--strategy", "rows", expect=3), held)


def without_floats(cases, kind):
    return {name: case for name, case in cases.items() if kind == "postgres" or case.target_type != "float8"}


@pytest.mark.parametrize("kind", ["postgres", "snowflake", LIVE, *MYSQL])
@pytest.mark.by_default("embedded-(postgres|m)|live")
def test_no_fingerprint_hides_a_difference(either_lab, tables, kind):
    """With a bucket for nearly every row, a difference is not read merely for its neighbour's sake."""
    either_lab.sized(bucket_rows=0.001, whole_slice_above=1)
    held = prepare(either_lab, tables, without_floats(CASES | UNCONVERTIBLE, kind))
    outcome = either_lab("full", "--strategy", "fingerprint", expect=3)
    assert_verdicts(either_lab, outcome, held)
    assert outcome["strategy"] == "fingerprint"
    assert outcome["rows_fetched"] < 2 * (len(held) - 20)


@pytest.mark.parametrize("kind", ["postgres", "snowflake", LIVE, *MYSQL])
@pytest.mark.by_default("^(?!snowflake)")
def test_equal_values_of_ordinary_types_fetch_no_rows(lab, tables, kind):
    def ordinary(case):
        return not ({"tolerance", "ignore_case"} & set(case.options or ())) and case.source_type not in (
            "jsonb",
            "int[]",
        )

    prepare(
        lab, tables, {name: case for name, case in without_floats(CASES, kind).items() if case.equal and ordinary(case)}
    )
    outcome = lab("full", "--strategy", "fingerprint", expect=0)
    assert (outcome["strategy"], outcome["rows_fetched"]) == ("fingerprint", 0)


@pytest.mark.parametrize(
    ("source", "target", "options", "fix"),
    [
        ("timestamptz", "date", None, "`as: date`"),
        ("float8", "numeric", None, "`as: decimal` or `as: float`"),
        ("jsonb", "text", None, "`as: json`"),
        ("inet", "int4range", None, "`as: text`"),
        ("bytea", "int", {"as": "decimal"}, "`as: text`"),
        ("text", "text", {"source_factor": "2"}, "`as: decimal`"),
        ("text", "text", {"tolerance": "1"}, "numbers and timestamps"),
        ("timestamp", "timestamp", {"tolerance": "1"}, "such as 2s"),
        ("int", "int", {"trim": True}, "are for text"),
    ],
)
def test_a_pair_that_cannot_be_compared_is_refused_by_name(lab, source, target, options, fix):
    sides = lab.source.make({"id": "int", "odd": source}, []), lab.target.make({"id": "int", "odd": target}, [])
    outcome = lab.control(*sides, columns={"id": None, "odd": options})("full", expect=2)
    assert "columns.odd" in outcome.err
    assert fix in outcome.err
    assert lab.verdicts() == ["error"]


def test_unmapped_and_narrower_columns_are_warnings_in_the_evidence(lab):
    source = lab.source.make(
        {"id": "bigint", "fee": "numeric(12,4)", "note": "text", "ours": "int"}, [(1, "1.5", "a", 1)]
    )
    target = lab.target.make(
        {"id": "bigint", "fee": "numeric(12,2)", "note": "varchar(5)", "theirs": "int"}, [(1, "1.5", "a", 2)]
    )
    lab.control(source, target, columns=dict.fromkeys(["id", "fee", "note"]))
    check = lab("full", expect=0).check("schema_match")
    assert check["status"] == "warn"
    assert check["warnings"] == [
        "the source's column ours (integer) is not compared",
        "the target's column theirs (integer) is not compared",
        "fee: the target's numeric(12,2) is narrower than the source's numeric(12,4)",
        "note: the target's character varying(5) is narrower than the source's text",
    ]


def test_tolerated_money_is_shown_so_that_the_total_ties(either_lab):
    lab, columns = either_lab, {"id": "int", "amount": "numeric(12,4)"}
    source = lab.source.make(columns, [(1, "10"), (2, "20"), (3, "30"), (4, "NaN")])
    target = lab.target.make(columns, [(1, "10.004"), (2, "20.003"), (3, "31"), (4, "2")])
    outcome = lab.control(source, target, amount="amount", columns={"id": None, "amount": {"tolerance": "0.005"}})(
        "full", expect=3
    )
    assert outcome["tolerated"] == {"rows": 2, "amount_delta": "0.007"}
    assert {row["key"]: row["amount_delta"] for row in lab.rows(outcome)} == {"3": 1, "4": 2}
    assert outcome["amount_delta"] == "3.007"
    assert outcome.check("sum_match")["unsummable_amounts"] == {"source": 1, "target": 0}


def test_expressions_and_odd_names_stay_text(either_lab):
    lab, odd = either_lab, 'it\'s "${odd}" `%s` ?'
    source = lab.source.make({"id": "int", odd: "text", "extra": "jsonb"}, [(1, "a", '{"x": 1}'), (2, "b", "{}")])
    target = lab.target.make({"id": "int", "plain": "text", "flag": "boolean"}, [(1, "a", True), (2, "c", False)])
    escaped = odd.replace("${", "$${")
    columns = {"id": None, odd: {"source": escaped, "target": "plain"}, "flag": {"source_sql": "extra ? 'x' -- has it"}}
    (row,) = lab.rows(lab.control(source, target, columns=columns)("full", expect=3))
    assert (row["differing_columns"], row["source_row"]) == ([odd], {"id": "2", odd: "b"})
