"""Once `starts_on` has passed a closed month of two tables, only a purge may change its rows."""

import pytest

from support.banks import august
from support.ledger import Ledger
from tieout.errors import RunError
from tieout.schedule.loop import Loop

pytestmark = pytest.mark.in_memory
MONTH = ("close", "--month", "2026-08")


def state(lab):
    return lab(*MONTH, "--show")["state"]


def approve_changes(lab):
    for change in (each for each in lab("changes").json if each["state"] == "unapproved"):
        lab("changes", "--approve", change["change_id"], "--by", "controller", "--reason", "agreed", expect=0)


def reviewed_august(lab):
    """The keys 1 and 2 are of 30 August, 3 and 4 of the 31st, and 5 and 6 of 1 September."""
    ledger = Ledger(lab, starts_on=august(30)).sql("both", "UPDATE {} SET day = day + 20").after(32)
    lab("daily", "--from", august(30), "--to", august(32), expect=0)
    lab(*MONTH, "--by", "accountant", expect=0), lab(*MONTH, "--by", "controller", "--approve", expect=0)
    return ledger


def test_a_back_dated_row_reopens_a_keyed_month_after_the_start_has_moved(lab):
    ledger = reviewed_august(lab)
    lab.change(starts_on=august(32))
    ledger.daily(32, expect=None), approve_changes(lab)
    ledger.sql("both", "INSERT INTO {} VALUES (9, 250000, '2026-08-31', NULL)")
    lab("full", "--quarter", "2026Q3", expect=None), ledger.daily(31)
    assert state(lab) == "reopened"


@pytest.mark.parametrize(
    "steps",
    [
        ["UPDATE {} SET amount = 250000 WHERE id = 3"],
        ["DELETE FROM {} WHERE id = 4"],
        ["DELETE FROM {} WHERE id = 4; UPDATE {} SET amount = 250000 WHERE id = 3"],
        ["UPDATE {} SET amount = 250000 WHERE id = 3", "DELETE FROM {} WHERE id < 5"],
        ["UPDATE {} SET amount = 250000 WHERE id = 3", "UPDATE {} SET amount = 30 WHERE id = 3"],
    ],
    ids=["edited", "one row voided", "voided and edited", "edited then purged", "edited and undone"],
)
def test_approving_a_later_start_takes_no_other_change_for_a_purge(lab, steps):
    ledger = reviewed_august(lab)
    lab.change(starts_on=august(32))
    for step in steps:
        ledger.sql("both", step).daily(32, expect=None)
        assert state(lab) == "reopened", "before the approval"
    approve_changes(lab)
    assert state(lab) == "reopened"


def test_approving_a_later_start_does_not_hide_a_wrong_row_that_the_look_back_has_seen(lab, monkeypatch):
    def lose_the_connection(*_):
        raise RunError("the connection was lost")

    ledger = reviewed_august(lab)
    lab.change(starts_on=august(32))
    ledger.sql("target", "UPDATE {} SET amount = 250000 WHERE id = 3")
    with monkeypatch.context() as patch:
        patch.setattr(Loop, "_run", lose_the_connection)
        ledger.daily(32, expect=1)
    assert state(lab) == "reopened", "before the approval"
    approve_changes(lab), ledger.daily(32, expect=None)
    assert state(lab) == "reopened"


def test_a_first_start_that_passes_a_closed_month_needs_approval_and_leaves_it_closed(lab):
    ledger = Ledger(lab).sql("target", "DELETE FROM {}").sql("source", "DELETE FROM {}").after(32)
    ledger.sql("both", "INSERT INTO {} SELECT i, 10, DATE '2026-07-31' + i::int, NULL FROM generate_series(1, 33) t(i)")
    lab("full", "--from", august(1), "--to", august(31), expect=0), ledger.daily(32)
    lab(*MONTH, "--by", "accountant", expect=0), lab(*MONTH, "--by", "controller", "--approve", expect=0)
    lab.change(starts_on=august(32))
    ledger.after(33).daily(33, expect=None)
    assert lab("changes").json[-1]["state"] == "unapproved"
    approve_changes(lab)
    shown = lab(*MONTH, "--show")
    assert (shown["state"], shown.json.get("note")) == ("reviewed", None)


def test_a_purge_leaves_the_month_closed_until_a_row_is_back_dated(lab):
    ledger = reviewed_august(lab)
    lab.change(starts_on=august(32))
    ledger.sql("both", "DELETE FROM {} WHERE id < 3").daily(32, expect=None), approve_changes(lab)
    ledger.sql("both", "DELETE FROM {} WHERE id < 4"), lab("full", expect=0)
    assert state(lab) == "reviewed"
    ledger.sql("both", "INSERT INTO {} VALUES (9, 250000, '2026-08-30', NULL)").daily(30)
    assert state(lab) == "reopened"
