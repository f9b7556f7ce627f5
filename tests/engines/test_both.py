"""What one engine stores, the other can add to, resume and replay."""

import pytest

from support.runs import unsealed

ENGINES = ("embedded", "spark")
PAIRS = [ENGINES, ENGINES[::-1]]
ROWS = """
SELECT id, (id * 1.2575)::numeric(12, 4) AS amount, (ARRAY['DE', 'Zürich "x"', NULL])[1 + id % 3] AS country,
       id / 7.0::float8 AS rate, jsonb_build_object('n', id) AS extra, id % 2 = 0 AS even, 'p' || id AS payee,
       timestamptz '2026-08-10 00:00Z' + id * interval '61.5 s' AS at
FROM generate_series(1, 600) id"""
FAULTS = """
UPDATE {0} SET amount = trunc(amount, 2) WHERE id % 10 = 1; UPDATE {0} SET amount = amount * 100 WHERE id = 2;
UPDATE {0} SET amount = 'NaN' WHERE id = 3; UPDATE {0} SET rate = 1e300, country = '' WHERE id = 4;
UPDATE {0} SET extra = '[1.0]', even = NULL, payee = 'other' WHERE id = 5; DELETE FROM {0} WHERE id = 6;
INSERT INTO {0} SELECT id, amount + 1, 'AT', rate, extra, even, payee, at FROM {0} WHERE id = 7;
UPDATE {0} SET id = NULL WHERE id = 8; UPDATE {0} SET id = 9000 WHERE id = 9;
UPDATE {0} SET at = at + interval '1 day' WHERE id = 10; UPDATE {0} SET at = at + interval '2 hours' WHERE id = 12"""


@pytest.fixture
def faulty(spark_lab):
    lab = spark_lab
    columns = dict.fromkeys(["id", "amount", "country", "rate", "extra", "even", "at"]) | {"payee": {"mask": True}}
    lab.control(lab.source.select(ROWS), lab.target.select(ROWS, FAULTS), columns=columns)
    output = lab.settings["output"] | {"mask_key": "the-mask-key"}
    return lab.change(amount="amount", period="at", segments=["country"], output=output)


def stored(lab, outcome):
    return sorted(
        (row | {"run_id": None} for row in lab.rows(outcome)), key=lambda row: (str(row["key"]), row["class"])
    )


@pytest.mark.core
@pytest.mark.parametrize("order", PAIRS, ids="-then-".join)
@pytest.mark.by_default("embedded-then-spark")
def test_they_store_identical_rows_in_one_table(faulty, order):
    first, second = (faulty("daily", "--date", "2026-08-10", "--engine", name, expect=3) for name in order)
    assert (first["engine"], faulty.manifest(second)["engine"]) == order
    assert len(first["discrepancies"]) == 6
    assert stored(faulty, first) == stored(faulty, second)
    for name in ("discrepancies", "bridge", "amount_delta", "headline"):
        assert first[name] == second[name]
    assert faulty("verify", "--delta", expect=0)["runs"] == 2


@pytest.mark.parametrize(("first", "second"), PAIRS)
@pytest.mark.by_default("embedded-spark")
def test_each_resumes_the_others_run(faulty, monkeypatch, first, second):
    whole = faulty.change(chunk_rows=300)("full", expect=3)
    unsealed(monkeypatch, lambda: faulty("full", "--engine", first, expect=1))
    resumed = faulty("full", "--engine", second, expect=3)
    assert resumed["resumed_chunks"] == 2
    assert stored(faulty, resumed) == stored(faulty, whole)


@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_each_replays_the_others_evidence(faulty, first, second):
    faulty.change(output=faulty.settings["output"] | {"extracts": True})
    run = faulty("daily", "--date", "2026-08-10", "--engine", first, expect=3)
    replayed = faulty("replay", run["run_id"], "--engine", second, expect=0)
    assert replayed["discrepancies"] == sum(run["discrepancies"].values())
