"""`status` reads a long chain on S3 in few requests, and still notices a tail that was tampered with."""

import pytest

from tieout.evidence.records.follow_up import Approval
from tieout.run.loading import load_policy
from tieout.runtime.aws.s3_store import S3Store
from tieout.runtime.evidence import open_evidence

STATUS = ("status", "--to", "2026-08-10")


@pytest.fixture
def long_chain(books, s3):
    """40 entries, of which the last is a run."""
    books.bucket = s3.new(locked=True)
    books.change(output={"delta": "delta", "evidence": f"s3://{books.bucket}/e"})
    evidence = open_evidence(load_policy(str(books.path)))
    for number in range(38):
        evidence.append(Approval(adjustment_id=str(number)))
    books.day(10)
    return books


def test_status_fetches_bundles_and_sees_a_covered_tail(long_chain, s3, monkeypatch):
    lab, fetched, fetch = long_chain, [], S3Store.open
    with monkeypatch.context() as patch:
        patch.setattr(
            S3Store, "open", lambda store, path, version=None: fetched.append(path) or fetch(store, path, version)
        )
        lab(*STATUS, expect=0)
    assert len(fetched) == 2 + 8
    lab("verify", expect=0)
    s3.client.delete_object(Bucket=lab.bucket, Key="e/CTL-1/chain/00000040.json")
    assert "hidden by a delete marker" in lab(*STATUS, expect=3).err


def test_a_forged_bundle_is_no_history(books):
    books.day(10)
    evidence = open_evidence(load_policy(str(books.path)))
    for number in range(16):
        evidence.append(Approval(adjustment_id=str(number)))
    lines = [entry.content for entry in evidence.entries][:16]
    bundle = books.evidence / "chain" / "00000001-00000016.jsonl"
    bundle.write_bytes(b"\n".join(lines))
    assert (books(*STATUS).code, books("verify").code) == (0, 0)
    bundle.write_bytes(b"\n".join([*lines[:15], lines[0]]))
    assert (books(*STATUS).code, books("verify").code) == (3, 3)


def test_status_notices_a_run_whose_entry_was_cut_off(books):
    books.day(10)
    books.day(10)
    max(books.evidence.glob("chain/*")).unlink()
    assert "not in the chain" in books(*STATUS, expect=3).err
    books("sync", expect=0)
    books(*STATUS, expect=0)
