"""Days that had passed, and whose rows have changed since."""

from datetime import UTC, datetime

import pytest

pytestmark = [pytest.mark.in_memory, pytest.mark.slow]

ROWS = """SELECT id, id * 1.25 AS amount, DATE '2026-08-01' + id % 20 AS day, timestamptz '2026-08-01' AS updated_at
FROM generate_series(1, 60) id"""


@pytest.fixture
def month(lab):
    source, target = lab.source.select(ROWS), lab.target.select(ROWS)
    lab.control(source | {"updated_at": "updated_at"}, target, period="day", amount="amount", recheck_days=4)
    lab.tables = source["table"], target["table"]
    lab.day = lambda day, expect=0: lab.at(datetime(2026, 8, day + 1, 6, tzinfo=UTC))("daily", expect=expect)
    return lab


@pytest.mark.by_default("embedded")
def test_a_correction_that_never_reached_the_target_fails_its_own_day_too(month, engine):
    for day in (1, 2):
        month.day(day)
    correct = "UPDATE {} SET amount = 1, updated_at = '2026-08-03 12:00Z' WHERE id IN ({})"
    month.source.sql(correct.format(month.tables[0], "20, 21"))
    month.target.sql(correct.format(month.tables[1], "21"))
    check = month.day(3, expect=3).check("changed_history")
    assert (check["changed_rows"], len(check["runs"])) == (2, 1)
    assert [day["status"] for day in month("status", expect=3).json] == ["failed", "passed", "failed"]
    assert [(item["key"], item["day"]) for item in month("discrepancies").json] == [("20", "2026-08-01")]
    assert len(month("incident").json) == 1
    month.target.sql(correct.format(month.tables[1], "20"))
    month("daily", "--from", "2026-08-01", "--to", "2026-08-03", expect=0)
    month("status", expect=0)
    month("verify", expect=0)


@pytest.mark.parametrize("change", ["amount = -1", "day = '2020-01-01'"])
def test_a_change_that_takes_a_row_out_of_scope(month, change):
    month.change(source=month.settings["source"] | {"where": "amount > 0"}).day(1)
    month.source.sql(f"UPDATE {month.tables[0]} SET {change}, updated_at = '2026-08-02 12:00Z' WHERE id = 20")
    assert month.day(2, expect=3).check("changed_history")["status"] == "fail"


def test_an_old_delete_is_found_within_the_stated_days(month):
    month.change(recheck_rows=0)
    for day in range(1, 6):
        month.day(day)
    month.source.sql(f"DELETE FROM {month.tables[0]} WHERE id = 20")
    for day in (6, 7, 8):
        month.day(day)
    assert "2026-08-01 was run again, and fails" in month.day(9, expect=3).check("changed_history")["warnings"][0]
    assert month("status", expect=3)[0]["status"] == "failed"


def test_a_look_under_an_unapproved_change_does_not_stand_for_one_that_counts(month):
    month.day(1)
    month.source.sql(f"UPDATE {month.tables[0]} SET amount = 1, updated_at = '2026-08-02 12:00Z' WHERE id = 20")
    sides = {role: month.settings[role] for role in ("source", "target")}
    month.change(**{role: side | {"where": "id <> 20"} for role, side in sides.items()}).day(2)
    month.change(**sides).day(3, expect=3)


def test_each_day_has_its_turn_and_a_missed_one_is_made_up_for(month):
    month.change(recheck_rows=0)
    read = {}
    for day in (day for day in range(1, 15) if day != 9):
        looks = [check["days"] for check in month.day(day)["checks"] if check["metric_type"] == "changed_history"]
        again = looks[0] if looks else []
        assert len(again) <= 2 * (1 + day // 4)
        read |= dict.fromkeys([f"2026-08-{day:02}", *again], day)
        assert day - min(read.values()) < 4
