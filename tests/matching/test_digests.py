"""Stored digests are compared with later ones, so each engine must always give these very sums."""

import hashlib
import json
from contextlib import closing
from types import SimpleNamespace

import pyarrow as pa
import pytest

from tieout.engines.embedded.workbench import DuckWorkbench
from tieout.engines.spark.workbench import SparkWorkbench
from tieout.matching import digests
from tieout.runtime.duck import LazyDuck
from tieout.runtime.location import Location
from tieout.runtime.spark import LazySpark


@pytest.fixture
def bench(engine, request, tmp_path):
    spark = LazySpark(session=request.getfixturevalue("spark") if engine == "spark" else None)
    own = SparkWorkbench(spark, Location(str(tmp_path))) if engine == "spark" else DuckWorkbench(LazyDuck())
    with spark.borrowed(), closing(own):
        yield own


@pytest.mark.core
def test_the_sums_of_the_hashes_are_exact_past_64_bits(bench):
    keys = {"one": ["a"], "many": [None, "", 'a "ü"', *map(str, range(500))]}
    table = bench.put(pa.Table.from_pylist([{"day": day, "key": key} for day, own in keys.items() for key in own]))
    found = bench.fetch(digests.summed(SimpleNamespace(dialect=bench.dialect), table, "day", ["key"])).to_pylist()

    expected = {}
    for day, own in keys.items():
        hashes = [hashlib.sha256(json.dumps([key], ensure_ascii=False).encode()).hexdigest() for key in own]
        sums = {f"h{at}": str(sum(int(each[15 * at : 15 * at + 15], 16) for each in hashes)) for at in range(3)}
        expected[day] = {"day": day, "n": len(own), **sums}
    assert int(expected["many"]["h0"]) > 2**64
    assert {row["day"]: row for row in found} == expected
