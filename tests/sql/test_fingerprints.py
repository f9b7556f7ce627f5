"""Different buckets must never have the same bytes, whichever way the rows are laid out."""

import itertools
from collections import Counter

import pytest

from tieout.diff.measures import knows_the_answers
from tieout.diff.pair import open_sides, pinned
from tieout.model.scope import RangeSlice, Stripe
from tieout.run.loading import load_control
from tieout.runtime.spark import LazySpark
from tieout.sql import fingerprint

VALUES = {
    "text": [None, "", "a", "aa", "\x1e", "\x1f", "a\x1f", "1"],
    "bigint": [None, 1, 11, -1, -(2**63), -(2**63) + 128],
    "numeric": [None, "1", "11", "1.1", "NaN", "0"],
    "timestamptz": [None, "-infinity", "infinity", "2000-01-01Z", "4714-11-24 00:00Z BC"],
    "bytea": [None, "", r"\x00", r"\xff", r"\xffffffff"],
    "date": [None, "2000-01-01", "1999-12-31"],
}


@pytest.mark.parametrize("declared", VALUES)
@pytest.mark.parametrize("native", [False, True])
def test_no_value_imitates_a_null_or_the_edge_of_a_row_or_a_column(lab, declared, native):
    """Each bucket is one way to fill two rows of two columns."""
    fillings = list(itertools.product(VALUES[declared], repeat=4))
    rows = [(2 * n + row, *filling[2 * row : 2 * row + 2]) for n, filling in enumerate(fillings) for row in (0, 1)]
    columns = {"id": "int", "a": declared, "b": declared}
    lab.control(lab.source.make(columns, rows), lab.target.make(columns, rows[:1]))
    control = load_control(str(lab.path))
    with pinned(control, open_sides(control, LazySpark())) as pair:
        piece = RangeSlice((Stripe(0, len(rows) - 1, 2),))
        reading = pair.readings(None)[0]
        asked = fingerprint.HashOptions(count_marks=True, native=native)
        sql = fingerprint.buckets(pair.sides[0].connection.hashing, reading, (), piece, asked)
        # With the same keys in each, only the values can tell two buckets apart.
        keyless = sql.replace("CAST(c0 AS text)", "'key'").replace("CAST(c0 AS bigint)", "1")
        assert keyless != sql
        found = {name // 2: (digest, marks) for name, _, digest, marks, *_ in pair.sides[0].snapshot.query(keyless)}
    times = Counter(digest for digest, _ in found.values())
    for number, filling in enumerate(fillings):
        digest, marks = found[number]
        assert bool(marks) == any(mark in str(value) for value in filling for mark in "\x1e\x1f")
        assert marks or times[digest] == 1, filling


@pytest.mark.parametrize("kind", ["postgres", "snowflake"])
@pytest.mark.parametrize("limit", [None, 1024, 2**20])
def test_the_known_answer_shows_a_server_that_cuts_a_long_list(lab, tables, kind, limit, monkeypatch):
    lab.control(lab.source.make({"id": "int"}, []), tables.make({"id": "int"}, []))
    control = load_control(str(lab.path))
    with pinned(control, open_sides(control, LazySpark())) as pair:
        hashing = pair.sides[1].connection.hashing
        if limit:
            listed = hashing.listed
            monkeypatch.setattr(hashing, "listed", lambda *parts: f"LEFT({listed(*parts)}, {limit})")
        answers = [knows_the_answers(pair.sides[1], native=False, striped=striped) for striped in (True, False)]
    assert answers == [limit is None] * 2
