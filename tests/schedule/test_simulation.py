"""Seeded sequences of changes, runs and kills. See `support/simulation` for the moves and the oracle."""

import os

import pyarrow as pa
import pytest

from support.memory import Memory
from support.simulation.moves import Sequence
from support.simulation.world import Kind
from tieout.diff import repeats
from tieout.history import coverage, standing
from tieout.history.blocking import BlockingItems
from tieout.history.inputs import Inputs
from tieout.run import items, reconcile
from tieout.schedule import earlier_days, look_back
from tieout.schedule.plan import LookBackPlan

STEPS = 5
NO_LOOK_BACK = LookBackPlan(frozenset(), frozenset(), None)
FIRST, _, LAST = os.environ.get("TIEOUT_TEST_SEEDS", "0-299").partition("-")
SEEDS = [
    pytest.param(seed, marks=[] if seed < 4 else pytest.mark.slow if seed < 6 else pytest.mark.sweep)
    for seed in range(int(FIRST), int(LAST or FIRST) + 1)
]


def play(folder, seed, kind=None):
    with Memory().serving() as memory:
        Sequence(memory, folder, seed, kind).play(STEPS)


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_is_green_against_what_a_run_has_read(tmp_path, seed):
    play(tmp_path, seed)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [Kind(matching=True, balances=True), Kind(summary=True)], ids=["balances", "summary"])
@pytest.mark.parametrize("seed", range(int(FIRST), int(LAST or FIRST) + 1))
@pytest.mark.by_default("^[01]-")
def test_nor_with_balances_or_a_summary(tmp_path, seed, kind):
    play(tmp_path, seed, kind)


def never(*arguments):
    return None


def looking_nowhere_else(comparison, listed, *rest):
    return items.marked(listed, *[pa.repeat(False, len(listed))] * 2), set()


# Each rule: what breaks it, and the first seed that notices. A change of the moves changes those seeds.
RULES = {
    "a later read makes a pass stale": ((Inputs, "why_changed", never), 1),
    "an unfinished read makes a pass stale": ((Inputs, "why_unfinished", never), 0),
    "an open item blocks its day": ((BlockingItems, "allows_items_of", lambda *_: True), 0),
    "an unapproved change counts for nothing": ((coverage.PastRun, "counts", True), 5),
    "a pass ends a failure": ((standing, "covers", lambda *_: False), 0),
    "a key is looked for on other days": ((repeats, "keys_on_other_days", lambda *_: []), 18),
    "undated rows are compared": ((reconcile, "observe_undated", lambda *_: ({"undated": ""}, 0)), 28),
    "an item's key is followed": ((reconcile, "follow_up", looking_nowhere_else), 3),
    "earlier days are read again": ((earlier_days, "plan_look_back", lambda *_: NO_LOOK_BACK), 4),
    "a view that hides a wrong row needs approval": ((items, "hidden_by_views", lambda found, *_: (found, {})), 9),
    "the look-back totals a closed month": ((look_back, "new_totals", lambda *_: {}), 22),
    "an unchanged day is left alone": ((coverage.Verdict, "digest", lambda *_: "another"), 0),
}


@pytest.mark.slow
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.by_default("stale|read again|left alone")
def test_the_simulation_notices_a_broken_rule(tmp_path, monkeypatch, rule):
    fault, seed = RULES[rule]
    monkeypatch.setattr(*fault)
    with pytest.raises(AssertionError, match=r"false|left unpassed|the loop goes on"):
        play(tmp_path, seed)


@pytest.mark.slow
def test_the_simulation_notices_reads_that_are_put_in_the_order_of_their_seals(tmp_path_factory, monkeypatch):
    """The open item of the run that read later would still block the day, so that rule is off in both plays."""
    seed = 0
    monkeypatch.setattr(BlockingItems, "on", never)
    play(tmp_path_factory.mktemp("whole"), seed)
    monkeypatch.setattr(coverage.read_after, "__code__", (lambda one, other: one.sequence > other.sequence).__code__)
    with pytest.raises(AssertionError, match="false"):
        play(tmp_path_factory.mktemp("broken"), seed)
