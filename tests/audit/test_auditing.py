"""The audit pack, the openssl recipe, threshold reviews, drills, replays and masks."""

import json
import random
import re
import subprocess
import zipfile

import pyarrow.parquet as pq
import pytest

from support.keys import ecdsa_pair
from support.lab import KEY, ROOT
from tieout.history.quarter import quarter_summary


@pytest.fixture
def packed(books):
    private, public = ecdsa_pair()
    books.change(
        signing={"algorithm": "ECDSA-P256", "key_id": "q3", "key": private}, starts_on="2026-08-10", allow_empty=True
    )
    books.key, books.pack = books.folder / "public.pem", books.folder / "pack.zip"
    books.key.write_text(public)
    books("daily", "--date", "2026-06-30", expect=0)
    books.day(10)
    books.change(thresholds={"sum": "0.5%"})
    books("daily", "--from", "2026-08-11", "--to", "2026-08-12", expect=0)
    books(
        "changes",
        "--approve",
        books("changes").json[0]["change_id"],
        "--reason",
        "agreed",
        "--by",
        "controller",
        expect=0,
    )
    for side in (books.source, books.target):  # a change after sign-off, copied faithfully
        side.sql(f"UPDATE {books.settings[side.database]['table']} SET amount = amount + 7 WHERE id = 3")
    books("full", "--quarter", "2026Q3", expect=0)
    books("audit-pack", "--quarter", "2026Q3", "--out", books.pack, expect=0)
    books.check_pack = lambda *more: books.command("verify", "--pack", books.pack, "--key", books.key, "--json", *more)
    return books


def rewrite(pack, change):
    with zipfile.ZipFile(pack) as original:
        members = {name: original.read(name) for name in original.namelist()}
    change(members)
    with zipfile.ZipFile(pack, "w", zipfile.ZIP_DEFLATED) as rewritten:
        for name, content in members.items():
            rewritten.writestr(name, content)


def test_the_pack_tells_the_quarter_and_verifies_with_a_public_key_alone(packed):
    with zipfile.ZipFile(packed.pack) as pack:
        summary = json.loads(pack.read("summary.json"))
        assert {"report.html", "quarterly-run.html", "README.txt"} < set(pack.namelist())
    assert [day["period"] for day in summary["days"]][::51] == ["2026-08-10", "2026-09-30"]
    assert summary["days"][0]["first_run"] != summary["days"][0]["latest_run"] == summary["tie_out"]["quarterly_run"]
    assert [(line["measure"], line["remainder"]) for line in summary["tie_out"]["lines"]] == [("rows", "0")] * 2 + [
        ("amount", "7.00")
    ] * 2
    assert [(change["setting"], change["before"], change["after"]) for change in summary["control_changes"]] == [
        ("thresholds.sum", "0.01%", "0.5%")
    ]
    outcome = packed.check_pack()
    assert (outcome.code, outcome["entries"], outcome["runs"]) == (0, 13, 4)
    assert packed.check_pack("--checkpoint", "7:" + "0" * 64).code == 3
    packed.key.write_text(ecdsa_pair()[1])
    assert packed.check_pack().code == 3


def test_any_member_changed_removed_or_added_makes_the_pack_invalid(packed):
    original = packed.pack.read_bytes()
    with zipfile.ZipFile(packed.pack) as pack:
        names = pack.namelist()
    changes = [lambda members, name=name: members.pop(name) for name in names]
    changes += [lambda members, name=name: members.update({name: members[name] + b" "}) for name in names]
    changes += [
        lambda members, name=name: members.update({name: b"{}"})
        for name in ("x.html", "evidence/runs/x/y.json", "evidence/z")
    ]
    changes.append(lambda members: members.update({"evidence/bomb": bytes(200 << 20)}))
    for change in changes:
        packed.pack.write_bytes(original)
        rewrite(packed.pack, change)
        assert packed.check_pack().code == 3


def test_a_signed_summary_that_does_not_follow_from_the_evidence_is_invalid(packed, monkeypatch):
    def dishonest(*arguments):
        summary = quarter_summary(*arguments)
        return summary.model_copy(update={"days": summary.days[1:]})

    with monkeypatch.context() as patch:
        patch.setattr("tieout.audit.reports.quarter_summary", dishonest)
        packed("audit-pack", "--quarter", "2026Q3", "--out", packed.pack, expect=0)
    assert "days do not follow from the evidence" in packed.check_pack()["findings"][0]["problem"]


def test_the_pack_reader_survives_seeded_fuzzing(packed):
    draw, original = random.Random(6), packed.pack.read_bytes()
    with zipfile.ZipFile(packed.pack) as pack:
        contents = {name: pack.read(name) for name in pack.namelist()}
    for _ in range(150):
        at = draw.choice([draw.randrange(len(original)), len(original) - 1 - draw.randrange(3000)])
        packed.pack.write_bytes(
            original[:at] + draw.randbytes(draw.choice([0, 1, 4])) + original[at + draw.choice([1, 4, 10**9]) :]
        )
        outcome = packed.check_pack()
        assert outcome.code in (0, 3), outcome.err + outcome.out
        if outcome.code == 0:  # only a date or the like was hit
            with zipfile.ZipFile(packed.pack) as pack:
                assert {name: pack.read(name) for name in pack.namelist()} == contents


@pytest.mark.parametrize("algorithm", ["hmac", "ecdsa"])
def test_the_documented_openssl_recipe(books, algorithm):
    private, public = ecdsa_pair()
    if algorithm == "ecdsa":
        books.change(signing={"algorithm": "ECDSA-P256", "key_id": "q3", "key": private})
    (books.folder / "public.pem").write_text(public)
    (books.folder / "secret.key").write_text(KEY)
    record = (books.evidence / "runs" / books.day(10)["run_id"] / "02-sum_match.json").read_bytes()
    blocks = dict(
        re.findall(
            r"```sh\n# (\w+)(.*?)```", (ROOT / "docs" / "reference" / "evidence-format.md").read_text(), re.DOTALL
        )
    )
    for content, holds in ((record, True), (record.replace(b'"pass"', b'"fail"'), False)):
        (books.folder / "record.json").write_bytes(content)
        done = subprocess.run(
            ["bash", "-ec", f"#{blocks['Split']}\n#{blocks[algorithm.upper()]}"],
            cwd=books.folder,
            capture_output=True,
            check=False,
        )
        assert (done.returncode == 0) == holds, done


def test_a_control_that_never_fails_is_suspect_and_gets_a_tighter_threshold(books):
    books.in_target("UPDATE {} SET amount = amount + 0.001 WHERE id = 3")
    books.change(row_check="none", thresholds={"sum": "1%", "count": 3})
    for day in (10, 11, 12, 11, 12):
        books.day(day)
    review = books(
        "thresholds", "--decide", "sum=0.0002%", "--reason", "it never came near", "--by", "controller", expect=0
    )
    assert review["suspect"] is True
    assert {row["threshold"]: row["suggested"] for row in review["thresholds"]} == {
        "count": "0",
        "sum": "0.0002%",
        "rows": None,
        "distribution": "0.0002%",
    }
    assert [(made["decision"], made["limit"], made["signed_by"]) for made in review["decisions"]] == [
        ("0.0002%", "1%", "controller")
    ]
    books("thresholds", "--decide", "sum=0.1", "--reason", "no unit", expect=2)


@pytest.mark.by_default("embedded")
def test_a_drill_shows_what_a_loose_control_misses_and_touches_no_database(engine, books):
    before = books.in_target("SELECT * FROM {} ORDER BY id")
    outcome = books.change(row_check="none")("drill", "--date", "2026-08-10", "--attempt", "once", expect=3)
    assert books("drill", "--date", "2026-08-10", "--attempt", "once", expect=3).json == outcome.json
    assert {fault["fault"]: fault["outcome"] for fault in outcome["faults"]} == {
        "a lost row": "caught",
        "a row loaded twice": "caught",
        "another payee in one row": "missed",
        "a cent moved from one row to another": "missed",
        "half a cent off every row": "missed",
    }
    assert books.in_target("SELECT * FROM {} ORDER BY id") == before
    verified = books("verify", expect=0)
    assert (verified["entries"], verified["runs"], books("incident").json) == (1, 0, [])


@pytest.mark.parametrize("extracts", [True, False])
@pytest.mark.by_default("embedded")
def test_masked_values_are_stored_nowhere_and_extracts_replay_to_the_same_result(engine, books, extracts):
    books.in_target(
        "UPDATE {0} SET payee = 'Jane Doe' WHERE id = 3; UPDATE {0} SET day = day + 1 WHERE id = 6; "
        "INSERT INTO {0} VALUES (9, 1, '2026-08-10', 'John Doe')"
    )
    books.change(columns=dict.fromkeys(["id", "amount", "day"]) | {"payee": {"mask": True}})
    outcome = books.change(output=books.settings["output"] | {"extracts": extracts, "mask_key": "a-mask-key"}).day(
        10, expect=3
    )
    assert books.classes(outcome) == [("3", "value_mismatch"), ("6", "period_shift"), ("9", "duplicate_key")]
    assert {row["key"]: row["differing_columns"] for row in books.rows(outcome)}["6"] == ["day"]
    stored = "".join(str(pq.ParquetFile(file).read().to_pylist()) for file in books.folder.rglob("*.parquet"))
    assert "masked:" in stored
    assert not re.search(r"Doe|'p\d+'", stored)
    books.in_target("DROP TABLE {}")
    replayed = books("replay", outcome["run_id"], expect=0 if extracts else 2)
    if extracts:
        assert (replayed["discrepancies"], replayed["replayed_sha256"]) == (3, replayed["sealed_sha256"])
    books("verify", expect=0)
