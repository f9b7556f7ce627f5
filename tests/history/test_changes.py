"""Which changes of a control need a second person, and who that can be."""

from datetime import date

import pytest

from support.story import Story, wrong
from tieout.evidence.records.follow_up import ChangeApproval, ChangeClaim
from tieout.history.changes import changes
from tieout.history.second_person import Signatory
from tieout.model.people import person

DAY, ROLE = "2026-08-10", "arn:aws:sts::123456789012:assumed-role/recon/"
FILTER = {"source": {"where": "id <> 1"}}


def listed(story):
    return [(change.weakens, change.state) for change in changes(story.history)]


def approve(story, by="controller", at=-1):
    change_id = changes(story.history)[at].change_id
    refusal = story.history.versions.approval_refusal(change_id, Signatory(by, lambda key: False))
    story.add(ChangeApproval(change_id=change_id, reason="agreed"), by)  # even a refused one, which must not count
    return refusal


def begun(story, **settings):
    """Run a first version, and name any approvers only in the second, so that neither needs an approval."""
    if "approvers" in settings:
        story.edit().run(DAY)
    return story.edit(**settings)


@pytest.mark.parametrize(
    ("before", "after", "weakens"),
    [
        ({}, FILTER, True),
        (FILTER, {"source": {"where": "id <> 2"}}, True),
        (FILTER, {}, False),
        ({}, {"columns": ["id", "day", "amount"]}, True),
        ({"columns": ["id", "day", "amount"]}, {}, False),
        ({}, {"tolerance": "0.01"}, True),
        ({"tolerance": "0.01"}, {"tolerance": "0.001"}, False),
        ({}, {"target": {"table": "another"}}, True),
        ({}, {"target": {"url": "postgresql://other/db"}}, True),
        ({"identity": "A"}, {"identity": "A", "target": {"url": "postgresql://alias/db"}}, False),
        ({"identity": "A"}, {"identity": "B"}, True),
        ({}, {"target": {"user": "b", "password": "***", "name": "Warehouse", "max_connections": 2}}, False),
        (
            {"target": {"type": "csv", "path": "/in/2026/08/a.csv"}},
            {"target": {"type": "csv", "path": "/in/2026/09/b.CSV"}},
            False,
        ),
        ({"target": {"type": "csv", "path": "/in/a.csv"}}, {"target": {"type": "csv", "path": "/mine/a.csv"}}, True),
        (
            {"target": {"type": "csv", "path": "/lake/payouts_v1"}},
            {"target": {"type": "csv", "path": "/lake/payouts_v2"}},
            True,
        ),
        ({}, {"target": {"footer_rows": 3}}, True),
        ({"target": {"arrived_at": "at"}}, {}, True),
        ({}, {"target": {"arrived_at": "at"}}, False),
        ({}, {"thresholds": {"sum": "50%"}}, True),
        ({}, {"thresholds": {"sum": "0.001%", "sum_cap": "5"}}, False),
        ({"thresholds": {"sum_cap": "5"}}, {}, True),
        ({}, {"thresholds": {"month_to_date": "5"}}, True),
        ({}, {"row_check": {"sample": 10}}, True),
        ({"row_check": {"sample": 10}}, {"row_check": {"sample": 10, "seed": "x"}}, True),
        ({"row_check": "none"}, {"row_check": {"sample": 10}}, False),
        ({}, {"allow_empty": True}, True),
        ({}, {"close_out": "86400s"}, True),
        ({}, {"timezone": "Asia/Tokyo"}, True),
        ({}, {"starts_on": "2026-08-11"}, True),
        ({}, {"starts_on": "2026-08-10"}, False),
        ({}, {"independence_waiver": "why"}, True),
        ({}, {"approvers": ["a"]}, False),
        ({"approvers": ["a"]}, {"approvers": ["a", "b"]}, True),
        ({"approvers": ["a"]}, {}, True),
        ({"stream": {"grace": "60s"}}, {"stream": {"grace": "600s"}}, True),
        ({"stream": {"grace": "60s"}}, {}, True),
        ({}, {"description": "new", "chunk_rows": 500}, False),
        ({}, {"a_setting_of_a_later_release": 1}, True),
    ],
)
def test_what_weakens_a_control(before, after, weakens):
    story = Story()
    begun(story, **before).run(DAY)
    story.edit(**after).run("2026-08-11")
    assert listed(story)["approvers" in before :] == [(True, "unapproved") if weakens else (False, "neutral")]
    assert story.lines()["2026-08-11"].status == ("missing" if weakens else "passed")


@pytest.fixture
def weakened():
    story = Story()
    story.run(DAY, "fail", found=[wrong("1", differing_columns=["payee"]), wrong("2", differing_columns=["amount"])])
    story.edit(columns=["id", "day", "amount"]).run(DAY, by=f"{ROLE}one")
    return story


def test_only_what_the_change_put_out_of_reach_is_excluded(weakened):
    assert (weakened.states()[0], weakened.item_states()) == ("failed", {"1": "open", "2": "open"})
    assert approve(weakened) is None
    assert (weakened.states()[0], weakened.item_states()) == ("passed", {"1": "excluded", "2": "resolved"})


def test_another_session_of_the_authors_role_is_the_author(weakened):
    assert "someone else" in approve(weakened, f"{ROLE}two")
    assert weakened.states()[0] == "failed"
    assert person("arn:aws:iam::123456789012:role/team/Recon") == person(f"{ROLE}x") != person(f"{ROLE[:-1]}2/x")


def test_a_neutral_change_on_top_launders_nothing_and_needs_no_approval_of_its_own(weakened):
    weakened.edit(columns=["id", "day", "amount"], description="new").run("2026-08-11", by="friend")
    assert listed(weakened) == [(True, "unapproved"), (False, "waiting")]
    assert "weakens nothing itself" in approve(weakened, f"{ROLE}one")
    approve(weakened, at=0)
    assert (listed(weakened), weakened.states()[:2]) == ([(True, "approved"), (False, "neutral")], ["passed"] * 2)


def test_an_author_cannot_approve_their_weakening_inside_someone_elses(weakened):
    weakened.edit(columns=["id", "day", "amount"], **FILTER).run(DAY, by="friend")
    assert "someone else" in approve(weakened, f"{ROLE}one")
    assert approve(weakened) is None
    assert listed(weakened) == [(True, "approved")] * 2


def test_a_weakening_that_is_taken_back_blocks_nothing_and_passes_nothing(weakened):
    weakened.edit().run("2026-08-11")
    assert listed(weakened) == [(True, "withdrawn"), (False, "neutral")]
    assert weakened.states(date(2026, 8, 11), date(2026, 8, 11)) == ["passed"]
    assert weakened.states()[0] == "failed"


def test_named_approvers_need_a_claim_and_cannot_be_edited_away():
    story = Story()
    begun(story, approvers=["controller", "engineer"]).run(DAY, "fail")
    story.edit(approvers=["friend"], **FILTER).run(DAY, by="scheduler")
    assert "--claim" in approve(story, "engineer")
    story.add(ChangeClaim(change_id=changes(story.history)[-1].change_id), "engineer")
    story.add(ChangeClaim(change_id=changes(story.history)[-1].change_id), "friend")
    assert "someone else" in approve(story, "Engineer")
    assert "not among" in approve(story, "friend")
    assert (story.states()[0], approve(story), story.states()[0]) == ("failed", None, "passed")


def test_a_long_run_that_ends_after_a_change_is_no_change_back():
    story = Story()
    story.edit(**FILTER).run(DAY)
    begun = story.begin()
    story.edit().run(DAY, "fail", found=[wrong("1")], pins=[story.tick()])
    story.edit(**FILTER).run("2026Q3", begun=begun, pins=[story.tick()])
    assert (listed(story), story.states()[0]) == ([(False, "neutral")], "failed")


def test_an_edit_that_was_never_run_hides_no_day():
    story = Story()
    story.run(DAY)
    story.run("2026-08-12")
    story.calendar = Story(starts_on=date(2026, 8, 12), dated=False).calendar
    assert story.states() == ["passed", "missing", "passed"]


def test_the_next_file_says_nothing_of_the_one_before_where_no_period_tells_them_apart():
    story = Story(dated=False)
    story.edit(target={"type": "csv", "path": "/in/a.csv"}, columns=["id"]).run("all", "fail", found=[wrong("1", None)])
    story.edit(target={"type": "csv", "path": "/in/b.csv"}, columns=["id"]).run("all")
    assert (story.states(), story.item_states()) == (["failed"], {"1": "open"})
    story.edit(target={"type": "csv", "path": "/in/a.csv"}, columns=["id"]).run("all")
    assert (story.states(last=None), story.item_states()) == (["passed"], {"1": "resolved"})


@pytest.mark.parametrize(
    ("kind", "old", "new", "neutral"),
    [
        ("parquet", "/lake/2026/prod/01/payouts", "/lake/2026/test/01/payouts", False),
        ("parquet", "/lake/payouts_2026", "/lake/payouts_2026_backup01", False),
        ("csv", "/in/account-2001/a.csv", "/in/account-1987/a.csv", False),
        ("delta", "/lake/payouts_20260810", "/lake/payouts_20260811", False),
        ("csv", "/in/2026/a.csv", "/in/2027/b.csv", True),
        ("parquet", "/in/2026-08-31", "/in/2026-09-01", True),
        ("parquet", "/in/year=2026/month=12/day=31", "/in/year=2027/month=01/day=01", True),
    ],
)
def test_only_a_real_date_in_a_path_is_the_next_of_a_series(kind, old, new, neutral):
    story = Story()
    for path in (old, new):
        story.edit(target={"type": kind, "path": path}).run("2026-08-10")
    assert bool(story.history.versions.unapproved) is not neutral


def test_a_stream_that_is_still_running_undoes_no_approval():
    story = Story()
    story.run("2026-08-10")
    loaded = {"version": story.version.digest, "loaded_after": 0}
    story.edit(thresholds={"sum": "1%"}).run("2026-08-11")
    story.approve()
    story.interval("10-02 00:00", **loaded)
    story.run("2026-08-12")
    assert story.states() == ["passed"] * 3
