"""No cell that may be personal reaches the evidence, a pack, a log or a message; and `erase` takes it from the rest."""

import hashlib
import json
import random
import shutil
import uuid
from datetime import date, timedelta

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

from support.banks import SINGLE, august, morning_after
from support.lab import KEY, ROOT
from support.leaks import contents, found
from support.ledger import A, B, Ledger
from tieout.evidence.records.coverage import ComparedColumn
from tieout.model.plan import Kind
from tieout.sql.engines.duck import DuckDB

pytestmark = pytest.mark.slow
CLEAR = {"id": "int", "amount": "numeric(12,2)", "day": "date", "currency": "text", "region": "text"}
MARKED = {
    "reference": ("text", lambda draw: f"ref-{draw.getrandbits(60):x}"),
    "email": ("text", lambda draw: f"{draw.getrandbits(60):x}@example.com"),
    "card": ("bigint", lambda draw: str(draw.randrange(4 * 10**15, 5 * 10**15))),
    "salary": ("numeric(16,3)", lambda draw: f"{draw.randrange(10**10, 10**11)}.125"),
    "born": ("date", lambda draw: str(date(1930, 1, 1) + timedelta(days=draw.randrange(20_000)))),
    "device": ("uuid", lambda draw: str(uuid.UUID(int=draw.getrandbits(128)))),
}


def draw_sides(seed):
    """Return both sides' rows, of which every key but the first is wrong in some way."""
    draw = random.Random(seed)

    def marks():
        return {name: make(draw) for name, (_, make) in MARKED.items()}

    source, target = [], []
    for key in range(1, 14):
        row = {"id": key, "amount": f"{key}.00", "day": "2026-08-10", "currency": "EUR", "region": "north"} | marks()
        changed = row | dict(draw.sample(sorted(marks().items()), draw.randint(1, 3)))
        ways = [
            ([row], []), ([], [row]), ([row], [changed]), ([row], [row | {"amount": "0.01"}]), ([row], [row, changed]),
            ([row], [changed | {"day": "2026-08-01"}]),
        ]  # fmt: skip
        ours, theirs = ([row], [row]) if key == 1 else ways[key % len(ways)]
        source, target = source + ours, target + theirs
    return source, target


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["keyed", "matched"])
@pytest.mark.by_default("embedded-.*0|keyed-0")
def test_marked_values_stay_out_of_the_evidence_and_leave_with_erase(either_lab, listeners, pagers, kind, seed):
    lab, rows = either_lab.at(morning_after(august(14))), draw_sides(seed)
    columns = CLEAR | {name: declared for name, (declared, _) in MARKED.items()}
    sides = (
        tables.make(columns, [list(r.values()) for r in own])
        for tables, own in zip((lab.source, lab.target), rows, strict=True)
    )
    lab.control(*sides, amount="amount", period="day", currency="currency", segments=["region"], starts_on="2026-08-10")
    lab.change(
        alerts=pagers.settings | {"notify": listeners.hook}, **{"matching": [SINGLE]} if kind == "matched" else {}
    )
    marks = {
        key: {row[name] for own in rows for row in own if row["id"] == key for name in MARKED} for key in range(14)
    }
    every, delta = set().union(*marks.values()), lab.folder / "delta"

    said = [
        lab.command("--verbose", "daily", lab.path, "--date", "2026-08-10", "--json"),
        lab("status"),
        lab("incident"),
    ]
    said += [
        lab("audit-pack", "--quarter", "2026Q3", "--out", lab.folder / "pack.zip", expect=0),
        lab("verify", expect=0),
    ]
    messages = json.dumps([listeners.posts, pagers.alerts, pagers.tickets], default=str)
    assert (said[0].code, bool(listeners.posts), bool(pagers.alerts)) == (3, True, True)
    assert found(every, contents(lab.evidence, lab.folder / "pack.zip") + messages + repr(said)) == []
    assert found(marks[6], contents(delta)) == found(marks[6], lab("discrepancies").out) == sorted(marks[6])

    for key in range(2, 14, 1 if seed else 2):
        lab("erase", "--key", key, "--reason", "request 17", expect=0)
    erased = set().union(*(marks[key] for key in range(2, 14, 1 if seed else 2)))
    lab("daily", "--date", "2026-08-10", expect=3)
    assert found(erased, contents(delta, lab.evidence) + lab("discrepancies", "--state", "all").out) == []
    assert bool(found(every, contents(delta))) == (seed == 0)
    assert lab("verify", expect=0)["findings"][:-1] == []


@pytest.fixture
def noted(lab):
    """The note of key 1 differs, and the target lacks key 2. Each row has a `city` too."""
    ledger = Ledger(lab, noted=True).sql("both", "ALTER TABLE {} ADD COLUMN city text DEFAULT 'Utrecht'")
    return ledger.sql("target", "UPDATE {} SET note = 'Jane' WHERE id = 1").sql("target", "DELETE FROM {} WHERE id = 2")


def cells(lab):
    return {item["key"]: sorted(item["source_row"]) for item in lab("discrepancies", "--state", "all").json}


def sealed_rows(lab, run):
    return pq.read_table(lab.evidence / "runs" / run["run_id"] / "discrepancies").to_pylist()


@pytest.mark.in_memory
@pytest.mark.parametrize(("rows", "kept"), [(None, ["note"]), ("whole", ["city", "note"])])
def test_the_table_keeps_the_cells_that_differ_and_a_missing_row_whole(lab, noted, rows, kept):
    lab.change(output=lab.settings["output"] | {"rows": rows})
    noted.daily(A, expect=3)
    assert cells(lab) == {"1": sorted(["amount", "day", "id", *kept]), "2": ["amount", "city", "day", "id", "note"]}


def test_a_digest_is_as_the_manual_spells_it_and_has_a_new_salt_each_time(lab, noted):
    runs = [noted.daily(A, expect=3) for _ in range(2)]
    first, second = (next(row for row in sealed_rows(lab, run) if row["key"] == "1") for run in runs)
    working = pa.table(DeltaTable(lab.folder / "delta" / "discrepancies").scan()).to_pylist()
    (salt,) = (row["salt"] for row in working if (row["key"], row["run_id"]) == ("1", runs[0]["run_id"]))
    clear = "2:id1:16:amount2:103:day10:2026-08-10"
    assert first["cells_sha256"] == hashlib.sha256(f"{salt}|{clear}4:note1:x|{clear}4:note4:Jane".encode()).digest()
    assert first["cells_sha256"] != second["cells_sha256"]


def test_an_edited_cell_makes_verify_invalid_and_reaches_no_repair(lab, noted):
    run = noted.daily(A, expect=3)
    (file,) = (lab.folder / "delta" / "discrepancies").rglob("part-*.parquet")
    table = pq.read_table(file, partitioning=None)
    edited = [
        row | {"source_row": [(n, "forged" if n == "note" else c) for n, c in row["source_row"]]}
        for row in table.to_pylist()
    ]
    pq.write_table(pa.Table.from_pylist(edited, table.schema), file)
    lab("verify", expect=3)
    made = lab("repair", "--run", run["run_id"], "--out", lab.folder / "fix.sql", expect=0)
    assert (made["statements"], made["unmended"], "forged" in lab("discrepancies").out) == ({}, 2, False)
    lab("audit-pack", "--quarter", "2026Q3", "--out", lab.folder / "pack.zip", "--with-values", expect=0)
    assert "forged" not in contents(lab.folder / "pack.zip")


@pytest.mark.by_default("embedded")
def test_a_row_that_differs_only_in_clear_cells_has_no_salt_and_cannot_gain_a_cell(either_lab):
    lab = either_lab
    run = Ledger(lab, noted=True).sql("target", "UPDATE {} SET amount = 11 WHERE id = 1").daily(A, expect=3)
    (file,), (sealed,) = (lab.folder / "delta" / "discrepancies").rglob("part-*.parquet"), sealed_rows(lab, run)
    table = pq.read_table(file, partitioning=None)
    (row,) = table.to_pylist()
    assert (sealed["cells_sha256"], row["salt"], cells(lab)) == (None, None, {"1": ["amount", "day", "id"]})
    assert lab("repair", "--run", run["run_id"], "--out", lab.folder / "fix.sql", expect=0)["unmended"] == 0

    pq.write_table(table, file, compression="zstd")
    lab("verify", expect=0)
    forged = row | {"source_row": [*row["source_row"], ("note", "forged")]}
    pq.write_table(pa.Table.from_pylist([forged], table.schema), file)
    assert "never sealed" in lab("verify", expect=3).out


@pytest.mark.in_memory
@pytest.mark.parametrize("erased", [False, True])
@pytest.mark.parametrize(
    ("change", "state"), [("amount = 11", "accepted"), ("amount = 12", "open"), ("note = 'Jane'", "open")]
)
def test_an_accepted_amount_covers_no_other_difference_of_its_row(lab, erased, change, state):
    ledger = Ledger(lab, noted=True).sql("target", "UPDATE {} SET amount = 11 WHERE id = 1")
    ledger.daily(A, expect=3)
    lab("discrepancies", "--accept", "1", "--reason", "known", "--until", "2026-12-31", expect=0)
    if erased:
        lab("erase", "--key", "1", "--reason", "request 17", expect=0)
    ledger.sql("target", f"UPDATE {{}} SET {change} WHERE id = 1").daily(A, expect=3)
    assert ledger.items() == [("1", "value_mismatch", state)]


@pytest.mark.in_memory
def test_an_accepted_amount_does_not_cover_a_fee_that_is_tolerated_no_more(lab):
    ledger = Ledger(lab).sql("both", "ALTER TABLE {} ADD COLUMN fee int DEFAULT 100")
    ledger.sql("target", "UPDATE {} SET amount = 11, fee = 104 WHERE id = 1")
    columns = dict.fromkeys(["id", "amount", "day", "fee"])
    lab.change(amount=["amount", "fee"], columns=columns | {"fee": {"tolerance": "5"}})
    ledger.daily(A, expect=3)
    lab("discrepancies", "--accept", "1", "--reason", "known", "--until", "2026-12-31", expect=0)
    lab.change(columns=columns)
    ledger.daily(A, expect=3)
    assert ledger.items() == [("1", "value_mismatch", "open")]


@pytest.mark.in_memory
def test_without_the_table_history_stands_and_pages_show_the_clear_cells(lab, noted):
    noted.daily(A, expect=3)
    shutil.rmtree(lab.folder / "delta")
    assert (cells(lab), noted.status(A)) == (dict.fromkeys("12", ["amount", "day", "id"]), ["failed"])  # noqa: RUF024
    assert "note: not kept" in lab.command("discrepancies", lab.path).out
    lab("report", "--out", lab.folder / "page.html", expect=0)


@pytest.mark.in_memory
@pytest.mark.parametrize(("note", "state"), [("Jane", "accepted"), ("Joan", "open")])
def test_an_acceptance_follows_its_very_difference_from_run_to_run(lab, noted, note, state):
    noted.daily(A, expect=3)
    lab("discrepancies", "--accept", "1", "--reason", "known", "--until", "2026-12-31", expect=0)
    noted.daily(A, expect=3)
    noted.sql("target", f"UPDATE {{}} SET note = '{note}' WHERE id = 1").daily(A, expect=3)
    assert noted.items()[0] == ("1", "value_mismatch", state)


@pytest.mark.in_memory
def test_an_erased_row_must_be_accepted_again_and_is_not_repaired(lab, noted):
    accept = ("discrepancies", "--accept", "1", "--reason", "known", "--until", "2026-12-31")
    run = noted.daily(A, expect=3)
    lab(*accept, expect=0)
    for key in "12":
        assert lab("erase", "--key", key, "--reason", "request 17", expect=0)["runs"] == [run["run_id"]]
    run = noted.sql("target", "UPDATE {} SET note = 'Joan' WHERE id = 1").daily(A, expect=3)
    assert [state for _, _, state in noted.items()] == ["open", "open"]
    assert lab("repair", "--run", run["run_id"], "--out", lab.folder / "fix.sql")["statements"] == {}
    lab(*accept, expect=0)
    noted.daily(A, expect=3)
    assert [state for _, _, state in noted.items()] == ["accepted", "open"]


@pytest.mark.in_memory
def test_an_accepted_row_on_two_days_stays_accepted_in_the_runs_of_both(lab):
    ledger = Ledger(lab, noted=True).sql("target", "UPDATE {} SET day = '2026-08-11', note = 'Jane' WHERE id = 1")
    ledger.daily(A, expect=3)
    lab("discrepancies", "--accept", "1", "--reason", "known", "--until", "2026-12-31", expect=0)
    ledger.daily(B, expect=None)
    assert {state for _, _, state in ledger.items()} == {"accepted"}


@pytest.mark.in_memory
def test_a_row_with_no_key_is_erased_with_its_run(lab, noted):
    run = noted.sql("target", "UPDATE {} SET id = NULL WHERE id = 1").daily(A, expect=3)
    assert "--run" in lab("erase", "--reason", "request 17", expect=2).err
    lab("erase", "--run", run["run_id"], "--reason", "request 17", expect=0)
    assert found(["Jane", "Utrecht"], contents(lab.folder / "delta")) == []
    assert lab("verify", expect=0)["findings"][:-1] == []


@pytest.mark.in_memory
@pytest.mark.parametrize("erased_first", [True, False])
@pytest.mark.parametrize(
    ("old", "new"),
    [(None, "mask-1"), ("mask-1", "mask-2"), ("mask-1", None), (["id"], ["id", "day"]), (["id", "day"], ["id"])],
    ids=str,
)
@pytest.mark.by_default("True|^None")
def test_an_erasure_holds_when_the_key_or_its_mask_changes(lab, noted, old, new, erased_first):
    def run_with(setting):
        key, secret = (setting, None) if isinstance(setting, list) else (["id"], setting)
        columns = {"id": {"mask": bool(secret)}} | dict.fromkeys(["amount", "day", "note", "city"])
        lab.change(key=key, columns=columns, output=lab.settings["output"] | {"mask_key": secret or "mask-1"})
        return noted.daily(A, expect=3)

    def erase():
        key = "1" if lab.settings["key"] == ["id"] else '["1","2026-08-10"]'
        lab("erase", "--key", key, "--reason", "request 17", expect=0)

    run_with(old)
    if erased_first:
        erase()
    asks_again = "request 17" in str(run_with(new)["notes"])
    assert asks_again == (erased_first and old is not None)
    if asks_again or not erased_first:
        erase()
    assert "request 17" not in str(run_with(new)["notes"])
    assert found(["Jane"], contents(lab.folder / "delta") + lab("discrepancies", "--state", "all").out) == []
    assert lab("verify", expect=0)["findings"][:-1] == []


@pytest.mark.in_memory
def test_erase_takes_a_key_as_the_database_has_it(lab, noted):
    columns = dict.fromkeys(["id", "amount", "day", "note"]) | {"city": {"ignore_case": True}}
    lab.change(key=["id", "city"], columns=columns)
    noted.daily(A, expect=3)
    assert lab("erase", "--key", '["1","Utrecht"]', "--reason", "request 17", expect=0)["files"] == 1


@pytest.mark.parametrize("typed", ["İzmir", "i\u0307zmir", "I\u0307ZMIR", "ΟΔΟΣ", "οδος", " a\t ", "\u00a0b "])
def test_erase_trims_and_lowers_a_key_as_a_run_does(typed):
    column = ComparedColumn(source="city", target="city", kind=Kind.TEXT, trim=True, ignore_case=True)
    lowered = duckdb.connect().execute(f"SELECT {DuckDB().lower(DuckDB().trim('?'))}", [typed]).fetchall()
    assert lowered == [(column.as_compared(typed),)]


@pytest.mark.in_memory
def test_erase_reaches_the_files_that_delta_has_replaced_and_a_killed_runs_work(lab, noted):
    noted.daily(A, expect=3)
    delta = lab.folder / "delta"
    DeltaTable(delta / "discrepancies").update({"cause": "cause"}, predicate="key = '1'")
    for key, name in (("1", "Jane"), ("5", "Mia")):
        (folder := delta / "_work" / "CTL-1" / f"29990101T000000-{key}" / "keys").mkdir(parents=True)
        pq.write_table(pa.table({"s_c0": [int(key)], "s_c1": [name]}), folder / "part.parquet")
    assert lab("erase", "--key", "1", "--reason", "request 17", expect=0)["files"] == 2
    assert found(["Jane", "Mia", "Utrecht"], contents(delta)) == ["Mia", "Utrecht"]
    lab("verify", expect=0)


def test_a_pack_has_values_only_if_asked_and_verifies_either_way(lab, noted):
    noted.daily(A, expect=3)
    key, pack = lab.write("secret.key", KEY), lab.folder / "pack.zip"
    for options, shown in (((), []), (("--with-values",), ["Jane", "Utrecht"])):
        lab("audit-pack", "--quarter", "2026Q3", "--out", pack, *options, expect=0)
        assert found(["Jane", "Utrecht"], contents(pack)) == shown
        assert lab.command("verify", "--pack", pack, "--key", key).code == 0


@pytest.mark.in_memory
def test_the_digest_of_a_day_cannot_be_tried_once_its_key_is_erased(lab, noted):
    lab.change(thresholds={"rows": 5, "count": 5, "sum": "100%"})

    def digest():
        run_id = noted.daily(A, expect=None)["run_id"]
        (store,) = lab.memory.stores.values()
        return json.loads(store[f"runs/{run_id}/manifest.json"])["observed"]["2026-08-10"]

    first, again = digest(), digest()
    lab("erase", "--key", "1", "--reason", "request 17", expect=0)
    assert first == again != digest()


def test_erase_says_which_runs_of_an_older_format_have_the_cells_under_lock(lab, monkeypatch):
    shutil.copytree(ROOT / "tests" / "frozen" / "1", lab.folder, dirs_exist_ok=True)
    before = lab("discrepancies", "--key", "3").json
    erased = lab("erase", "--key", "3", "--reason", "request 17", expect=0)
    assert erased["locked_runs"] == erased["runs"] != []
    assert [item["state"] for item in lab("discrepancies", "--key", "3").json] == [item["state"] for item in before]
    lab("verify", expect=0)


@pytest.mark.parametrize("side", ["database", "file"])
def test_no_error_quotes_a_cell(lab, side):
    ledger = Ledger(lab, noted=True).sql("both", "UPDATE {} SET note = 'Jane Doe'")
    columns = dict.fromkeys(["id", "amount", "day"]) | {"note": {"as": "decimal"}}
    if side == "file":
        lab.write("rows.csv", "id,amount,day,note\n3,30.00,2026-08-11,Jane Doe\n")
        lab.change(source={"type": "csv", "path": "rows.csv"}, columns=columns)
    else:
        lab.change(columns=columns | {"note": {"source_sql": "note::int", "target_sql": "note::int"}})
    run = ledger.daily(B, expect=None)
    assert ("withheld" in run["error"], lab.verdicts()) == (True, ["error"])
    assert "Jane Doe" not in repr(run) + contents(lab.evidence)


@pytest.mark.in_memory
@pytest.mark.parametrize(("above", "line"), [("", 1), ("Statement for,Jane Doe,amount,due\n", None)])
def test_no_error_lists_a_row_that_was_taken_for_the_heading(lab, above, line):
    ledger = Ledger(lab, noted=True, columns=dict.fromkeys(["id", "amount", "day", "note"]))
    lab.write("rows.csv", f"{above}3,30.00,2026-08-11,Jane Doe\n")
    lab.change(source={"type": "csv", "path": "rows.csv", "header_line": line})
    run = ledger.daily(B, expect=2)
    assert ("line 1 of rows.csv" in run.err, "Jane" in repr(run)) == (True, False)


@pytest.mark.in_memory
def test_a_run_asks_for_each_erasure_again_once_its_key_is_spelt_otherwise(lab, noted):
    def erase(key):
        lab("erase", "--key", f'["{key}","Utrecht"]', "--reason", "request 17", expect=0)

    def asks():
        return "request 17" in str(noted.daily(A, expect=3)["notes"])

    lab.change(key=["id", "city"], columns=dict.fromkeys(["id", "amount", "day", "note", "city"]))
    asks(), erase(1), erase(2)
    lab.change(columns=lab.settings["columns"] | {"city": {"ignore_case": True}})
    assert (asks(), found(["Jane"], contents(lab.folder / "delta"))) == (True, [])
    assert [erase(1) or asks(), erase(2) or asks()] == [True, False]
    assert found(["Jane"], contents(lab.folder / "delta")) == []
