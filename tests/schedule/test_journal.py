"""The journal ends at the target's real total, and the quarter ties only with the entries that someone can approve."""

from datetime import UTC, datetime

import pytest

pytestmark = pytest.mark.in_memory
ROWS = (
    "SELECT id::int AS id, 10::numeric(12, 2) AS amount, DATE '2026-09-28' + (id % 4)::int AS day{} "
    "FROM generate_series(0, 39) id"
)


class Quarter:
    """From 28 September to 1 October, each day has ten rows of 10.00 that were loaded on time."""

    def __init__(self, lab):
        self.lab, source = lab, lab.source.select(ROWS.format(""))
        target = lab.target.select(ROWS.format(", timestamptz '2026-09-28 00:00Z' AS loaded")) | {
            "arrived_at": "loaded"
        }
        lab.control(source, target, amount="amount", period="day", starts_on="2026-09-28")

    def sql(self, statement, roles=("source", "target")):
        for role in roles:
            getattr(self.lab, role).sql(statement.format(self.lab.settings[role]["table"]))

    def arrives(self, key, amount, day, loaded_as=None):
        """A row of the 28th reaches the target at 09:00 on that day of September."""
        self.sql(f"INSERT INTO {{}} VALUES ({key}, {amount}, '2026-09-28')", ["source"])
        row = f"({key}, {loaded_as or amount}, '2026-09-28', '2026-09-{day} 09:00Z')"
        self.sql(f"INSERT INTO {{}} VALUES {row}", ["target"])

    def daily(self, day, at, expect=0):
        self.lab.at(datetime.fromisoformat(f"2026-{at}").replace(tzinfo=UTC))
        return self.lab("daily", "--date", f"2026-{day}", expect=expect)

    def journal(self):
        names = ("original_value", "adjusted_value", "late_event_count")
        return [tuple(entry[name] for name in names) for entry in self.lab("adjustments").json]

    def pack(self):
        return self.lab("audit-pack", "--quarter", "2026Q3", "--out", self.lab.folder / "pack.zip")

    def remainder(self):
        self.lab("full", "--quarter", "2026Q3", expect=0)
        return self.pack()["tie_out"]["lines"][-1]["remainder"]


@pytest.fixture
def quarter(lab):
    return Quarter(lab)


def test_a_late_row_that_is_corrected_ties_only_with_a_second_entry(quarter):
    quarter.daily("09-28", "09-29 05:00"), quarter.arrives(99, 7, 29), quarter.daily("09-29", "09-30 05:00")
    quarter.daily("09-30", "10-01 05:00")
    quarter.sql("UPDATE {} SET amount = 70000 WHERE id = 99")
    quarter.daily("09-28", "10-01 09:00")
    assert quarter.remainder() == "69993.00"
    quarter.daily("10-01", "10-02 05:00")
    assert (quarter.journal(), quarter.remainder()) == ([("100.00", "107.00", 1), ("107.00", "70100.00", 0)], "0.00")


def test_a_late_row_that_was_wrong_gets_its_entry_once_its_day_has_passed(quarter):
    quarter.daily("09-28", "09-29 05:00"), quarter.arrives(99, 7, 29, loaded_as=5000)
    quarter.daily("09-29", "09-30 05:00", expect=3)
    quarter.sql("UPDATE {} SET amount = 7 WHERE id = 99")
    quarter.daily("09-28", "09-30 09:00"), quarter.daily("09-29", "09-30 09:00"), quarter.daily("09-30", "10-01 05:00")
    assert (quarter.journal(), quarter.remainder()) == ([("100.00", "107.00", 1)], "0.00")


def test_a_backfill_after_the_first_daily_run_ends_at_the_targets_total(quarter):
    quarter.arrives(90, 7, 29), quarter.arrives(91, 20, 29), quarter.arrives(99, 500, 30)
    for day in (30, 28, 29):
        quarter.daily(f"09-{day}", f"10-01 09:{day if day < 30 else '00'}")
    assert (quarter.journal(), quarter.remainder()) == ([("127.00", "627.00", 1), ("600.00", "627.00", 2)], "0.00")


def test_a_row_that_is_stamped_again_between_the_cutoff_and_the_run_still_counts(quarter):
    quarter.daily("09-28", "09-29 05:00"), quarter.arrives(90, 7, 29), quarter.arrives(91, 20, 29)
    quarter.sql("UPDATE {} SET loaded = '2026-09-30 04:30Z' WHERE id = 4", ["target"])
    quarter.daily("09-29", "09-30 05:00"), quarter.daily("09-30", "10-01 05:00")
    assert quarter.journal() == [("100.00", "127.00", 2)]


def test_a_pack_is_not_complete_once_a_run_has_read_other_totals(quarter):
    for day in (28, 29, 30):
        quarter.daily(f"09-{day}", "10-01 05:00")
    assert (quarter.remainder(), quarter.pack()["to_do"]) == ("0.00", [])
    quarter.sql("UPDATE {} SET amount = 70000 WHERE id = 4")
    quarter.daily("10-01", "10-02 05:00")
    (left,) = quarter.pack()["to_do"]
    assert left == "Days to run again, since their totals have changed on both sides: 1 (2026-09-28)."
