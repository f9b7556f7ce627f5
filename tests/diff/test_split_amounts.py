"""An amount that a side keeps in two columns."""

import pytest

COLUMNS = {"id": "int", "debit": "numeric(12,2)", "credit": "bigint", "mark": "text"}
ROWS = [(1, "12.5", None, "dr "), (2, None, 40, "CR"), (3, "1", 3, "CR"), (4, None, None, None)]
MARKS = {"negative_marks": ["DR"], "positive_marks": ["CR"]}


def run(lab, tables, entry, amounts, rows=ROWS):
    source = lab.source.make({"id": "int", "amount": "numeric(12,2)"}, list(enumerate(amounts, 1)))
    lab.control(source, tables.make(COLUMNS, rows) | MARKS, columns={"id": None, "amount": entry}, amount="amount")
    return lab("full")


@pytest.mark.parametrize("kind", ["postgres", "snowflake", "parquet"])
@pytest.mark.by_default("embedded-(?!snowflake)")
def test_credit_minus_debit_and_a_sign_in_words(either_lab, tables, kind):
    outcome = run(either_lab, tables, {"target_credit": "credit", "target_debit": "debit"}, ["-12.5", 40, 2, 0])
    assert either_lab.classes(outcome) == [("4", "value_mismatch")]
    assert run(either_lab, tables, {"target": "debit", "target_sign": "mark"}, ["-12.5", None, 1, None]).code == 0


@pytest.mark.parametrize("kind", ["postgres", "parquet"])
@pytest.mark.parametrize(("row", "said"), [(("1", "X"), "none of negative_marks"), (("-1", "DR"), "a sign of its own")])
def test_a_sign_in_doubt_stops_the_run(either_lab, tables, kind, row, said):
    outcome = run(either_lab, tables, {"target": "debit", "target_sign": "mark"}, [1], [(1, row[0], None, row[1])])
    assert (outcome["status"], said in outcome["error"]) == ("error", True)
