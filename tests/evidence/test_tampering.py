"""`tieout verify` tells valid, invalid and could-not-check apart."""

import hashlib
import hmac
import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest
import rfc8785
from botocore.exceptions import ClientError
from deltalake import DeltaTable, write_deltalake

from support.keys import ecdsa_pair
from support.lab import KEY

RECORD_FIELDS = {
    "reconciliation_run_id", "timestamp", "control_id", "period", "source_system", "target_system", "metric_type",
    "source_value", "target_value", "delta_abs", "delta_pct", "threshold_pct", "status", "late_events_count",
    "adjustment_journal_ref", "signed_by", "signature_alg", "signature",
}  # fmt: skip


def invalid(lab, *options):
    outcome = lab("verify", *options, expect=3)
    assert outcome["status"] == "invalid"
    return " ".join(finding["problem"] for finding in outcome["findings"] if finding["level"] == "invalid")


@pytest.fixture
def sealed(books):
    books.runs = [books.day(day)["run_id"] for day in (10, 11, 12)]
    return books


def test_a_record_is_an_hmac_over_canonical_json_and_the_manifest_says_what_ran(books):
    outcome = books.day(10)
    for file in books.evidence.glob(f"runs/{outcome['run_id']}/0*.json"):
        record = json.loads(file.read_text())
        assert record.keys() >= RECORD_FIELDS
        assert record in outcome["checks"]
        assert record.pop("signature") == hmac.new(KEY.encode(), rfc8785.dumps(record), hashlib.sha256).hexdigest()
    manifest = books.manifest(outcome)
    assert len(manifest["records"]) == len(outcome["checks"]) == 7
    assert (manifest["format"], manifest["write_once"], manifest["control"]["signing"]["key"]) == (4, False, "***")
    assert manifest["read_points"][0]["source"]["snapshot"]
    assert any("COUNT(*)" in sql for sql in manifest["sql"]["target"])
    assert books.postgres.password not in json.dumps(manifest)


def test_an_edited_byte_in_any_file(sealed):
    files = [file for file in sealed.evidence.rglob("*") if file.is_file() and sealed.runs[0] not in str(file)]
    assert len(files) > 15
    for file in files:
        original = file.read_bytes()
        for edited in (original + b"\n", original[:40] + bytes([original[40] ^ 1]) + original[41:]):
            file.write_bytes(edited)
            assert invalid(sealed, "--no-delta"), file
        file.unlink()
        assert invalid(sealed, "--no-delta"), file
        file.write_bytes(original)
    sealed("verify", expect=0)


def test_an_omitted_run(sealed):
    shutil.rmtree(sealed.evidence / "runs" / sealed.runs[1])
    (sealed.evidence / "chain" / "00000002.json").unlink()
    assert "jumps from entry 1 to 3" in invalid(sealed)
    (sealed.evidence / "chain" / "00000003.json").rename(sealed.evidence / "chain" / "00000002.json")
    assert "out of its place" in invalid(sealed)
    assert "tieout verify" in sealed.day(10, expect=3).err


def test_reordered_runs(sealed):
    first, second = (sealed.evidence / "chain" / f"0000000{n}.json" for n in (1, 2))
    contents = first.read_bytes(), second.read_bytes()
    first.write_bytes(contents[1])
    second.write_bytes(contents[0])
    assert "out of its place" in invalid(sealed)


def test_a_tail_cut_off_since_a_checkpoint(sealed):
    checkpoint = sealed("verify", expect=0)["checkpoint"]
    sealed("verify", "--checkpoint", checkpoint, expect=0)
    shutil.rmtree(sealed.evidence / "runs" / sealed.runs[2])
    max(sealed.evidence.glob("chain/*")).unlink()
    assert "cut off" in invalid(sealed, "--checkpoint", checkpoint)
    sealed.day(12)
    assert "another one now" in invalid(sealed, "--checkpoint", checkpoint)


def test_a_planted_file_and_an_empty_store(sealed):
    run = sealed.evidence / "runs" / sealed.runs[0]
    shutil.copy(run / "01-count_match.json", run / "09-count_match.json")
    assert "no signed record accounts for it" in invalid(sealed)
    shutil.rmtree(sealed.evidence)
    assert "no evidence" in invalid(sealed)


def test_keys_rotate_and_an_unknown_one_is_invalid(sealed):
    private, public = ecdsa_pair()
    new = {"algorithm": "ECDSA-P256", "key_id": "second", "key": private}
    assert "unknown key 'test'" in invalid(sealed.change(signing=new))
    old = [{"key_id": "test", "key": KEY}]
    assert sealed.change(signing=new | {"keyring": old}).day(10)["checks"][0]["signature_alg"] == "ECDSA-P256"
    auditor = {"algorithm": "ECDSA-P256", "key_id": "second", "public_key": public, "keyring": old}
    assert sealed.change(signing=auditor, source={"url": "${NOT_SET_FOR_AUDITORS}"})("verify", expect=0)["runs"] == 4
    assert "is not valid" in invalid(
        sealed.change(signing=auditor | {"keyring": [{"key_id": "test", "key": "some-other-key"}]})
    )


def test_a_delta_table_that_differs_from_what_was_sealed(engine, books):
    books.in_target("UPDATE {} SET amount = 0 WHERE id IN (3, 6)")
    books.day(10, expect=3)
    path = books.folder / "delta" / "discrepancies"
    rows = DeltaTable(path).to_pyarrow_table()
    write_deltalake(path, rows.take([1, 0]), mode="overwrite")
    books("verify", expect=0)
    version = DeltaTable(path).version()
    for tamper in (
        lambda table: table.delete("key = '3'"),
        lambda table: table.update({"amount_delta": "0"}, predicate="key = '3'"),
        lambda _: write_deltalake(path, rows.take([0, 0]), mode="append"),
        lambda _: write_deltalake(path, rows.set_column(0, "run_id", [["RECON-20200101-001"] * 2]), mode="append"),
    ):
        tamper(DeltaTable(path))
        assert "the table" in invalid(books)
        DeltaTable(path).restore(version)
    shutil.rmtree(path)
    assert "not those that were sealed" in invalid(books)


@pytest.fixture
def locked(books, s3):
    books.bucket = s3.new(locked=True)
    books.change(output={"delta": "delta", "evidence": f"s3://{books.bucket}/sox", "retention_years": 8})
    books.record = f"sox/CTL-1/runs/{books.day(10)['run_id']}/02-sum_match.json"
    books("verify", expect=0)
    return books


def test_the_lock_holds_for_the_calendar_years_asked(locked, s3):
    head = s3.client.head_object(Bucket=locked.bucket, Key=locked.record)
    assert head["ObjectLockMode"] == "COMPLIANCE"
    assert timedelta(days=2921) < head["ObjectLockRetainUntilDate"] - datetime.now(UTC) < timedelta(days=2923)
    with pytest.raises(ClientError):
        s3.client.delete_object(Bucket=locked.bucket, Key=locked.record, VersionId=head["VersionId"])


def test_a_delete_marker_and_a_newer_version(locked, s3):
    s3.client.put_object(Bucket=locked.bucket, Key=locked.record, Body=b'{"status":"pass"}')
    assert "hidden by a newer version" in invalid(locked)
    s3.client.delete_object(Bucket=locked.bucket, Key="sox/CTL-1/chain/00000001.json")
    assert "hidden by a delete marker" in invalid(locked)
    locked.day(11)
    assert locked("verify")["runs"] == 2


@pytest.mark.parametrize(
    ("lock", "problem"),
    [({}, "no lock"), ({"days": 7 * 365}, "short of"), ({"mode": "GOVERNANCE"}, "a GOVERNANCE lock")],
)
def test_a_missing_short_or_weak_lock(locked, s3, lock, problem):
    copy = s3.new(locked=True)
    for stored in s3.client.list_objects_v2(Bucket=locked.bucket)["Contents"]:
        terms = lock if stored["Key"] == locked.record else {"days": 3000}
        until = datetime.now(UTC) + timedelta(days=terms.get("days", 3000))
        options = (
            {"ObjectLockMode": terms.get("mode", "COMPLIANCE"), "ObjectLockRetainUntilDate": until} if terms else {}
        )
        body = s3.client.get_object(Bucket=locked.bucket, Key=stored["Key"])["Body"].read()
        s3.client.put_object(Bucket=copy, Key=stored["Key"], Body=body, **options)
    locked.change(output=locked.settings["output"] | {"evidence": f"s3://{copy}/sox"})
    assert problem in invalid(locked)
    assert len(locked("verify")["findings"]) == 1


def test_a_store_that_cannot_be_reached_is_could_not_check(locked, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
    assert locked("verify", expect=1)["status"] == "could_not_check"


def test_a_bucket_without_object_lock_is_refused_before_any_scan(books, s3):
    bucket = s3.new(locked=False)
    books.change(output={"delta": "delta", "evidence": f"s3://{bucket}/sox"})
    books.change(source=books.settings["source"] | {"url": "postgresql://nobody@127.0.0.1:9/never"})
    assert "no Object Lock" in books("full", expect=2).err
    assert "Contents" not in s3.client.list_objects_v2(Bucket=bucket)


@pytest.mark.parametrize(
    ("algorithm", "spec", "usage"),
    [("HMAC-SHA256", "HMAC_256", "GENERATE_VERIFY_MAC"), ("ECDSA-P256", "ECC_NIST_P256", "SIGN_VERIFY")],
)
def test_kms_signs_and_sts_names_the_signer(books, aws, algorithm, spec, usage):
    arn = aws("kms").create_key(KeySpec=spec, KeyUsage=usage)["KeyMetadata"]["Arn"]
    aws("kms").create_alias(AliasName=f"alias/{spec}", TargetKeyId=arn)
    outcome = books.change(signing={"algorithm": algorithm, "key_id": "kms", "kms_key": f"alias/{spec}"}).day(10)
    manifest = books.manifest(outcome)
    assert (manifest["key"], manifest["signed_by_source"]) == ({"kms_key_arn": arn}, "aws-sts")
    assert manifest["signed_by"] == aws("sts").get_caller_identity()["Arn"]
    books("verify", expect=0)
    entry = books.evidence / "chain" / "00000002.json"
    entry.write_bytes(entry.read_bytes().replace(b'"status":"pass"', b'"status":"fail"'))
    assert "is not valid" in invalid(books)
