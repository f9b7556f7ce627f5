"""Known differences."""

from datetime import UTC, datetime

import pytest

from support.story import Story
from tieout.history.weakening import weakenings

WAIVER = {"name": "payee", "reason": "a known bug", "until": "2026-09-30", "max_rows": 2, "max_amount": "1.00"}


def states(lab):
    return {item["key"]: item["state"] for item in lab("discrepancies", "--state", "all").json}


@pytest.fixture
def known(books):
    """The keys 3 and 6 are of the 10th, and 4 is of the 11th."""
    books.in_target("UPDATE {} SET amount = amount + 0.5 WHERE id IN (3, 4, 6)")
    return books.at(datetime(2026, 8, 20, tzinfo=UTC)).change(waivers=[WAIVER | {"columns": ["amount"]}])


def test_waived_rows_are_stored_and_shown_and_fail_nothing(known, engine):
    outcome = known.day(10)
    assert (outcome["discrepancies"], outcome["amount_delta"]) == ({"value_mismatch": 2}, "1.00")
    assert outcome.check("sum_match")["unexplained_delta"] == "0.00"
    assert "2 rows are waived by 'payee'" in known.command("daily", known.path, "--date", "2026-08-10").out
    known("full", "--from", "2026-08-10", "--to", "2026-08-12", expect=0)  # each day is within the caps
    known("status", "--to", "2026-08-12", expect=0)
    assert states(known) == dict.fromkeys("346", "waived")
    known("verify", expect=0)


@pytest.mark.parametrize(
    ("fault", "why"),
    [
        ("UPDATE {} SET amount = amount + 0.01 WHERE id = 3", "1.01 on 2026-08-10 is past its cap"),
        ("UPDATE {} SET amount = amount - 0.3 WHERE id IN (3, 6, 9)", "3 rows on 2026-08-10 is past its cap"),
    ],
)
def test_past_a_cap_all_of_its_rows_fail_again(known, fault, why):
    known.in_target(fault)
    outcome = known.day(10, expect=3)
    assert outcome["waivers"][0]["why"] == why
    known("rerun", outcome["run_id"], "--key", "6", "--reason", "one at a time", expect=3)
    assert set(states(known).values()) == {"open"}


def test_past_its_date_they_are_open_again(known):
    known.day(10)
    known.at(datetime(2026, 9, 30, 23, tzinfo=UTC)).day(10)
    known.at(datetime(2026, 10, 1, tzinfo=UTC))
    assert set(states(known).values()) == {"open"}
    assert known.day(10, expect=3)["waivers"][0]["state"] == "expired"


def test_once_it_is_removed_its_days_are_run_again_and_fail(known):
    known.day(11)
    known.change(waivers=[]).day(12, expect=3)
    assert states(known) == {"4": "open"}


def test_it_covers_only_its_own_kind(known):
    known.in_target("UPDATE {0} SET payee = 'x' WHERE id = 6; DELETE FROM {0} WHERE id = 9")
    assert known.day(10, expect=3).check("hash_match")["delta_abs"] == "2"
    assert states(known) == {"3": "waived", "6": "open", "9": "open"}


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ("DELETE FROM {} WHERE id = 3", "missing_in_target"),
        ("UPDATE {} SET day = day + 1 WHERE id = 3", "period_shift"),
        ("UPDATE {} SET day = day - 1 WHERE id = 4", "period_shift"),
    ],
)
def test_the_count_is_judged_net_of_waived_rows(books, fault, kind):
    books.in_target(fault)
    books.change(waivers=[WAIVER | {"class": kind, "max_amount": 5, "until": "2999-01-01"}])
    assert books.day(10).check("count_match")["raw_delta"] != "0"


def test_no_waiver_covers_a_repeated_key(known):
    known.in_target("INSERT INTO {0} SELECT id, 0, day, payee FROM {0} WHERE id = 5")
    known.change(waivers=[WAIVER | {"keys": ["5"]}]).day(12, expect=3)


def test_neither_a_sample_nor_an_hour_gets_round_the_caps(lab):
    rows = "SELECT id, '{}' AS payee, '2026-08-10Z'::timestamptz + id * interval '5m' AS at"
    rows += " FROM generate_series(1, 99) id"
    waiver = WAIVER | {"columns": "payee", "max_rows": 40, "until": "2999-01-01"}
    lab.control(lab.source.select(rows.format("a")), lab.target.select(rows.format("b")), period="at", waivers=[waiver])
    lab.change(row_check={"sample": 20})("daily", "--date", "2026-08-10", "--hour", 1, expect=0)
    assert set(states(lab).values()) == {"open"}
    assert lab("daily", "--date", "2026-08-10", expect=3)["waivers"][0]["state"] == "over_cap"


def test_their_order_decides_nothing_and_narrowing_one_opens_its_items(known):
    tight, broad = WAIVER | {"name": "tight", "keys": ["3"], "max_rows": 0}, WAIVER | {"keys": ["3", "6"]}
    for waivers in ([tight, broad], [broad, tight]):
        known.change(waivers=waivers).day(10)
    known.change(waivers=[broad | {"keys": ["3"]}]).day(12, expect=3)
    assert states(known) == {"3": "waived", "6": "open"}


def test_a_new_waiver_passes_nothing_until_it_is_approved(known):
    waivers = known.settings.pop("waivers")
    known.change().day(10, expect=3)
    change = known.change(waivers=waivers).day(10)["unapproved_change"]
    known("status", "--to", "2026-08-10", expect=3)
    assert set(states(known).values()) == {"open"}
    known("changes", "--approve", change, "--reason", "agreed", "--by", "controller", expect=0)
    known("status", "--to", "2026-08-10", expect=0)
    assert set(states(known).values()) == {"waived"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({}, "say what it covers"),
        ({"cause": "truncaton"}, "did you mean 'truncation'?"),
        ({"class": "duplicate_key"}, "cannot be waived"),
        ({"columns": "amuont"}, "did you mean 'amount'?"),
        ({"keys": ["1"], "max_amount": None}, "a `max_amount`"),
        ({"keys": ["1"], "max_amount": {"EUR": 1}}, "needs the control's `currency`"),
    ],
)
def test_a_wrong_waiver(books, change, message):
    assert message in books.change(waivers=[WAIVER | change]).day(10, expect=2).err


def waiver(**changes):
    rule = WAIVER | {"columns": ["a", "b"], "max_amount": {"EUR": "1"}} | changes
    return {"waivers": [{name: value for name, value in rule.items() if value is not None}]}


@pytest.mark.parametrize(
    ("before", "after", "weaker"),
    [
        (waiver(), waiver(reason="reworded", until="2026-09-01", max_rows=1, columns=["a"], cause=["rounding"]), False),
        (waiver(), {}, False),
        (waiver(), waiver(name="other"), True),
        (waiver(), waiver(until="2026-10-01"), True),
        (waiver(), waiver(max_rows=3), True),
        (waiver(), waiver(max_amount="1"), True),
        (waiver(), waiver(max_amount={"USD": "1"}), True),
        (waiver(), waiver(columns=["a", "c"]), True),
        (waiver(), waiver(columns=None, cause=["rounding"]), True),
        (waiver(), waiver(**{"class": ["duplicate_key"]}), True),
        ({}, {"lag": "60s"}, True),
        ({"lag": "60s"}, {"lag": "30s"}, False),
        ({}, {"recheck_days": 7}, False),
        ({}, {"recheck_days": 0}, True),
        ({}, {"thresholds": {"history": "off"}}, True),
        ({}, {"thresholds": {"history": "1%"}}, False),
        ({"thresholds": {"sum_cap": "5"}}, {"thresholds": {"sum_cap": {"EUR": "1"}}}, True),
        ({"thresholds": {"sum_cap": {"EUR": "1"}}}, {"thresholds": {"sum_cap": "1"}}, False),
        ({"source": {"updated_at": "at"}}, {}, True),
    ],
)
def test_what_needs_a_second_person(before, after, weaker):
    assert bool(weakenings(Story().edit(**before).version, Story().edit(**after).version)) is weaker
