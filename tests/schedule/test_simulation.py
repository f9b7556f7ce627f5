"""Seeded sequences of changes, runs and kills. See `support/simulation` for the moves and the oracle."""

import os
from decimal import Decimal

import pyarrow as pa
import pytest

from support.memory import Memory
from support.simulation.kinds import KINDS
from support.simulation.moves import Sequence
from tieout.diff import repeats
from tieout.history import coverage, standing
from tieout.history import items as listed
from tieout.history.blocking import BlockingItems
from tieout.history.inputs import Inputs
from tieout.model.totals import month_allowance
from tieout.run import items, reconcile
from tieout.schedule import adjustments, earlier_days, look_back
from tieout.schedule.plan import LookBackPlan

STEPS = 5
NO_LOOK_BACK = LookBackPlan(frozenset(), frozenset(), None)
FIRST, _, LAST = os.environ.get("TIEOUT_TEST_SEEDS", "0-299").partition("-")
SEEDS = [
    pytest.param(
        seed,
        list(KINDS)[seed % len(KINDS)],
        marks=[] if seed < 4 else pytest.mark.slow if seed < len(KINDS) else pytest.mark.sweep,
    )
    for seed in range(int(FIRST), int(LAST or FIRST) + 1)
]


def play(folder, seed, kind):
    with Memory().serving() as memory:
        Sequence(memory, folder, seed, KINDS[kind]).play(STEPS)


@pytest.mark.parametrize(("seed", "kind"), SEEDS)
def test_nothing_is_green_against_what_a_run_has_read(tmp_path, seed, kind):
    play(tmp_path, seed, kind)


def never(*arguments):
    return None


def looking_nowhere_else(comparison, listed, *rest):
    return items.marked(listed, *[pa.repeat(False, len(listed))] * 2), set()


def accepted_by_key(row, accepted):
    return accepted.get((row.key, row.day))


def all_that_arrived(growth, *rest):
    yield None, growth.after.all.rows_at_cutoff - growth.before.all.rows_at_cutoff, growth.after.all.amount_at_cutoff


# Each rule: what breaks it, and a seed and a kind of control that notice. A change of the moves changes those seeds.
RULES = {
    "a later read makes a pass stale": ((Inputs, "why_changed", never), 1, "matching"),
    "an unfinished read makes a pass stale": ((Inputs, "why_unfinished", never), 0, "keyed"),
    "an open item blocks its day": ((BlockingItems, "allows_items_of", lambda *_: True), 0, "keyed"),
    "an unapproved change counts for nothing": ((coverage.PastRun, "counts", True), 5, "matching files"),
    "a pass ends a failure": ((standing, "covers", lambda *_: False), 0, "keyed"),
    "a key is looked for on other days": ((repeats, "keys_on_other_days", lambda *_: []), 18, "keyed"),
    "undated rows are compared": ((reconcile, "observe_undated", lambda *_: ({"undated": ""}, 0)), 28, "keyed"),
    "an item's key is followed": ((reconcile, "follow_up", looking_nowhere_else), 3, "stamps"),
    "earlier days are read again": ((earlier_days, "plan_look_back", lambda *_: NO_LOOK_BACK), 4, "keyed"),
    "a view may not hide a wrong row": (
        (items, "hidden_by_views", lambda found, *_: (found, {})),
        9,
        "stamps",
    ),
    "the look-back totals a closed month": ((look_back, "new_totals", lambda *_: {}), 22, "keyed"),
    "a month's drift adds up": ((month_allowance, "__code__", (lambda *_: Decimal(99)).__code__), 2, "tolerance"),
    "an acceptance is of one difference": ((listed, "_acceptance_of", accepted_by_key), 0, "repeats"),
    "a wrong late row is not journalled": ((adjustments, "_gains", all_that_arrived), 13, "arrivals"),
    "an unchanged day is left alone": ((coverage.Verdict, "digest", lambda *_: "another"), 0, "keyed"),
}


@pytest.mark.slow
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.by_default("stale|read again")
def test_the_simulation_notices_a_broken_rule(tmp_path, monkeypatch, rule):
    fault, seed, kind = RULES[rule]
    monkeypatch.setattr(*fault)
    with pytest.raises(AssertionError, match=r"false|left unpassed|the loop goes on"):
        play(tmp_path, seed, kind)


@pytest.mark.slow
@pytest.mark.sweep
def test_the_simulation_notices_reads_that_are_put_in_the_order_of_their_seals(tmp_path_factory, monkeypatch):
    """The open item of the run that read later would still block the day, so that rule is off in both plays."""
    seed = 0
    monkeypatch.setattr(BlockingItems, "on", never)
    play(tmp_path_factory.mktemp("whole"), seed, "keyed")
    monkeypatch.setattr(coverage.read_after, "__code__", (lambda one, other: one.sequence > other.sequence).__code__)
    with pytest.raises(AssertionError, match="false"):
        play(tmp_path_factory.mktemp("broken"), seed, "keyed")
