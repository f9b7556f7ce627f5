"""A table whose loader stamps each row, and the mornings on which it is checked."""

from datetime import UTC, date, datetime, time, timedelta

_ROWS = (
    "SELECT id::int AS id, 10::numeric(12, 2) AS amount, DATE '2026-09-28' + (id % 15)::int AS day, "
    "'EUR'::text AS cur, timestamptz '2026-09-28 00:00Z' AS loaded FROM generate_series(0, 149) id"
)


class Loads:
    """From 28 September to 12 October, each day has ten rows of 10.00 EUR that were loaded on time. The keys 0, 15, 30
    and so on are of the 28th. `stamped` are the sides that have `arrived_at`."""

    def __init__(self, lab, stamped=("target",), **settings):
        self.lab, self.today = lab, date(2026, 9, 28)
        sides = (
            getattr(lab, role).select(_ROWS) | ({"arrived_at": "loaded"} if role in stamped else {})
            for role in ("source", "target")
        )
        lab.control(*sides, amount="amount", period="day", starts_on="2026-09-28", ignore_columns=["loaded"])
        lab.change(**settings)

    def sql(self, statement, roles=("source", "target")):
        """The statement calls the table {0}, and 09:00 of today {1}."""
        for role in roles:
            getattr(self.lab, role).sql(statement.format(self.lab.settings[role]["table"], f"'{self.today} 09:00Z'"))
        return self

    def arrives(self, key, amount, cur="EUR"):
        """A row of the 28th reaches both sides."""
        return self.sql(f"INSERT INTO {{0}} VALUES ({key}, {amount}, '2026-09-28', '{cur}', {{1}})")

    def next_day(self, hour=10):
        self.today += timedelta(days=1)
        self.lab.at(datetime.combine(self.today, time(hour), UTC))
        return self

    def morning(self, expect=0):
        """Make the next scheduled run, at 05:00. The clock then stands at 10:00."""
        self.next_day(5).lab("daily", expect=expect)
        self.lab.at(datetime.combine(self.today, time(10), UTC))
        return self

    def again(self, day=28):
        self.lab("daily", "--date", f"2026-09-{day}", expect=0)
        return self

    def journal(self):
        names = ("original_value", "adjusted_value", "late_event_count")
        return [tuple(entry[name] for name in names) for entry in self.lab("adjustments").json]

    def pack(self):
        return self.lab("audit-pack", "--quarter", "2026Q3", "--out", self.lab.folder / "pack.zip")

    def remainders(self):
        """Run the quarter, and return those of its tie-out that are not zero."""
        self.lab("full", "--quarter", "2026Q3", expect=0)
        return [line["remainder"] for line in self.pack()["tie_out"]["lines"] if float(line["remainder"])]
