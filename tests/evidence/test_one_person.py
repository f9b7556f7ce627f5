"""What one person can do to the evidence: without personal keys and time stamps, and with them."""

import json
import re
import shutil
import subprocess
import zipfile
from datetime import UTC, date, datetime

import pytest

from support.authority import serving
from support.banks import SINGLE, Bank, line, morning_after, payout
from support.lab import ROOT
from support.ledger import A, Ledger
from tieout.delivery.history import history_of
from tieout.evidence.records.follow_up import ChangeApproval
from tieout.history.assurance import assurance
from tieout.model.people import fingerprint
from tieout.run.loading import load_policy
from tieout.runtime.evidence import open_evidence

REMADE = "One person could have remade this evidence"
BACK_THEN = datetime(2026, 8, 11, 6, tzinfo=UTC)


def keygen(lab, name):
    assert lab.command("keygen", lab.folder / name).code == 0
    return lab.folder / f"{name}.pem"


def with_keys(lab):
    """The company signs with ECDSA, and Carla approves with a key of her own."""
    keygen(lab, "company"), keygen(lab, "carla")
    signing = {"algorithm": "ECDSA-P256", "key_id": "company", "key": "${file:company.pem}"}
    return lab.change(signing=signing, approvers=[{"name": "carla", "public_key": "${file:carla.pub.pem}"}])


def approve(lab, change):
    lab("changes", "--claim", change, "--by", "mallory", expect=0)
    lab("changes", "--approve", change, "--reason", "agreed", "--sign-with", lab.folder / "carla.pem", expect=0)


@pytest.fixture
def guarded(lab, authority):
    """One day of books, which agree. It has personal keys and time stamps, and the true time."""
    ledger = Ledger(lab, starts_on="2026-08-10")
    with_keys(lab).at(None).change(signing=lab.settings["signing"] | {"timestamp": authority.settings})
    return ledger


def packed(lab):
    """Return what `verify --pack` says of a new pack, and its first page."""
    pack = lab.folder / "pack.zip"
    lab("audit-pack", "--quarter", "2026Q3", "--out", pack, expect=0)
    verified = lab.command("verify", "--pack", pack, "--key", lab.folder / "company.pub.pem", "--json")
    with zipfile.ZipFile(pack) as archive:
        assert json.loads(archive.read("summary.json"))["assurance"] == verified["assurance"]
        return verified, archive.read("report.html").decode()


def start_again(lab):
    for name in ("evidence", "delta"):
        shutil.rmtree(lab.folder / name)


def test_without_them_a_remade_history_verifies_and_says_that_it_could_be_one(lab):
    ledger = Ledger(lab, starts_on="2026-08-10").sql("target", "DELETE FROM {} WHERE id = 1")
    with_keys(lab).change(approvers=None)
    ledger.daily(A, expect=3)
    start_again(lab)
    ledger.sql("source", "DELETE FROM {} WHERE id = 1").lab.at(BACK_THEN)
    ledger.daily(A)
    verified, page = packed(lab)
    assert verified["assurance"] == {
        "write_once": False,
        "public_key": True,
        "personal_keys": False,
        "trusted_time": False,
    }
    assert (verified.code, re.search(f'id="badge">[^<]*</span> <a[^>]*>{REMADE}<', page) is not None) == (0, True)
    assert REMADE in lab.command("verify", lab.path).out


def test_with_them_the_pack_names_the_keys_and_the_clock(lab, guarded):
    approve(lab, guarded.daily(A)["unapproved_change"])
    verified, page = packed(lab)
    assert verified["assurance"] == {
        "write_once": False,
        "public_key": True,
        "personal_keys": True,
        "trusted_time": True,
    }
    assert lab("verify", expect=0)["assurance"] == verified["assurance"]
    assert (REMADE in page, "removed its latest entries" in page, "CN=Test Root" in page, "carla (" in page) == (
        False,
        True,
        True,
        True,
    )


def test_a_history_that_is_started_again_passes_nothing_without_the_approvers_key(lab, guarded):
    approve(lab, guarded.daily(A)["unapproved_change"])
    start_again(lab)
    change = guarded.daily(A)["unapproved_change"]
    lab("changes", "--claim", change, "--by", "mallory", expect=0)
    for key in ((), ("--sign-with", keygen(lab, "mallory"))):
        refused = lab("changes", "--approve", change, "--reason", "r", "--by", "carla", *key, expect=2)
        assert "--sign-with" in refused.err
    open_evidence(load_policy(str(lab.path)), "carla").append(ChangeApproval(change_id=change, reason="forged"))
    assert guarded.status(A) == ["missing"]
    assert lab.change(approvers=None)("daily", "--date", "2026-08-10")["unapproved_change"]
    assert (guarded.status(A), lab("verify")["assurance"]["personal_keys"]) == (["missing"], False)


def test_a_run_under_an_earlier_date_is_caught_by_its_stamp(lab, guarded):
    lab.at(BACK_THEN)
    guarded.daily(A)
    assert "the dates up to here are false" in lab("verify", expect=3).out
    assert "set the clock right" in guarded.daily(A, expect=1).err


def test_or_else_by_the_lack_of_one(lab, guarded, authority):
    authority.is_up = False
    lab.at(BACK_THEN)
    approve(lab, guarded.daily(A)["unapproved_change"])
    authority.is_up = True
    lab.at(None)("sync", expect=0)
    verified, page = packed(lab)
    assert (verified["assurance"]["trusted_time"], REMADE in page, "got no time stamp" in page) == (False, True, True)


def test_a_failed_run_that_is_cut_off_is_caught_by_the_checkpoint_that_has_left(lab, guarded, listeners):
    lab.change(alerts={"checkpoint": listeners.hook})
    approve(lab, guarded.daily(A)["unapproved_change"])
    shutil.copytree(lab.evidence, before := lab.folder / "before")
    guarded.sql("target", "DELETE FROM {} WHERE id = 1").daily(A, expect=3)
    lab("sync", expect=0)
    first, last = (re.search(r"CTL-1: --checkpoint (\S+)", post["message"])[1] for post in listeners.posts)
    shutil.rmtree(lab.evidence), before.rename(lab.evidence)
    assert [lab("verify", "--no-delta", "--checkpoint", kept).code for kept in (first, last)] == [0, 3]


@pytest.mark.in_memory
def test_an_authority_that_is_down_delays_no_verdict_and_its_stamp_stays_owed(lab, guarded, authority):
    authority.is_up = False
    run = guarded.daily(A)
    assert ("signing.timestamp" in run["undelivered"][0], lab("sync").code) == (True, 1)
    assert not lab("verify", expect=0)["assurance"]["trusted_time"]
    authority.is_up = True
    entries = [lab("sync", expect=0)["entries"] for _ in range(2)]
    assert (entries[0], lab("verify", expect=0)["assurance"]["trusted_time"]) == (entries[1], True)


def test_the_manuals_recipe_checks_a_stamp_with_openssl_alone(lab, guarded, authority):
    guarded.daily(A)
    recipe = re.search(
        r"```sh\n(# Time stamp\n.*?)```", (ROOT / "docs" / "reference" / "evidence-format.md").read_text(), re.DOTALL
    )[1]
    *_, stamped, stamp = sorted((lab.evidence / "chain").iterdir())
    shutil.copy(stamp, lab.evidence / "record.json")
    (lab.evidence / "root.pem").write_text(authority.settings["root"])

    def holds():
        return (
            subprocess.run(["bash", "-c", recipe], cwd=lab.evidence, capture_output=True, check=False).returncode == 0
        )

    assert holds()
    stamped.write_bytes(stamped.read_bytes() + b" ")
    assert not holds()


def test_a_stamp_of_another_authority_is_invalid(lab, guarded, authority, tmp_path_factory):
    guarded.daily(A)
    packed(lab)
    with type(authority)(tmp_path_factory.mktemp("other")) as other:
        root = lab.write("other.pem", other.settings["root"])
    key = ("--key", lab.folder / "company.pub.pem")
    refused = lab.command("verify", "--pack", lab.folder / "pack.zip", *key, "--timestamp-root", root, "--json")
    assert (refused.code, refused["assurance"]["trusted_time"]) == (3, False)


@pytest.mark.in_memory
def test_an_acceptance_and_a_match_by_hand_need_the_approvers_key(lab):
    bank = Bank(lab).open([SINGLE], payout("p", 3, "5", "A"), line("l", 3, "5", "B")).after(9)
    carla = ("--sign-with", lab.folder / "carla.pem")
    with_keys(lab)
    approve(lab, bank.daily(3, expect=3)["unapproved_change"])
    bank.daily(3, expect=3)
    (made,) = lab("matches", "--source", "l", "--target", "p", "--reason", "seen", expect=0).json
    accept = ("discrepancies", "--accept", "l", "--reason", "known", "--until", "2026-12-31")
    for command in (accept, ("matches", "--approve", made["match_id"])):
        assert [lab(*command, *who).code for who in (("--by", "ben"), ("--by", "carla"), carla)] == [2, 2, 0]
    bank.daily(3, expect=0)


@pytest.mark.in_memory
def test_a_journal_entry_needs_the_approvers_key(lab):
    ledger = Ledger(lab, starts_on="2026-08-10").edit("target", arrived_at="updated_at")
    with_keys(lab)
    ledger.sql("target", "UPDATE {} SET updated_at = '2026-08-11 09:00Z' WHERE id = 1")
    approve(lab, ledger.daily(A)["unapproved_change"])
    ledger.daily(A + 1)
    command = ("adjustments", "--approve", lab("adjustments").json[0]["adjustment_id"])
    assert [lab(*command, *who).code for who in (("--by", "carla"), ("--sign-with", lab.folder / "carla.pem"))] == [
        2,
        0,
    ]
    assert lab("adjustments").json[0]["approved_by"] == "carla"


@pytest.mark.in_memory
def test_dropping_a_control_needs_its_approvers_key(shop):
    keygen(lab := shop.lab, "carla")
    shop.controls["A"]["approvers"] = [{"name": "carla", "public_key": "${file:carla.pub.pem}"}]
    shop("daily")
    del shop.controls["A"]
    shop("daily")
    change = shop("changes").json[0]["change_id"]
    shop("changes", "--claim", change, "--by", "mallory")
    shop("changes", "--approve", change, "--reason", "gone", "--by", "carla", expect=2)
    shop("changes", "--approve", change, "--reason", "gone", "--sign-with", lab.folder / "carla.pem")


@pytest.mark.in_memory
@pytest.mark.parametrize("approver", ["carla", {"name": "carla", "public_key": "${file:mallory.pub.pem}"}])
def test_to_drop_or_replace_a_key_is_a_weakening(lab, approver):
    ledger = Ledger(lab)
    with_keys(lab), keygen(lab, "mallory")
    approve(lab, ledger.daily(A)["unapproved_change"])
    lab.change(approvers=[approver])
    assert ledger.daily(A)["unapproved_change"]


@pytest.mark.in_memory
def test_a_private_key_is_refused_as_a_public_one_and_never_shown(lab):
    with_keys(Ledger(lab).lab).change(approvers=[{"name": "carla", "public_key": "${file:carla.pem}"}])
    refused = lab("daily", expect=2)
    assert ("carla.pem" not in refused.err, "NAME.pub.pem" in refused.err, "PRIVATE" in repr(refused)) == (
        True,
        True,
        False,
    )
    assert (lab.command("keygen", lab.folder / "carla").code, (lab.folder / "carla.pem").stat().st_mode & 0o777) == (
        2,
        0o600,
    )


def test_a_run_seals_the_digest_of_its_code(lab):
    recipe = re.search(
        r"```sh\n(# Code\n.*?)```", (ROOT / "docs" / "reference" / "evidence-format.md").read_text(), re.DOTALL
    )[1]
    printed = subprocess.check_output(["bash", "-e", "-c", recipe], cwd=ROOT / "lib" / "tieout", text=True)
    assert lab.manifest(Ledger(lab).daily(A))["code_sha256"] == printed.split()[0]


@pytest.mark.in_memory
def test_a_checkpoint_that_is_refused_stays_owed_and_a_project_sends_one_message(shop, listeners):
    shop.defaults["alerts"], listeners.refuses = {"checkpoint": [listeners.hook]}, lambda body: True
    assert all("alerts.checkpoint" in each["undelivered"][0] for each in shop("daily").json)
    listeners.refuses = lambda body: False
    shop("sync"), shop("sync")
    (post,) = listeners.posts
    assert re.findall(r"(\w+): --checkpoint", post["message"]) == ["A", "B", "C", "_project"]


@pytest.mark.parametrize("name", ["dave", "carla"])
def test_the_pack_names_the_key_that_signed_and_not_the_one_that_is_listed(lab, guarded, name):
    carla, own = lab.settings["approvers"], ("--sign-with", keygen(lab, "own"), "--by", name)
    for approvers in ([{"name": name, "public_key": "${file:own.pub.pem}"}], carla):
        change = lab.change(approvers=approvers)("daily", "--date", "2026-08-10")["unapproved_change"]
        lab("changes", "--claim", change, "--by", "mallory", expect=0)
        lab("changes", "--approve", change, "--reason", "r", *own, expect=0)
    page = packed(lab)[1]
    named = [fingerprint((lab.folder / f"{key}.pub.pem").read_text()) in page for key in ("own", "carla")]
    assert named == [True, False]


@pytest.mark.in_memory
def test_one_approval_by_name_alone_costs_the_assurance(lab):
    ledger = Ledger(lab)
    keyed = with_keys(lab).settings["approvers"]
    for approvers in (None, ["carla"]):
        lab.change(approvers=approvers)("daily", "--date", "2026-08-10", expect=0)
    change = lab.at(morning_after(date(2026, 10, 1))).change(approvers=keyed, thresholds={"rows": 9})(
        "daily", "--date", "2026-08-10"
    )["unapproved_change"]
    lab("changes", "--claim", change, "--by", "mallory", expect=0)
    lab("changes", "--approve", change, "--reason", "forged", "--by", "carla", expect=0)
    lab.change(thresholds={"rows": 10})
    approve(lab, ledger.daily(A)["unapproved_change"])
    policy = load_policy(str(lab.path))
    assert not assurance(history_of(policy, open_evidence(policy)), None, datetime(2026, 10, 1, tzinfo=UTC))[
        0
    ].personal_keys


@pytest.mark.in_memory
def test_the_only_approver_cannot_claim_a_change(lab, guarded):
    change = guarded.daily(A)["unapproved_change"]
    assert "only approver" in lab("changes", "--claim", change, "--by", "Carla", expect=2).err


@pytest.mark.in_memory
def test_old_stamps_hold_when_the_new_root_has_the_same_name(lab, guarded, authority, tmp_path_factory):
    guarded.daily(A)
    with serving(tmp_path_factory.mktemp("other")) as other:
        both = other.settings | {"root": authority.settings["root"] + other.settings["root"]}
        lab.change(signing=lab.settings["signing"] | {"timestamp": both})
        guarded.daily(A)
    assert lab("verify", expect=0)["assurance"]["trusted_time"]
