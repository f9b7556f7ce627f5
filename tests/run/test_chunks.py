"""How a long run is cut, what each chunk costs the database, and when a saved chunk must not be used."""

from datetime import UTC, datetime
from functools import partial

import pytest

import tieout
from support.runs import unsealed
from tieout.diff.pair import open_sides, pinned
from tieout.model.scope import KeyRange
from tieout.run.loading import load_control
from tieout.runtime.spark import LazySpark
from tieout.sql import statements

KEYED = "ALTER TABLE {0} ADD PRIMARY KEY (id); ANALYZE {0}"


def both(lab, query, **settings):
    return lab.control(lab.source.select(query, KEYED), lab.target.select(query, KEYED), **settings)


@pytest.mark.parametrize(
    ("key", "order", "chunks"),
    [("n", "n", 8), ("n", "md5(n::text)", 1), ("md5(n::text)::uuid", "1", 8), ("md5(n::text)::uuid", "n", 1)],
)
def test_a_table_that_each_chunk_must_scan_is_one_chunk(lab, key, order, chunks):
    both(lab.sized(chunk_rows=500), f"SELECT {key} AS id FROM generate_series(1, 4000) n ORDER BY {order}")
    outcome = lab("full", expect=0)
    assert (outcome["source_rows"], len(lab.manifest(outcome)["read_points"])) == (4000, chunks)
    assert len(lab.manifest(lab.change(chunk_rows=1000)("full", expect=0))["read_points"]) == 4


@pytest.mark.parametrize("span", [(None, 50_000), (100_000, 150_000), (250_000, None)])
def test_a_chunk_of_a_table_in_key_order_reads_only_its_own_pages(lab, span):
    both(lab, "SELECT id, repeat('x', 50) AS note FROM generate_series(1, 300000) id")
    control, scope = load_control(str(lab.path)), (KeyRange("id", *span),)
    with pinned(control, open_sides(control, LazySpark())) as pair:
        side, reading = pair.sides[0], pair.readings(None)[0]

        def touched(sql):
            plan = side.snapshot.query(f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) {sql}")[0][0][0]["Plan"]
            return plan["Shared Hit Blocks"] + plan["Shared Read Blocks"]

        whole, parts = touched(statements.rows(reading, (), {})), side.relation.partitions(reading, scope, 50_000)
        assert len(parts) == 2
        assert sum(touched(statements.rows(reading, part, {})) for part in parts) < whole / 3
        assert touched(statements.totals(reading, scope)) < whole / 3


def test_a_uuid_and_its_text_are_cut_at_the_same_keys(lab):
    query = "SELECT {} AS id FROM generate_series(1, 2000) n"
    source = lab.source.select(query.format("md5(n::text)::uuid"), KEYED)
    target = lab.target.select(query.format("upper(md5(n::text))"))
    outcome = lab.control(source, target, columns={"id": {"as": "uuid"}}, chunk_rows=500)("full", expect=0)
    assert (outcome["source_rows"], outcome["rows_fetched"]) == (2000, 0)


def test_chunks_read_before_the_period_closed_are_not_used_after_it(lab, monkeypatch):
    both(lab, "SELECT id, DATE '2026-08-10' AS day FROM generate_series(1, 3000) id", period="day", chunk_rows=1000)
    for last, first_hour, resumed in ((10, 3, 0), (11, 4, 3)):  # the cut-off is at 04:00
        command = ("full", "--from", "2026-08-09", "--to", f"2026-08-{last}")
        lab.at(datetime(2026, 8, last + 1, first_hour, tzinfo=UTC))
        unsealed(monkeypatch, partial(lab, *command, expect=1))
        lab.at(datetime(2026, 8, last + 1, 5, tzinfo=UTC))
        assert lab(*command, expect=0)["resumed_chunks"] == resumed


def test_the_chunks_of_one_dataframe_do_not_vouch_for_another(spark_lab, spark, monkeypatch):
    lab, rows = both(spark_lab, "SELECT id FROM generate_series(0, 199) id", chunk_rows=100), spark.range(200)
    with pytest.raises(tieout.RunError, match="division by zero"):
        unsealed(monkeypatch, lambda: tieout.reconcile(lab.path, target=rows))
    assert len(list((lab.folder / "delta" / "_work").rglob("*-chunk-*.json"))) == 2
    assert tieout.reconcile(lab.path, target=rows.where("id != 7")).discrepancies == {"missing_in_target": 1}
