"""A bank and its books in a lab, and what runs made of them."""

from collections import defaultdict
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
from deltalake import DeltaTable

from support.oracle import Row

COLUMNS = {"id": "text", "day": "date", "amount": "numeric(14,2)"} | dict.fromkeys(
    ("currency", "reference", "batch"), "text"
)
SINGLE = {"name": "single", "same": ["reference"], "days": [0, 2]}
BATCH = {
    "name": "batch",
    "same": ["batch"],
    "many": "target",
    "days": [0, 2],
    "fee": {"percent": "0.4%", "fixed": "0.25"},
}
SECOND = {"name": "second", "same": ["batch"], "days": [0, 2]}
BARE = {"name": "bare", "same": [], "days": [0, 2]}


def august(day):
    return date(2026, 8, 1) + timedelta(days=day - 1)


def line(key, day, amount, reference=None, batch=None, currency="EUR"):
    return Row("source", key, august(day), Decimal(amount), currency, reference, batch)


def payout(*values, **named):
    return line(*values, **named)._replace(side="target")


class Bank:
    """The source is a CSV file, and the target a PostgreSQL table."""

    def __init__(self, lab):
        self.lab, self.rows = lab, []

    def open(self, rules, *rows, **settings):
        self.rows, self._table = [], self.lab.target.make(COLUMNS, [])
        self.lab.control({"type": "csv", "path": "bank.csv"}, self._table, period="day", amount="amount")
        self.lab.change(**{"matching": rules, "allow_empty": True} | settings)
        return self.add(*rows)

    def add(self, *rows, without=()):
        self.rows = [row for row in self.rows if row.key not in without] + list(rows)
        values = {
            side: [(r.key, r.day, r.amount, r.currency, r.reference, r.batch) for r in self.rows if r.side == side]
            for side in ("source", "target")
        }
        lines = [COLUMNS, *values["source"]]
        self.lab.write("bank.csv", "".join(",".join("" if v is None else str(v) for v in own) + "\n" for own in lines))
        listed = (", ".join("NULL" if v is None else f"'{v}'" for v in own) for own in values["target"])
        inserts = "".join(f"; INSERT INTO {self._table['table']} VALUES ({own})" for own in listed)
        self.lab.target.sql(f"TRUNCATE {self._table['table']}{inserts}")
        return self

    def after(self, day):
        """Stops the clock on the morning after that day of August."""
        self.lab.at(morning_after(august(day)))
        return self

    def daily(self, day, expect=None):
        return self.lab("daily", "--date", august(day), expect=expect)

    def in_turn(self, first, last):
        """Runs each day on the morning after it, and returns the exit codes."""
        return [self.after(day).daily(day).code for day in range(first, last + 1)]

    def status(self, first, last):
        return [each["status"] for each in self.lab("status", "--from", august(first), "--to", august(last)).json]

    def open_items(self):
        return sorted((each["key"], each["class"]) for each in self.lab("discrepancies").json)


def morning_after(day):
    return datetime.combine(day + timedelta(days=1), time(5), UTC)


def delta_rows(lab, run, table="matches"):
    folder = lab.folder / lab.settings["output"]["delta"] / table
    return pa.table(
        DeltaTable(folder).scan(predicate=f"run_id = '{run['run_id']}' AND control_id = '{run['control_id']}'")
    ).to_pylist()


def matches(lab, run, table="matches"):
    """Each as its rule and its rows."""
    found = defaultdict(list)
    for row in delta_rows(lab, run, table):
        found[row["rule"], row["match_id"]].append((row["side"], row["key"]))
    assert len({row for rows in found.values() for row in rows}) == sum(map(len, found.values())), "a row is used twice"
    return {(rule, frozenset(rows)) for (rule, _), rows in found.items()}


def classes(lab, run):
    return {("source" if row["source_count"] else "target", row["key"]): row["class"] for row in lab.rows(run)}


def together(lab, runs):
    """The matches and classes that the runs leave, where each replaces what earlier ones said of a row."""
    fates = {}
    for run in runs:
        fates |= classes(lab, run) | {row: match for match in matches(lab, run) for row in match[1]}
    found = {fate for fate in fates.values() if not isinstance(fate, str)}
    return found, {row: fate for row, fate in fates.items() if isinstance(fate, str)}
