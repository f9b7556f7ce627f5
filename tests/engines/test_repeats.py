"""Spark first joins as if no key repeated. Whichever way one does, the result is that of the grouped join."""

import pytest

QUERY = "SELECT id, 5 AS amount FROM generate_series(1, 20) id"
LOST = "DELETE FROM {0} WHERE id IN (1, 2); "


@pytest.mark.parametrize("unique", ["source", "target"])
@pytest.mark.parametrize(
    ("fault", "repeated"),
    [
        pytest.param("INSERT INTO {0} VALUES (7, 5)", ["7"], marks=pytest.mark.core),
        ("INSERT INTO {0} VALUES (99, 5), (99, 5)", ["99"]),
        ("INSERT INTO {0} VALUES (NULL, 5), (NULL, 5)", []),
    ],
)
def test_a_repeat_that_the_counts_hide(spark_lab, unique, fault, repeated):
    lab = spark_lab.sized(ungrouped_from_rows=0)
    changes = {"source": LOST + fault, "target": LOST + fault} | {unique: "ALTER TABLE {} ADD PRIMARY KEY (id)"}
    lab.control(**{role: getattr(lab, role).select(QUERY, change) for role, change in changes.items()}, amount="amount")
    spark, embedded = (lab("full", "--strategy", "rows", "--engine", name, expect=3) for name in ("spark", "embedded"))
    assert [key for key, kind in lab.classes(spark) if kind == "duplicate_key"] == repeated
    assert (lab.classes(spark), spark["bridge"]) == (lab.classes(embedded), embedded["bridge"])
