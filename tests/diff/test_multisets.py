"""Under `repeats: count`, a key's rows are compared as a multiset."""

import random
from collections import Counter
from decimal import Decimal

import pytest

COLUMNS = {"day": "date", "text": "text", "amount": "numeric(9,2)"}
FARE, RENT = ("2026-08-10", "Tram", "-2.40"), ("2026-08-10", None, "-900")


def control(lab, source, target, key=tuple(COLUMNS), **settings):
    sides = lab.source.make(COLUMNS, source), lab.target.make(COLUMNS, target)
    return lab.control(*sides, key=list(key), amount="amount", period="day", repeats="count", **settings)


def test_two_equal_fares_are_two(either_lab):
    lab = either_lab
    control(lab, [FARE, FARE, RENT], [RENT, FARE, FARE])("daily", "--date", "2026-08-10", expect=0)
    (row,) = lab.rows(control(lab, [FARE, FARE, RENT], [RENT, FARE])("daily", "--date", "2026-08-10", expect=3))
    assert (row["class"], row["amount_delta"]) == ("missing_in_target", Decimal("2.4"))
    assert (row["source_count"], row["target_count"]) == (2, 1)


@pytest.mark.parametrize("strategy", ["rows", "fingerprint"])
@pytest.mark.parametrize("key", [["text"], list(COLUMNS)], ids=len)
@pytest.mark.by_default("embedded")
def test_what_is_listed_is_what_counting_leaves(either_lab, key, strategy):
    draw = random.Random(len(key))

    def row():
        return "2026-08-10", draw.choice([None, *"abcdefgh"]), draw.choice([None, *map(str, range(5))])

    shared = [row() for _ in range(300)]
    source, target = (shared + [row() for _ in range(12)] for _ in range(2))
    found = either_lab.rows(control(either_lab, source, target, key)("full", "--strategy", strategy, expect=3))
    for name, own, other in (("source_row", source, target), ("target_row", target, source)):
        assert Counter(tuple(row[name].values()) for row in found if row[name]) == Counter(own) - Counter(other)


def test_near_rows_meet_inside_a_tolerance(either_lab):
    source, target = ([(*FARE[:2], amount) for amount in own] for own in (("9.99", "20"), ("20.01", "10")))
    columns = {"day": None, "text": None, "amount": {"tolerance": "0.01"}}
    assert (
        control(either_lab, source, target, ["text"], columns=columns, thresholds={"sum": "1%"})("full", expect=0)[
            "tolerated"
        ]["rows"]
        == 2
    )


def test_a_lost_row_is_followed_until_it_is_mended(lab):
    control(lab, [RENT, RENT, FARE], [RENT, FARE], output={"delta": "delta", "evidence": "evidence", "extracts": True})
    failed = lab("daily", "--date", "2026-08-10", expect=3)
    lab("replay", failed["run_id"], expect=0)
    assert lab("rerun", failed["run_id"], "--reason", "again", expect=3)["remaining"] == 1
    lab.target.sql(f"INSERT INTO {lab.settings['target']['table']} VALUES (%s, %s, %s)", RENT)
    assert lab("rerun", failed["run_id"], "--reason", "fixed", expect=0)["fixed"] == 1


def test_letting_keys_repeat_is_a_weakening(lab):
    control(lab, [FARE, FARE], [FARE, FARE]).change(repeats=None)("full", expect=3)
    assert lab.change(repeats="count")("full")["unapproved_change"]


def test_rows_of_different_days_are_no_pair(either_lab):
    outcome = control(either_lab, [FARE], [("2026-08-11", "Tram", "99")], ["text"])("full", expect=3)
    found = sorted((row["day"], row["class"]) for row in either_lab.rows(outcome))
    assert found == [("2026-08-10", "missing_in_target"), ("2026-08-11", "missing_in_source")]
