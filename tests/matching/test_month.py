"""A generated month with a known truth is matched exactly: from each format, day by day and as one range."""

import os
from datetime import date
from decimal import Decimal
from itertools import groupby

import pytest
import yaml

from support import banks, files
from tieout.demo import bank
from tieout.model.period import Period

FORMATS = ("csv", "mt940", "camt053")
DAYS = Period.between(bank.MONTH.first, date(2026, 5, 6), "UTC").days()  # until the last window has closed
# A month on Spark takes minutes. So by default the engines take turns around Easter, and carry each other's rows.
DAY_BY_DAY = [("mt940", DAYS[5:7])]
if "TIEOUT_TEST_EVERY_DAY" in os.environ:
    DAY_BY_DAY = [(kind, days) for days in ([], DAYS) for kind in FORMATS]


def prepare(lab, kind):
    """Returns the month, and each day's statement. Lines get the keys that the format gives them."""
    month, table = bank.generated(2), lab.target.select("SELECT 1")
    name = f"{table['table']}_payouts"
    month.book(lab.postgres, "target", name)
    settings = yaml.safe_load(bank.SETTINGS) | {
        "source": {"type": kind, "path": "in"},
        "target": table | {"table": name},
    }
    lab.control(**settings)
    statements, balance, absent = {}, Decimal(10**6), "NONREF" if kind == "mt940" else "NOTPROVIDED"
    for number, (day, lines) in enumerate(groupby(month.entries("source"), lambda line: line.day), 1):
        lines = list(lines)
        listed = [(line.reference or absent, line.amount) for line in lines]
        statements[day] = (
            bank.statement_of(lines) if kind == "csv" else getattr(files, kind)(day, balance, listed, None, number)
        )
        balance += sum(line.amount for line in lines)
        for place, line in enumerate(lines if kind != "csv" else (), 1):
            line.key = f"{day}/{place}"
    return month, statements


def assert_exact(lab, month, runs):
    def short(row):
        parts = row[1].split("/")
        return row if len(parts) == 1 else (row[0], f"{parts[-3]}/{parts[-1]}")

    matches, classes = banks.together(lab, runs)
    assert {short(row): name for row, name in classes.items()} == {(e.side, e.key): c for e, c in month.faults.items()}
    assert {(rule, frozenset(map(short, rows))) for rule, rows in matches} == {
        (rule, frozenset((each.side, each.key) for each in own)) for rule, own in month.matches
    }


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.by_default("embedded-csv")
def test_as_one_range(either_lab, kind):
    month, statements = prepare(either_lab, kind)
    for day, statement in statements.items():
        either_lab.write(f"in/{day}.txt", statement)
    run = either_lab("full", "--from", bank.MONTH.first, "--to", bank.MONTH.last, expect=3)
    assert_exact(either_lab, month, [run])

    def total(entries):
        return sum(each.amount for each in entries if each.day <= bank.MONTH.last)

    late = [own for _, own in month.matches if min(e.day for e in own if e.side == "source") > bank.MONTH.last]
    (bridge,) = run["matching"]["bridges"]
    assert [Decimal(bridge[name]) for name in ("books", "bank", "in_transit", "only_in_books", "only_at_bank")] == [
        total(month.entries("target")),
        total(month.entries("source")),
        -total(each for own in late for each in own),
        -total(each for each in month.faults if each.side == "target"),
        total(each for each in month.faults if each.side == "source"),
    ]


@pytest.mark.timeout(1800)
@pytest.mark.parametrize(("kind", "on_spark"), DAY_BY_DAY)
@pytest.mark.sweep
def test_day_by_day(spark_lab, kind, on_spark, monkeypatch):
    lab, runs = spark_lab, []
    month, statements = prepare(lab, kind)
    lab.write("in/first.txt", statements.pop(min(statements)))
    for day in DAYS:
        monkeypatch.setenv("TIEOUT_ENGINE", "spark" if day in on_spark else "embedded")
        if day in statements:
            lab.write(f"in/{day}.txt", statements[day])
        lab.change(allow_empty=True).at(banks.morning_after(day))
        runs.append(lab("daily", "--date", day))
        assert runs[-1].code in (0, 3), runs[-1].err
    assert_exact(lab, month, runs)
    assert lab("verify", expect=0)["runs"] == len(runs)  # no day had to be run again
    bridges = [bridge for run in runs for bridge in run["matching"]["bridges"]]
    assert any(Decimal(each["brought_forward"]) for each in bridges)
    faulty, lines = {str(each.day) for each in month.faults}, lab("status").json
    assert {each["period"] for each in lines if each["status"] != "passed"} == faulty
    assert {row["key"] for run in runs if run.code for row in lab.rows(run) if row["class"] != "in_transit"} == {
        item["key"] for item in lab("discrepancies").json
    }
    assert lab("verify", expect=0)["status"] == "valid"
