"""A file's `where` is Spark's SQL. The embedded engine keeps the same rows as Spark does, or declines."""

import pytest

from support.tables import FileTables

COLUMNS = {"id": "int", "name": "text", "amount": "numeric(9,2)", "day": "date", "at": "timestamptz", "ok": "boolean"}
ROWS = [
    (1, "007", "1.10", "2026-08-10", "2026-08-10 23:30:00+00:00", "true"),
    (2, "7", "-1.15", "2026-08-11", "2026-08-11 00:30:00+02:00", "false"),
    (3, "a_b", "0", "2026-08-12", "2026-08-11 00:00:00+00:00", None),
    (4, None, None, None, None, "true"),
]
KEPT = {
    "name = '7'": [2],
    "NAME <> '7'": [1, 3],
    "name NOT IN ('7', '007') OR name IS NULL": [3, 4],
    "name NOT LIKE '_0%'": [2, 3],
    "amount > -1.15 AND NOT (id = 3)": [1],
    "amount NOT BETWEEN 0 AND 1.1": [2],
    "day >= DATE '2026-08-11' AND `at` IS NOT NULL": [2, 3],
    "at < '2026-08-11'": [1, 2],
    "ok OR id = 2 AND NOT ok": [1, 2, 4],
}
DECLINED = [
    "name = 7",
    "id = '1'",
    "id / 2 = 1",
    "amount = 1.104",
    "name = 'a\\_b'",
    "name = 'it''s'",
    "name ILIKE 'A%'",
]


def filtered(lab, where):
    """The source is empty, so each row that the target keeps is a discrepancy."""
    file = FileTables(lab.folder, "parquet").make(COLUMNS, ROWS)
    return lab.control(lab.source.make(COLUMNS, []), file | {"where": where})


@pytest.mark.by_default("embedded")
def test_the_rows_that_it_keeps(either_lab):
    for where, kept in KEPT.items():
        outcome = filtered(either_lab, where)("full", expect=3)
        assert [int(key) for key, _ in either_lab.classes(outcome)] == kept, where


@pytest.mark.parametrize("where", DECLINED)
def test_what_may_mean_something_else_is_left_to_spark(lab, where):
    assert "--engine spark" in filtered(lab, where)("full", "--engine", "embedded", expect=2).err
