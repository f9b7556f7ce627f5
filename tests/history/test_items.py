"""The life of a discrepancy, by scenario."""

from datetime import date, timedelta

import pytest

from support.story import Story, wrong
from tieout.evidence.records.follow_up import Acceptance
from tieout.history.items import difference_digest

DAY = "2026-08-10"


@pytest.fixture
def story():
    story = Story()
    found = [wrong("1", segment="DE"), wrong("2", segment="FR"), wrong("3", kind="duplicate_key", segment="DE")]
    story.run(DAY, "fail", found=[*found, wrong("4", kind="late_arrival")])
    return story


@pytest.mark.parametrize(
    ("period", "later", "resolved"),
    [
        (DAY, {}, "123"),
        ("2026Q3", {}, "123"),
        ("all", {}, "123"),
        (DAY, {"keys": ["2"]}, "2"),
        (DAY, {"only": {"segment": "DE"}}, "1"),
        ("2026-08-11", {}, ""),
        ("2026-08-10T13", {}, ""),
        (DAY, {"mode": "sample"}, ""),
        (DAY, {"status": "error"}, ""),
    ],
)
def test_only_a_run_that_compared_its_key_resolves_an_item(story, period, later, resolved):
    story.run(period, **later)
    assert story.item_states() == {key: "resolved" if key in resolved else "open" for key in "123"} | {"4": "logged"}


def test_a_day_cannot_show_that_a_key_spread_over_a_quarter_was_mended():
    story = Story()
    story.run("2026Q3", "fail", found=[wrong("1"), wrong("2", kind="period_shift")])
    story.run(DAY)
    assert story.item_states() == {"1": "resolved", "2": "open"}


def test_an_item_that_is_listed_again_keeps_its_age(story):
    story.now += timedelta(days=9)
    again = story.run(DAY, "fail", found=[wrong("1")])
    (item,) = story.items(key="1")
    assert (item.run_id, item.age_days) == (again, 9)
    assert story.items(key="1", run_id=story.entries.runs[0].run_id)[0].state == "listed_again"


def test_an_acceptance_covers_that_very_difference_until_its_day(story):
    digests = [difference_digest(item) for item in story.items(key="1")]
    story.add(Acceptance(key="1", reason="known", until=date(2026, 10, 3), days=[DAY], differences=digests), "cfo")
    assert [(item.state, item.accepted_by) for item in story.items(key="1")] == [("accepted", "cfo")]
    story.now += timedelta(days=2)
    assert story.item_states()["1"] == "open"
    story.now -= timedelta(days=2)
    story.run(DAY, "fail", found=[wrong("1", target_row=[("amount", "9")])])
    assert story.item_states()["1"] == "open"


def test_the_next_file_replaces_no_item_of_the_one_before():
    story = Story(dated=False)
    for name in "ab":
        story.edit(target={"type": "csv", "path": f"/in/{name}.csv"}, columns=["id"]).run(
            "all", "fail", found=[wrong("1", None)]
        )
    story.run("all")
    assert [item.state for item in story.items()] == ["open", "resolved"]


def test_an_item_that_a_weaker_run_lists_again_is_excluded_and_not_resolved():
    story = Story()
    story.run("2026-08-10", "fail", found=[wrong("1", differing_columns=["amount", "payee"])])
    story.edit(columns=["id", "day", "amount"])
    story.run("2026-08-10", "fail", found=[wrong("1", differing_columns=["amount"])])
    story.approve()
    story.run("2026-08-10")
    assert [item.state for item in story.items()] == ["excluded", "resolved"]


def test_an_item_is_not_replaced_by_that_of_another_table():
    story = Story()
    story.run("2026-08-10", "fail", found=[wrong("1")])
    story.edit(target={"table": "scratch"}).run("2026-08-10", "fail", found=[wrong("1")])
    assert story.items()[0].state == "open"
    story.edit().run("2026-08-10")
    assert story.items()[0].state == "resolved"
