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
    lab.control(source, target | {"arrived_at": "at"}, amount="amount", period="day", starts_on="2026-08-10")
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


def journal(lab):
    return [
        (each["original_value"], each["adjusted_value"], each["late_event_count"]) for each in lab("adjustments").json
    ]


@pytest.mark.parametrize("stamped", ["id <= 21", "TRUE"])
def test_a_row_that_is_stamped_again_is_not_counted_again(loads, stamped):
    signed = loads.day(10)
    loads.in_target(f"UPDATE {{}} SET at = '2026-08-12 03:00Z' WHERE day = '2026-08-10' AND {stamped}")
    loads.day(11)
    again = loads("rerun", signed["run_id"], "--all", "--reason", "look", expect=0)
    assert (journal(loads), loads("incident").json) == ([], [])
    assert (again["target_rows"], again["amounts"][0]["target"]) == (100, "1000.00")


@pytest.mark.by_default("embedded")
def test_an_adjusted_value_is_the_true_total_among_rows_that_were_stamped_again(engine, loads):
    loads.change(starts_on="2026-08-10").day(10)
    for day, key in ((11, 303), (12, 306)):
        at = f"'2026-08-{day} 09:00Z'"
        loads.in_source(f"INSERT INTO {{}} VALUES ({key}, 7, '2026-08-10')")
        loads.in_target(f"INSERT INTO {{}} VALUES ({key}, 7, '2026-08-10', {at})")
        loads.in_target(f"UPDATE {{}} SET at = {at} WHERE id IN (3, 6, 303)")
        loads.day(day)
    assert journal(loads) == [("1000.00", "1007.00", 1), ("1007.00", "1014.00", 1)]
    loads("full", "--quarter", "2026Q3", expect=0)
    for _ in range(2):  # before and after the day is run again, with all of its rows
        tie = loads("audit-pack", "--quarter", "2026Q3", "--out", loads.folder / "pack.zip")["tie_out"]["lines"]
        assert [line["remainder"] for line in tie if line["side"] == "target"] == ["0", "0.00"]
        loads.day(10)


def test_a_wrong_value_in_a_row_that_was_stamped_again_fails_its_day(loads):
    loads.day(10)
    loads.in_target("UPDATE {} SET amount = 11, at = '2026-08-11 09:00Z' WHERE id = 3")
    loads.day(11, expect=3)
    assert (journal(loads), loads("status", "--to", "2026-08-10", expect=3).json[0]["status"]) == ([], "failed")


def test_an_error_in_the_sweep_loses_none_of_the_days_findings(loads):
    loads.in_target("INSERT INTO {} VALUES (NULL, 1, '2026-08-10', '2026-08-11 09:00Z')")
    loads.in_target("UPDATE {} SET amount = 11 WHERE id = 1")
    outcomes = [loads.day(day, expect=1) for day in (11, 11)]
    assert [loads.classes(each) for each in outcomes] == [[("1", "value_mismatch")]] * 2
    assert [row["key"] for row in loads("discrepancies").json] == ["1"]
    assert loads("status", "--to", "2026-08-11", expect=3).json[-1]["status"] == "failed"
    assert loads("incident").json[0]["run_id"] == outcomes[0]["run_id"]
    loads.in_target("DELETE FROM {0} WHERE id IS NULL; UPDATE {0} SET amount = 10")
    loads.day(10), loads.day(11)
    loads("status", "--to", "2026-08-11", expect=0)


def test_a_run_under_an_unapproved_change_leaves_the_window_to_one_that_counts(loads):
    loads("daily", "--date", "2026-08-10", expect=0)
    loads.in_target("UPDATE {} SET amount = 11, at = '2026-08-11 09:00Z' WHERE id = 3")
    sides = {role: loads.settings[role] for role in ("source", "target")}
    loads.change(**{role: side | {"where": "id <> 3"} for role, side in sides.items()}).day(11)
    assert loads.change(**sides).day(11, expect=3).check("late_events")["status"] == "fail"


def late_for_the_tenth(loads, at):
    loads.in_source("INSERT INTO {} VALUES (303, 7, '2026-08-10')")
    loads.in_target(f"INSERT INTO {{}} VALUES (303, 7, '2026-08-10', '2026-08-{at} 09:00Z')")


def test_a_row_that_was_spoilt_since_is_not_journalled_with_a_late_one(loads):
    loads.day(10)
    loads.in_target("UPDATE {} SET amount = 510 WHERE id = 3")
    late_for_the_tenth(loads, 11)
    loads.day(11, expect=3)
    assert journal(loads) == [("1000.00", "1007.00", 1)]
    assert [(row["key"], row["day"]) for row in loads("discrepancies").json] == [("3", "2026-08-10")]


def test_a_wrong_late_row_of_an_earlier_window_is_not_journalled_with_a_right_one(loads):
    loads.day(10)
    loads.in_target("INSERT INTO {} VALUES (999, 5000, '2026-08-10', '2026-08-11 09:00Z')")
    loads.day(11, expect=3)
    late_for_the_tenth(loads, 12)
    loads.day(12, expect=3)
    assert journal(loads) == [("1000.00", "1007.00", 1)]


def test_an_approval_passes_no_day_whose_late_rows_are_wrong(loads):
    loads.day(10)
    loads.in_target("INSERT INTO {} VALUES (999, 5000, '2026-08-10', '2026-08-11 09:00Z')")
    change = loads.change(thresholds={"latency": "48h"}).day(11)["unapproved_change"]
    loads("changes", "--approve", change, "--reason", "agreed", "--by", "controller", expect=0)
    assert loads("status", "--to", "2026-08-11", expect=3).json[0]["status"] == "failed"


@pytest.mark.parametrize("catching_up", [False, True])
def test_each_late_row_of_a_key_that_repeats_is_journalled_once(loads, catching_up):
    loads.change(repeats="count", starts_on="2026-08-10").day(10)
    for side, at in ((loads.in_source, ""), (loads.in_target, ", '2026-08-10 00:00Z'")):
        side(f"INSERT INTO {{}} VALUES (1, 1, '2026-08-13'{at})")
    late = {11: 20, 12: 40, 13: 80}
    for day, amount in late.items():
        loads.in_source(f"INSERT INTO {{}} VALUES (NULL, {amount}, '2026-08-10')")
        loads.in_target(f"INSERT INTO {{}} VALUES (NULL, {amount}, '2026-08-10', '2026-08-{day} 09:00Z')")
        for due in () if catching_up else (day,):
            loads.day(due)
    for day in late if catching_up else ():
        loads.day(day)
    assert journal(loads) == [("1000.00", "1020.00", 1), ("1020.00", "1060.00", 1), ("1060.00", "1140.00", 1)]


def test_a_second_person_approves_all_entries_with_one_reason(loads):
    loads.day(10), loads.day(11)
    late = "(901, 5, '2026-08-10'{0}), (902, 7, '2026-08-11'{0})"
    loads.in_source(f"INSERT INTO {{}} VALUES {late.format('')}")
    loads.in_target("INSERT INTO {} VALUES " + late.format(", '2026-08-12 12:00Z'"))
    loads.day(12)
    assert "give --reason" in loads("adjustments", "--approve-all", "--by", "controller", expect=2).err
    loads("adjustments", "--approve-all", "--reason", "my own", expect=2)
    loads("adjustments", "--approve-all", "--reason", "outage", "--by", "controller", expect=0)
    approved = [(each["approved_by"], each["approved_because"]) for each in loads("adjustments").json]
    assert approved == [("controller", "outage")] * 2
