"""A change that both sides share fails no day. It must still reopen a closed month, and nothing else may."""

import pytest

from support.banks import morning_after
from support.cash import september
from support.steps import before
from tieout.errors import RunError
from tieout.run import reconcile

pytestmark = pytest.mark.in_memory
ROWS = (
    "SELECT id, 1.5::numeric(12, 2) AS amount, 0.5 AS tip, 'EUR' AS ccy, "
    "DATE '2026-09-27' + FLOOR(id / 2.0)::INT AS day, "
    "TIMESTAMPTZ '2026-09-01 00:00:00+00' AS stamp FROM generate_series(0, 15) id"
)
READS = {
    "day": ("daily", "--date", september(29)),
    "range": ("full", "--from", september(27), "--to", september(30)),
    "quarter": ("full", "--quarter", "2026Q3"),
    "table": ("full",),
    "look-back": ("daily", "--date", september(31)),
}


def control(lab, source=(), **settings):
    """There are two rows a day. The keys 4 and 5 are of 29 September."""
    settings = {"period": "day", "amount": "amount", "starts_on": september(27)} | settings
    lab.control(lab.source.select(ROWS) | dict(source), lab.target.select(ROWS), **settings)
    lab.at(morning_after(september(31)))


def change(lab, statement, roles=("source", "target")):
    for role in roles:
        getattr(lab, role).sql(statement.format(lab.settings[role]["table"]))


def run_each_day(lab):
    lab("daily", "--from", lab.settings["starts_on"], "--to", september(30), expect=0)


def close(lab, *arguments, expect=None):
    return lab("close", "--month", "2026-09", "--by", "accountant", *arguments, expect=expect)


@pytest.mark.parametrize("read", READS)
@pytest.mark.parametrize("edit", ["tip = 9.5", "ccy = 'CHF'", "day = '2026-08-15'"])
@pytest.mark.by_default("tip|ccy.*range|day =.*quarter")
def test_any_read_of_a_changed_day_reopens_it_even_for_a_late_row(lab, read, edit):
    control(lab, {"arrived_at": "stamp"}, amount=["amount", "tip"], currency="ccy")
    change(lab, "UPDATE {} SET stamp = '2026-09-30 12:00:00+00' WHERE id = 4")
    run_each_day(lab)
    close(lab, expect=0)
    lab(*READS[read], expect=0)
    assert close(lab, "--show")["state"] == "prepared"
    change(lab, f"UPDATE {{}} SET {edit} WHERE id = 4")
    lab(*READS[read], expect=0)
    assert close(lab, "--show")["state"] == "reopened"


@pytest.mark.parametrize(("rows", "why"), [(100, "changed on both sides"), (0, "may have changed")])
def test_totals_are_not_signed_once_the_look_back_has_read_a_changed_row(lab, rows, why):
    """Each day has a row that says it has changed. Of the days that are not read whole, three are totalled."""
    control(lab, {"updated_at": "stamp"}, recheck_rows=rows)
    run_each_day(lab)
    change(lab, "UPDATE {} SET stamp = '2026-10-02 12:00:00+00', amount = CASE WHEN id = 0 THEN 9 ELSE 1.5 END")
    lab.at(morning_after(september(32)))(*READS["look-back"], expect=0)
    (obstacle,) = close(lab, expect=3)["obstacles"]
    assert why in obstacle
    assert obstacle.endswith("run `tieout daily --date 2026-09-27`")
    lab("daily", "--date", september(27), expect=0)
    close(lab, expect=0)


@pytest.mark.parametrize("settings", [{"currency": "ccy"}, {"amount": ["tip", "amount"]}], ids=str)
def test_a_stricter_control_reopens_nothing(lab, settings):
    control(lab)
    run_each_day(lab)
    close(lab, expect=0)
    lab.change(**settings)
    lab(*READS["look-back"], expect=0), lab(*READS["range"], expect=0)
    assert close(lab, "--show")["state"] == "prepared"


def test_a_change_before_the_start_reopens_nothing(lab):
    control(lab, starts_on=september(29))
    lab(*READS["quarter"], expect=0)
    close(lab, expect=0)
    change(lab, "UPDATE {} SET amount = 9.5 WHERE id = 0")
    lab(*READS["quarter"], expect=0)
    assert close(lab, "--show")["state"] == "prepared"


@pytest.mark.parametrize(("left", "state"), [((30, 31), "prepared"), ((28, 29, 31), "reopened")])
def test_a_day_that_both_files_lose_reopens_it_unless_it_was_archived(lab, left, state):
    def keep(days):
        for side in "st":
            lab.write(f"{side}.csv", "id,day,amount\n" + "".join(f"{day},{september(day)},1.50\n" for day in days))

    keep(range(28, 33))
    sides = ({"type": "csv", "path": f"{side}.csv"} for side in "st")
    lab.control(*sides, period="day", amount="amount", starts_on=september(28))
    run_each_day(lab)
    close(lab, expect=0)
    keep(left)
    lab(*READS["quarter"], expect=0)
    assert close(lab, "--show")["state"] == state


def test_a_run_that_read_before_the_change_and_ended_after_it_reopens_nothing(lab, monkeypatch):
    def overtake():
        change(lab, "UPDATE {} SET amount = 9.5 WHERE id = 4")
        lab(*READS["day"], expect=0)

    control(lab)
    run_each_day(lab)
    before(monkeypatch, "conclude", overtake, of=reconcile)
    lab(*READS["range"], expect=0)
    close(lab, expect=0)
    lab(*READS["range"], expect=0)
    assert close(lab, "--show")["state"] == "prepared"


def test_a_resumed_run_passes_no_day_on_rows_that_came_after_its_chunks(lab, monkeypatch):
    def lose_the_connection():
        raise RunError("the connection was lost")

    control(lab.sized(chunk_rows=4))
    change(lab, "DELETE FROM {} WHERE id IN (4, 5)")
    before(monkeypatch, "followed_up", lose_the_connection, of=reconcile)
    lab(*READS["range"], expect=1)
    change(lab, "INSERT INTO {} VALUES (4, 9.5, 0.5, 'EUR', '2026-09-29', NULL)", ["source"])
    assert lab(*READS["range"])["resumed_chunks"]
    assert lab("status", "--from", september(29), "--to", september(29)).json[0]["status"] != "passed"


def test_a_range_under_a_tolerance_seals_the_totals_that_each_days_own_run_does(lab):
    columns = dict.fromkeys(["id", "day", "tip", "ccy"]) | {"amount": {"tolerance": "1"}}
    control(lab, amount=["amount", "tip"], currency="ccy", segments=["id"], columns=columns)
    run_each_day(lab)
    close(lab, expect=0)
    lab(*READS["quarter"], expect=0)
    assert close(lab, "--show")["state"] == "prepared"
    change(lab, "UPDATE {} SET tip = 9.5 WHERE id = 4")
    lab(*READS["quarter"], expect=0)
    assert close(lab, "--show")["state"] == "reopened"


@pytest.mark.parametrize("is_closed", [True, False])
def test_the_sweep_has_read_the_corrected_row(lab, is_closed):
    control(lab, recheck_rows=0)
    lab.change(target=lab.settings["target"] | {"arrived_at": "stamp"})
    run_each_day(lab)
    if is_closed:
        close(lab, expect=0)
    change(lab, "UPDATE {} SET amount = 9000, stamp = '2026-10-01 12:00:00+00' WHERE id = 4")
    lab("daily", "--date", september(31), expect=0)
    assert close(lab, *["--show"] * is_closed)["state"] == ("reopened" if is_closed else "open")


def test_an_hours_run_has_read_the_corrected_row(lab):
    control(lab, period="stamp")
    change(lab, "UPDATE {} SET stamp = day + TIME '10:30'")
    run_each_day(lab)
    change(lab, "UPDATE {} SET amount = 9000 WHERE id = 4")
    assert lab("daily", "--date", september(29), "--hour", 10, expect=0).check("sum_match")["source_value"] == "9001.50"
    assert close(lab).code == 3


@pytest.mark.parametrize(
    "read", [("full", "--quarter", "2026Q3"), ("daily", "--date", september(31))], ids=["quarter", "look-back"]
)
def test_a_renamed_amount_is_still_watched(lab, read):
    control(lab, columns={"id": None, "day": None, "amount": None})
    run_each_day(lab)
    close(lab, expect=0)
    lab.change(columns={"id": None, "day": None, "gross": {"source": "amount", "target": "amount"}}, amount="gross")
    lab(*read, expect=0)
    assert close(lab, "--show")["state"] == "prepared"
    change(lab, "UPDATE {} SET amount = 9000 WHERE id = 4")
    lab(*read, expect=0)
    assert close(lab, "--show")["state"] == "reopened"


def test_a_withdrawn_change_does_not_undo_what_its_run_saw(lab):
    control(lab, thresholds={"count": 0})
    run_each_day(lab)
    close(lab, expect=0)
    change(lab, "UPDATE {} SET amount = 9000 WHERE id = 4")
    lab.change(thresholds={"count": 2})("daily", "--date", september(29))
    lab.change(thresholds={"count": 0})
    lab("full", "--from", september(31), "--to", september(31), expect=0)
    assert close(lab, "--show")["state"] == "reopened"


def test_a_resumed_run_passes_no_waived_day_on_rows_that_came_after_its_chunks(lab, monkeypatch):
    def lose_the_connection():
        raise RunError("the connection was lost")

    waiver = {"name": "w", "reason": "r", "until": "2026-12-31", "columns": ["ccy"], "max_rows": 5, "max_amount": 1}
    control(lab.sized(chunk_rows=4), waivers=[waiver])
    change(lab, "UPDATE {} SET day = '2026-09-27' WHERE id = 7")
    change(lab, "UPDATE {} SET ccy = 'CHF' WHERE id = 7", ["target"])
    before(monkeypatch, "followed_up", lose_the_connection, of=reconcile)
    read = ("full", "--from", september(27), "--to", september(30))
    lab(*read, expect=1)
    change(lab, "UPDATE {} SET amount = 9000 WHERE id = 0", ["source"])
    assert lab(*read)["resumed_chunks"]
    line = lab("status", "--from", september(27), "--to", september(27)).json[0]
    assert line["status"] == "missing"
