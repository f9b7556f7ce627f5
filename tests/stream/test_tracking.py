"""Lag against drift, on a made-up clock: a trigger every 60 s and a grace of 150 s. Each key plays one story."""

from dataclasses import dataclass, field
from decimal import Decimal

import pytest
from chispa import assert_df_equality

from tieout.diff.layout import Layout
from tieout.model.plan import Column, ColumnType, Family, Kind, Operand, Plan
from tieout.stream.tracking import REMEMBERED_MS, Tracker

TRIGGERS, GRACE = (60, 120, 180, 240, 300), 150
TEXT, NUMBER = Operand("", ColumnType(Family.TEXT, "text")), Operand("", ColumnType(Family.DECIMAL, "numeric", 9, 2))
COLUMNS = (Column("id", Kind.TEXT, TEXT, TEXT), Column("balance", Kind.DECIMAL, NUMBER, NUMBER, Decimal("0.01")))
LAYOUT = Layout(Plan(COLUMNS, ("id",)), frozenset(), frozenset(), None)
BUSY = [(second, second, str(second)) for second in range(1, 300)]  # a new balance every second


@dataclass
class Story:
    events: list  # when it is read, its place in the log (and second of commit), and the balance
    target: object  # the balance, or balances, that the target has at a second
    due_at: int | None
    witnesses: list = field(default_factory=list)  # when PostgreSQL was read, and the balance


STORIES = {
    "lag inside the window": Story([(5, 5, "1"), (50, 50, "2")], lambda t: "1" if t < 190 else "2", None),
    "a lost event": Story([(5, 5, "1"), (50, 50, "2")], lambda t: "1", 240),
    "a wrong balance": Story([(20, 20, "1")], lambda t: "9", 180),
    "inside the tolerance": Story([(20, 20, "1")], lambda t: "1.01", None),
    "never loaded": Story([(20, 20, "1")], lambda t: None, 180),
    "loaded twice": Story([(20, 20, "1")], lambda t: ["1", "1"], 180),
    "deleted": Story([(5, 5, "1"), (20, 20, None)], lambda t: None, None),
    "a lost delete": Story([(5, 5, "1"), (20, 20, None)], lambda t: "1", 180),
    "repeated and reordered": Story([(20, 20, "2"), (30, 10, "1"), (100, 10, "1"), (101, 5, "0")], lambda t: "2", None),
    "loaded out of order": Story([(20, 20, "2"), (30, 10, "1")], lambda t: "1", 180),
    "busy and lagging": Story(BUSY, lambda t: str(max(t - 140, 1)), None),
    "busy and ahead of the events": Story([(read + 5, at, b) for read, at, b in BUSY], lambda t: str(t - 1), None),
    "busy and lagging too far": Story(BUSY, lambda t: str(max(t - 160, 1)), 180),
    "busy and always 6 cents off": Story(BUSY, lambda t: f"{t - 1}.06", 180),
    "busy and stuck": Story(BUSY, lambda t: str(min(t - 1, 100)), 300),
    "bypassed Kafka": Story([(5, 5, "1")], lambda t: "1", 240, [(60, "2")]),
    "swept while it lagged": Story([(5, 5, "1"), (58, 58, "2")], lambda t: "1" if t < 70 else "2", None, [(60, "2")]),
    "swept before its first event": Story(BUSY[49:], lambda t: str(t - 5), None, [(0, "0"), (120, "119")]),
    "not asked about again": Story(BUSY[49:], lambda t: str(t - 5), None, [(0, "0")]),
    "unknown, and then ahead": Story([(130, 20, "1"), (245, 238, "2")], lambda t: "0" if t < 200 else "2", None),
    "busy and swept": Story(BUSY, lambda t: str(t - 10), None, [(t, str(t - 1)) for t in TRIGGERS]),
    "busy on a wrong topic": Story(BUSY, lambda t: str(t - 10), 240, [(t, f"{t}.5") for t in TRIGGERS]),
}


def literal(spark, rows, schema):
    """Without Python workers, and with no history for the optimiser to go through."""
    names = [column.split() for column in schema.split(", ")]
    text = "\n".join("|".join("" if value is None else str(value) for value in row) for row in rows)
    lines = spark.range(len(rows) > 0).selectExpr(f"EXPLODE(SPLIT('{text}', '\n')) AS line")
    cells = (
        f"CAST(NULLIF(SPLIT_PART(line, '|', {n}), '') AS {kind}) AS {name}" for n, (name, kind) in enumerate(names, 1)
    )
    return lines.selectExpr(*cells)


@pytest.fixture(scope="module")
def played(spark):
    """Each key's state at each trigger, and the versions kept after the last."""
    states, versions, pending = {name: {} for name in STORIES}, [], []
    for now in TRIGGERS:
        tracker, new, held = Tracker(LAYOUT, now * 1000, GRACE * 1000), [], []
        for name, story in STORIES.items():
            read = (each for each in story.events if now - 60 <= each[0] < now)
            new += [(name, balance, int(balance is not None), at, at * 1000, False) for _, at, balance in read]
            new += [
                (name, balance, 1, None, at * 1000 - 1000, True) for at, balance in story.witnesses if at == now - 60
            ]
            balances = story.target(now)
            held += [(name, b) for b in (balances if isinstance(balances, list) else [balances]) if b is not None]
        timeline = tracker.timeline(*(literal(spark, rows, tracker.version_schema) for rows in (versions, new)))
        timeline = timeline.localCheckpoint()
        keys = literal(spark, [(name,) for name in {row[0] for row in (*new, *pending)}], "c0 STRING")
        sighted = tracker.sighted(keys, literal(spark, held, tracker.schema()))
        standing = tracker.standing(
            timeline, sighted, literal(spark, pending, tracker.pending_schema)
        ).localCheckpoint()
        for row in standing.collect():
            states[row.c0][now] = row.state
        versions, pending = tracker.pruned(timeline, standing).collect(), tracker.pending(standing).collect()
    later = Tracker(LAYOUT, 301_000 + REMEMBERED_MS, GRACE * 1000)
    return states, versions, later.pruned(timeline, standing).collect()


def test_each_story_falls_due_when_it_should_and_no_sooner(played):
    first_due = {
        name: next((now for now, s in by_time.items() if s == "due"), None) for name, by_time in played[0].items()
    }
    assert first_due == {name: story.due_at for name, story in STORIES.items()}


def test_a_key_that_catches_up_is_no_longer_checked(played):
    assert played[0]["lag inside the window"] == {60: "lagging", 120: "lagging", 180: "lagging", 240: "agrees"}


def test_a_witness_that_the_topic_never_shows_is_asked_about_again(played):
    assert played[0]["busy on a wrong topic"][180] == "doubted"
    assert "doubted" not in played[0]["busy and swept"].values()


def test_the_state_holds_one_grace_window_and_forgets_quiet_keys(played):
    _, versions, an_hour_later = played
    assert GRACE <= sum(row.c0 == "busy and always 6 cents off" for row in versions) <= GRACE + 2
    assert sum(row.c0 == "repeated and reordered" for row in versions) == 1
    assert {row.c0 for row in an_hour_later}.isdisjoint(["repeated and reordered", "deleted", "lag inside the window"])


def test_a_large_value_that_events_leave_out_is_the_last_one_witnessed(spark):
    plan = Plan((COLUMNS[0], Column("note", Kind.TEXT, TEXT, TEXT)), ("id",))
    tracker, left_out = Tracker(Layout(plan, frozenset(), frozenset(), None), 9, 9), "__debezium_unavailable_value"
    rows = [("k", left_out, 1, 1, 1, False), ("k", "long", 1, None, 2, True), ("k", left_out, 1, 3, 3, False)]
    timeline = tracker.timeline(*(literal(spark, each, tracker.version_schema) for each in ([], rows)))
    expected = literal(spark, [(left_out,), ("long",), ("long",)], "c1 STRING")
    assert_df_equality(timeline.orderBy("at").select("c1"), expected, ignore_nullable=True)
