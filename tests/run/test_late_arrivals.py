"""What the sweep makes of rows that reach the target for earlier days."""

import pytest

ROWS = "SELECT id, 10.00 AS amount, DATE '2026-08-10' + id % 3 AS day{} FROM generate_series(1, 300) id"


@pytest.fixture
def loads(lab):
    """Three days of 100 rows of 10.00, all loaded on time."""
    source, target = (
        lab.source.select(ROWS.format("")),
        lab.target.select(ROWS.format(", timestamptz '2026-08-10 00:00Z' AS at")),
    )
    lab.control(source, target | {"arrived_at": "at"}, amount="amount", period="day")
    lab.day = lambda day, *options, expect=0: lab("daily", "--date", f"2026-08-{day}", *options, expect=expect)
    lab.in_source = lambda statement: lab.source.sql(statement.format(source["table"]))
    lab.in_target = lambda statement: lab.target.sql(statement.format(target["table"]))
    return lab


def test_a_late_row_that_its_own_key_does_not_find_is_no_pass(loads):
    loads.in_target("INSERT INTO {} VALUES (987654, 5000, '2026-08-10', '2026-08-11 12:00Z')")
    loads.in_target("CREATE VIEW {0}_v AS SELECT * FROM {0} WHERE id <> 987654 OR current_query() NOT LIKE '%987654%'")
    target = loads.settings["target"]
    loads.change(target=target | {"table": f"{target['table']}_v"})
    assert "their keys find only 0" in loads.day(11, expect=1)["error"]
