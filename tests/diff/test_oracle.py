"""Random tables with random faults: every strategy must give what plain Python gives."""

import random
import uuid
from collections import defaultdict
from datetime import date
from decimal import Decimal

import pytest

from support.lab import STRATEGIES

DAY, NEXT_DAY = date(2026, 8, 14), date(2026, 8, 15)
TEXTS = [None, "", " ", "a", "A", "a|", "~", "1:a|", "é", "\\", "'", "\n"]
KEYS = {
    "dense": ({"id": "int"}, lambda n, draw: (n - 50,)),
    "sparse": ({"id": "bigint"}, lambda n, draw: (draw.randrange(-(2**63), 2**63) if n % 3 else n,)),
    "uuid": ({"id": "uuid"}, lambda n, draw: (uuid.UUID(int=draw.getrandbits(128)),)),
    "text": ({"id": "text"}, lambda n, draw: (f"{draw.choice(TEXTS[1:])}{n}",)),
    "composite": ({"id": "text", "line": "int"}, lambda n, draw: (draw.choice(["DE", "a,b", 'q"']), n)),
}


def draw_tables(seed, make_key):
    draw = random.Random(seed)

    def values():
        return draw.choice([None, Decimal(draw.randrange(-(10**7), 10**7)).scaleb(-4)]), draw.choice(TEXTS), DAY

    rows = [(make_key(n, draw), *values()) for n in range(1500)]
    sides = [list(rows), list(rows)]
    for _ in range(12):
        at = draw.randrange(1400)
        for side in draw.choice([sides[:1], sides[1:], sides[1:], sides]):
            key, amount, text, day = side[at]
            side[at : at + 1] = draw.choice(
                [
                    [],
                    [side[at]] * 2,
                    [side[at], (key, *values())],
                    [(key, *values())],
                    [(key, (amount or 0) + Decimal("0.0001"), text, day)],
                    [(key, amount, text, NEXT_DAY)],
                    [((None, *key[1:]), amount, text, day)],
                ]
            )
    return sides


def oracle(source, target):
    found, held, later = [], defaultdict(lambda: ([], [])), (set(), set())
    for side, rows in enumerate((source, target)):
        for key, amount, text, day in rows:
            if day != DAY:
                later[side].add(key)
            elif None in key:
                found.append((key, "null_key", (amount or 0) * (1 if side else -1)))
            else:
                held[key][side].append((amount, text))
    for key, (ours, theirs) in held.items():
        delta = sum(amount or 0 for amount, _ in theirs) - sum(amount or 0 for amount, _ in ours)
        if len(ours) > 1 or len(theirs) > 1:
            found.append((key, "duplicate_key", delta))
        elif not ours or not theirs:
            missing = "missing_in_target" if ours else "missing_in_source"
            found.append((key, "period_shift" if key in later[bool(ours)] else missing, delta))
        elif ours != theirs:
            found.append((key, "value_mismatch", delta))
    return sorted(
        (str([part if part is None else str(part) for part in key]), kind, delta) for key, kind, delta in found
    )


@pytest.mark.parametrize(
    ("kind", "key"),
    [*(("postgres", key) for key in KEYS), ("snowflake", "dense"), ("snowflake", "composite")],
)
@pytest.mark.by_default("embedded-postgres|embedded-snowflake-composite|spark-postgres-(dense|composite)|live")
def test_every_strategy_agrees_with_the_oracle(either_lab, tables, kind, key):
    lab, (key_columns, make_key) = either_lab.sized(bucket_rows=8, probe_from_rows=0), KEYS[key]
    sides = draw_tables(f"{kind}-{key}", make_key)
    columns = key_columns | {"amount": "numeric(14,4)", "note": "text", "day": "date"}
    source, target = (
        maker.make(columns, [(*row[0], *row[1:]) for row in rows])
        for maker, rows in zip((lab.source, tables), sides, strict=True)
    )
    lab.source.sql(f"CREATE INDEX ON {source['table']} (id); ANALYZE {source['table']}")
    lab.control(
        source,
        target,
        key=list(key_columns),
        amount="amount",
        period="day",
        chunk_rows=800 if key in ("sparse", "text") else 10**6,
    )
    expected, results = oracle(*sides), []
    assert len({kind for _, kind, _ in expected}) >= 3
    for strategy in STRATEGIES:
        outcome = lab("full", "--from", "2026-08-13", "--to", DAY, "--strategy", strategy, expect=3)
        rows = lab.rows(outcome)
        keys = [[(row["source_row"] or row["target_row"])[name] for name in key_columns] for row in rows]
        assert (
            sorted((str(key), row["class"], row["amount_delta"]) for key, row in zip(keys, rows, strict=True))
            == expected
        )
        assert Decimal(outcome["amount_delta"]) == sum(delta for _, _, delta in expected)
        assert strategy == "auto" or (outcome["rows_fetched"] < 1500) == (strategy == "fingerprint")
        results.append(sorted(str(row | {"run_id": None}) for row in rows))
    assert results[0] == results[1] == results[2]
