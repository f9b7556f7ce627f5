"""Any rows and rules give what brute force gives: over the whole table, day by day as they come, and afterwards."""

import os
import random

import pytest

from support import banks, oracle
from support.banks import BARE, BATCH, SECOND, SINGLE, Bank, august
from tieout.model.plan import ROLES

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
@pytest.mark.by_default("^[01]$")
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


@pytest.mark.parametrize("larger", ROLES)
@pytest.mark.core
@pytest.mark.parametrize("seed", range(400, 400 + CASES // 5))
@pytest.mark.by_default("embedded-400|spark-400-target")
def test_when_one_side_has_far_more_rows(either_lab, seed, larger):
    """The rules then look up the smaller side's rows first."""
    rules, rows = case(seed)
    rows += [
        oracle.Row(larger, f"more{n}", august(FIRST), oracle.Decimal(5 * n + 5), "CAD") for n in range(4 * len(rows))
    ]
    Bank(either_lab).open(rules, *rows).after(31)
    assert banks.together(either_lab, [either_lab("full", expect=3)]) == oracle.fates(rules, rows)


@pytest.mark.parametrize("seed", range(100, 100 + CASES // 3))
@pytest.mark.by_default("100")
def test_the_days_as_they_come(lab, seed):
    rules, rows = case(seed)
    bank, runs, (matches, classes) = Bank(lab).open(rules), [], oracle.fates(rules, rows)
    for day in range(FIRST, LAST + 6):
        runs.append(bank.add(*(row for row in rows if row.day == august(day))).after(day).daily(day))
    assert banks.together(lab, runs) == (matches, classes)
    wrong = {row.day.day for row in rows if (row.side, row.key) in classes}
    assert wrong <= {day for day, state in enumerate(bank.status(FIRST, LAST), FIRST) if state == "failed"}


@pytest.mark.parametrize("seed", range(300, 300 + CASES // 5))
@pytest.mark.by_default("300")
def test_a_change_reaches_every_day_that_it_bears_on(lab, seed):
    """Few amounts and references, so that one row's fate turns on another's, days away."""
    chance, rows = random.Random(seed), []
    rules = [*chance.sample([SINGLE, SECOND, SECOND | {"name": "sum", "many": chance.choice(ROLES)}], 2), BARE]

    def some(side, day, currency):
        names = chance.choice(["A", "B", None]), chance.choice(["X", None])
        return oracle.Row(side, f"{chance.getrandbits(32):x}", august(day), oracle.Decimal(5), currency, *names)

    for currency in ("EUR", "USD", "GBP") * 4:
        rows.append(own := some("target", day := chance.randint(3, 8), currency))
        rows.append(own._replace(side="source", key=f"l{own.key}", day=august(day + chance.randint(0, 2))))
    bank, days = Bank(lab).open(rules, *rows).after(31), list(range(3, 11))
    for day in chance.sample(days, len(days)):
        bank.daily(day)
    for _ in range(3):
        classes = oracle.fates(rules, bank.rows)[1]
        wrong = {row.day.day for row in bank.rows if (row.side, row.key) in classes}
        assert wrong <= {day for day, state in enumerate(bank.status(3, 10), 3) if state == "failed"}
        assert bank.open_items() == sorted((key, name) for (_, key), name in classes.items())
        gone = chance.choice(bank.rows)
        bank.add(*[some(gone.side, gone.day.day, gone.currency)] * chance.randint(0, 1), without=[gone.key])
        bank.daily(gone.day.day)


@pytest.mark.core
@pytest.mark.parametrize("seed", range(200, 200 + CASES // 5))
def test_on_spark(spark_lab, seed):
    rules, rows = case(seed)
    Bank(spark_lab).open(rules, *rows).after(31)
    assert banks.together(spark_lab, [spark_lab("full", expect=3)]) == oracle.fates(rules, rows)
