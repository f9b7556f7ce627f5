"""Seeded sequences of changes, runs and kills. See `support/simulation` for the moves and the oracle."""

import os

import pytest

from support.memory import Memory
from support.simulation.moves import KINDS, Sequence

STEPS = 5
FIRST, _, LAST = os.environ.get("TIEOUT_TEST_SEEDS", "0-599").partition("-")


def tier_of(seed):
    return [] if seed < len(KINDS) else [pytest.mark.slow] if seed < 36 else [pytest.mark.sweep]


def play(folder, seed):
    with Memory().serving() as memory:
        Sequence(memory, folder, seed).play(STEPS)


@pytest.mark.parametrize("seed", [pytest.param(n, marks=tier_of(n)) for n in range(int(FIRST), int(LAST or FIRST) + 1)])
def test_nothing_is_green_against_what_a_run_has_read(tmp_path, seed):
    play(tmp_path, seed)
