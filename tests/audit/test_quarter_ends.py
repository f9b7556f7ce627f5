"""What a quarter's pack owes for rows, runs and controls on either side of the quarter's end."""

from datetime import UTC, datetime

import pytest

from support.banks import SINGLE, Bank, line, payout
from support.projects import Shop
from tieout.schedule import loop

pytestmark = [pytest.mark.in_memory, pytest.mark.slow]
ROWS = "SELECT id, id * 10 AS amount, DATE '2026-09-28' + id AS day FROM generate_series(1, 4) id"
DAYS = ("--from", "2026-09-29", "--to", "2026-10-01")


def in_october(lab, day):
    return lab.at(datetime(2026, 10, day, 6, tzinfo=UTC))


def to_do(lab):
    return lab("audit-pack", "--quarter", "2026Q3", "--out", lab.folder / "pack.zip")["to_do"]


def close_incidents(lab):
    for each in lab("incident").json:
        lab("incident", "--id", each["incident_id"], "--cause", "c", "--remediation", "r", expect=0)


def test_an_item_of_october_is_no_matter_of_the_third_quarter(lab):
    target = lab.target.select(ROWS)
    in_october(lab.control(lab.source.select(ROWS), target, period="day", amount="amount", starts_on="2026-09-29"), 2)
    lab("daily", *DAYS, expect=0), lab("full", "--quarter", "2026Q3", expect=0)
    lab.target.sql(f"UPDATE {target['table']} SET amount = amount + 1 WHERE id IN (2, 3)")
    in_october(lab, 3)("daily", "--date", "2026-10-02", expect=3)
    lab.target.sql(f"UPDATE {target['table']} SET amount = amount - 1 WHERE id IN (2, 3)")
    lab("daily", "--from", "2026-09-30", "--to", "2026-10-02", expect=0)
    close_incidents(lab)
    assert to_do(lab) == []


def test_a_day_that_a_late_line_mends_ties_to_the_quarter(lab):
    rows = payout("a", 60, "5", "A"), line("b", 60, "5", "A"), payout("c", 61, "6", "C"), line("d", 61, "6", "C")
    bank = Bank(lab).open([SINGLE], *rows, starts_on="2026-09-29")
    assert bank.in_turn(60, 63) == [0] * 4
    bank.add(payout("p", 60, "7", "P")).after(64).daily(64, expect=3)
    bank.add(line("l", 61, "7", "P")).after(65).daily(65, expect=0)
    bank.daily(64, expect=0), lab("full", "--quarter", "2026Q3", expect=0), close_incidents(lab)
    assert to_do(lab) == []


@pytest.fixture
def shop(lab):
    """A has its third quarter complete. B has the same days, and no run yet."""
    shop = Shop(lab)
    del shop.controls["C"], shop.defaults["currency"]
    for control in shop.controls.values():
        control |= {role: {"table": getattr(lab, role).select(ROWS)["table"]} for role in ("source", "target")}
        control["starts_on"] = "2026-09-29"
    in_october(lab, 2)
    shop("daily", *DAYS, "--select", "A"), shop("full", "--quarter", "2026Q3", "--select", "A")
    return shop


def test_a_control_that_starts_after_the_quarter_owes_it_nothing(shop):
    shop.controls["D"] = shop.controls["B"] | {"control_id": "D", "starts_on": "2026-10-01"}
    shop("daily", "--select", "D")
    states = shop.states("status", "--quarter", "2026Q3", "--select", "A", "--select", "D")
    assert (states, to_do(shop.lab)) == ({"A": "passed", "D": "not_due"}, ["B needs attention."])


@pytest.mark.parametrize(
    ("how", "owed"), [("passed", []), ("stale", ["B needs attention."]), ("unrun", ["B needs attention."])]
)
def test_a_control_that_is_retired_in_october_owes_its_days(shop, monkeypatch, how, owed):
    shop("daily", *(() if how == "unrun" else DAYS), "--select", "B")
    if how == "stale":
        shop.add("B", 500000)
        monkeypatch.setattr(loop, "MOST_RUNS", 0)
        in_october(shop.lab, 3)
        shop("daily", "--select", "B", expect=None)
    del shop.controls["B"]
    shop("daily")
    (change,) = shop("changes").json
    shop("changes", "--approve", change["change_id"], "--by", "controller", "--reason", "gone")
    assert to_do(shop.lab) == owed


def test_a_table_with_no_period_that_joins_in_october_owes_what_it_left_open(lab):
    shop = Shop(lab)
    table = shop.controls.pop("C")
    sides = [shop.connections[name] | table[role] for name, role in (("app", "source"), ("warehouse", "target"))]
    lab.control(*sides, control_id="C", amount="amount", currency="currency")("daily", expect=0)
    table["source"]["where"] = "id <> 0"
    assert lab.change(source=sides[0] | table["source"])("daily")["unapproved_change"]
    shop.controls = {"C": table}
    in_october(lab, 2)
    shop("daily")
    assert "C needs attention." in to_do(lab)
