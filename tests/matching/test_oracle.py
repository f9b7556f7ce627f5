"""Any rows and rules give what brute force gives: over the whole table, day by day as they come, and afterwards."""

import os
import random

import pytest

from support import banks, oracle
from support.banks import BARE, BATCH, SINGLE, Bank, august

FIRST, LAST = 6, 11  # a weekend lies between
RULES = [
    SINGLE,
    BARE,
    BATCH,
    SINGLE | {"name": "net", "fee": {"percent": "5%"}, "days": [1, 2], "calendar": "ECB"},
    BARE | {"name": "near", "tolerance": "1", "days": [-1, 1]},
    BARE | {"name": "working", "days": [0, 1], "calendar": "ECB"},
    BARE | {"name": "parts", "same": ["batch"], "many": "source"},
    BARE | {"name": "totals", "many": "target", "days": [1, 1]},
]
CASES = int(os.environ.get("TIEOUT_TEST_CASES", "10"))


def case(seed):
    """Rows that a rule would match, some of them lost, repeated or altered. Each currency is a world of its own."""
    chance = random.Random(seed)
    rules, rows = chance.sample(RULES, chance.randint(1, 3)), []

    def add(side, day, amount, *rest):
        for _ in range(chance.choice([0, 1, 1, 1, 1, 1, 1, 2])):
            day = min(max(day, august(FIRST)), august(LAST))
            rows.append(oracle.Row(side, str(len(rows)), day, amount + chance.choice([0] * 9 + [1]), *rest))

    for currency in ("EUR", "USD", "GBP", "CHF", "SEK", "NOK"):
        for _ in range(4):
            rule, day = chance.choice(rules), august(chance.randint(FIRST, LAST - 1))
            names = (chance.choice([None, f"{currency}1", f"{currency}2"]) for _ in range(2))
            rest, amount = (currency, *names), oracle.Decimal(chance.choice([10, 10, 11, -10]))
            later = oracle.after(day, chance.randint(*rule["days"]), rule.get("calendar"))
            sources, targets = (2 if rule.get("many") == side else 1 for side in ("source", "target"))
            for _ in range(targets):
                add("target", day, amount, *rest)
            for _ in range(sources):
                add("source", later, oracle.settled(rule, amount * targets) / sources, *rest)
    chance.shuffle(rows)
    return rules, rows


@pytest.mark.parametrize("seed", range(CASES))
def test_one_run_and_the_days_afterwards(lab, seed):
    rules, rows = case(seed)
    bank, truth = Bank(lab).open(rules, *rows).after(31), oracle.fates(rules, rows)
    assert banks.together(lab, [lab("full")]) == truth
    day = FIRST + seed % (LAST - FIRST)
    own = {(row.side, row.key) for row in rows if row.day == august(day)}
    assert banks.together(lab, [bank.daily(day)]) == (
        {match for match in truth[0] if match[1] & own},
        {row: name for row, name in truth[1].items() if row in own},
    )


@pytest.mark.parametrize("seed", range(100, 100 + CASES // 3))
def test_the_days_as_they_come(lab, seed):
    rules, rows = case(seed)
    bank, runs, (matches, classes) = Bank(lab).open(rules), [], oracle.fates(rules, rows)
    for day in range(FIRST, LAST + 6):
        runs.append(bank.add(*(row for row in rows if row.day == august(day))).after(day).daily(day))
    assert banks.together(lab, runs) == (matches, classes)
    wrong = {row.day.day for row in rows if (row.side, row.key) in classes}
    assert wrong <= {day for day, state in enumerate(bank.status(FIRST, LAST), FIRST) if state == "failed"}


@pytest.mark.core
@pytest.mark.parametrize("seed", range(200, 200 + CASES // 5))
def test_on_spark(spark_lab, seed):
    rules, rows = case(seed)
    Bank(spark_lab).open(rules, *rows).after(31)
    assert banks.together(spark_lab, [spark_lab("full", expect=3)]) == oracle.fates(rules, rows)
