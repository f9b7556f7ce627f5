"""A run that is stopped, or whose clock is wrong, leaves nothing green that it may have seen to be wrong."""

import errno
from datetime import timedelta
from functools import partial

import pytest

from support.banks import SINGLE, Bank, august, line, morning_after, payout
from support.ledger import A, B, C, Ledger
from support.simulation.world import Killed
from tieout.evidence.records.follow_up import ChangeClaim
from tieout.run.loading import load_control
from tieout.runtime.evidence import open_evidence
from tieout.schedule import loop

pytestmark = pytest.mark.in_memory


def stop(lab, error, *, at, skip=0):
    """The store raises the error at a path that ends so, after `skip` of them, and from then on."""
    reached = []

    def before_writing(path):
        reached.extend([path] if path.endswith(at) else [])
        if len(reached) > skip:
            raise error

    lab.memory.before_writing = before_writing


def kill(lab, command, at="claim.json", skip=0):
    stop(lab, Killed, at=at, skip=skip)
    with pytest.raises(Killed):
        command()
    lab.memory.before_writing = lambda path: None


def passed_and_then_wrong(lab):
    (ledger := Ledger(lab)).daily(A)
    return ledger.sql("target", "UPDATE {} SET amount = 99 WHERE id = 1")


@pytest.mark.parametrize("at", ["claim.json", "manifest.json"])
def test_a_killed_run_leaves_its_day_missing_until_it_is_read_again(lab, at):
    ledger = passed_and_then_wrong(lab)
    kill(lab, lambda: ledger.daily(A), at)
    assert ledger.status(A) == ["missing"]
    ledger.daily(B, expect=3)
    assert ledger.status(A) == ["failed"]


def test_a_full_disk_leaves_the_day_missing_and_names_the_folders(lab):
    ledger = passed_and_then_wrong(lab)
    stop(lab, OSError(errno.ENOSPC, "No space left on device"), at="claim.json")
    assert f"{lab.folder / 'delta'} (output.delta)" in "".join(ledger.daily(A, expect=1).err.splitlines())
    assert ledger.status(A) == ["missing"]


def test_a_signal_while_a_failure_is_sealed_keeps_its_findings(lab):
    ledger = passed_and_then_wrong(lab)

    def terminate_once(path):
        if path.endswith("manifest.json"):
            lab.memory.before_writing = lambda path: None
            raise KeyboardInterrupt  # which the command line makes of a SIGTERM

    lab.memory.before_writing = terminate_once
    run = ledger.daily(A, expect=1)
    assert (run["status"], run["discrepancies"]) == ("error", {"value_mismatch": 1})
    assert (ledger.status(A), ledger.items()) == (["failed"], [("1", "value_mismatch", "open")])


def test_a_run_that_stalls_does_not_pass_a_day_that_a_killed_run_has_read_since(lab, monkeypatch):
    bank = Bank(lab).open([SINGLE], payout("p", 3, "5", "A"), line("l", 3, "5", "A")).after(9)
    bank.daily(3, expect=0)

    def meanwhile(path):
        if path.endswith("claim.json"):
            kill(lab, lambda: bank.add(line("stray", 3, "9")).daily(4))

    lab.memory.before_writing = meanwhile
    monkeypatch.setattr(loop, "MOST_RUNS", 0)  # or its command would run the day again at once
    bank.daily(3)
    assert bank.status(3, 3) == ["missing"]


def test_a_repeated_row_that_two_overlapping_runs_found_with_other_money_is_not_resolved(lab):
    ledger = Ledger(lab, repeats="count").sql("target", "UPDATE {} SET amount = 11 WHERE id = 1")

    def meanwhile(path):
        if path.endswith("claim.json"):
            lab.memory.before_writing = lambda path: None
            ledger.sql("target", "UPDATE {} SET amount = 12 WHERE id = 1").daily(A, expect=3)

    lab.memory.before_writing = meanwhile
    ledger.full(expect=3)
    ledger.daily(A, expect=3)
    assert ledger.items() == [("1", "value_mismatch", "open")]


def test_a_clock_behind_the_chain_is_refused(lab):
    ledger = passed_and_then_wrong(lab)
    for refused in (ledger.after(A - 1).daily(A, expect=1), lab("status", expect=1)):
        assert "set the clock right" in " ".join(refused.err.split())
    assert lab("verify", expect=0)["runs"] == 1


def test_a_clock_that_is_set_back_revives_no_waiver(lab):
    waiver = {"name": "w", "reason": "r", "until": august(C + 1), "keys": ["1"], "max_rows": 1, "max_amount": 100}
    ledger = Ledger(lab, waivers=[waiver]).sql("target", "UPDATE {} SET amount = 99 WHERE id = 1")
    ledger.daily(A), ledger.after(C + 2).daily(A, expect=3)
    assert "set the clock right" in " ".join(ledger.after(C).daily(A, expect=1).err.split())
    assert ledger.after(C + 2).status(A) == ["failed"]


@pytest.mark.parametrize("minutes", [-6, 6])
def test_a_clock_that_is_minutes_from_a_databases_is_refused(lab, minutes):
    ledger, lab.memory.server.ahead = Ledger(lab), timedelta(minutes=minutes)
    assert "but the source's says" in " ".join(ledger.daily(C, expect=1).err.split())
    assert ledger.status(C) == ["missing"]


def test_verify_rejects_time_that_runs_backwards(lab):
    Ledger(lab).daily(A)
    writer = open_evidence(load_control(str(lab.path)), "engineer")
    writer.chain.append(writer.signer, ChangeClaim(change_id="CHG-2"), None, lambda: morning_after(august(A)))
    assert "time runs backwards" in lab("verify", expect=3).out


def test_a_killed_run_of_an_open_day_may_have_seen_rows_with_no_period(lab):
    (ledger := Ledger(lab)).daily(C)
    ledger.sql("target", "INSERT INTO {} VALUES (7, 1, NULL, NULL), (8, 1, '2026-08-13', NULL)")
    kill(lab, lambda: ledger.daily(C + 1))
    assert ledger.status(C, "undated") == ["passed", "missing"]
    to_do = lab("audit-pack", "--quarter", "2026Q3", "--out", lab.folder / "pack.zip")["to_do"]
    assert any("rows with no period has no verdict" in each for each in to_do)


def test_a_stale_day_that_is_not_due_keeps_the_gate_shut(lab):
    ledger = Ledger(lab)
    ledger.full(), ledger.daily(C)
    kill(lab, lambda: ledger.sql("target", "UPDATE {} SET amount = 9000 WHERE id = 1").daily(C))
    day, whole_range = lab("status", expect=3).json
    assert (day["status"], whole_range["status"], "2026-08-10" in whole_range["note"]) == ("passed", "missing", True)


def test_a_sample_does_not_make_up_for_a_killed_read_of_every_row(lab):
    run = (ledger := Ledger(lab, noted=True, row_check={"sample": 1000})).daily(B)
    kill(lab, lambda: ledger.sql("target", "UPDATE {} SET note = 'y' WHERE id = 3").rerun(run))
    ledger.daily(B)
    assert ledger.status(B) == ["missing"]
    ledger.daily(C, expect=3)


@pytest.mark.parametrize("is_killed", [False, True])
@pytest.mark.parametrize("fault", ["INSERT INTO {} VALUES (7, 5000, NULL, NULL)", "DELETE FROM {} WHERE id = 3"])
def test_a_retry_fails_if_a_recheck_of_its_attempt_does(lab, fault, is_killed):
    (ledger := Ledger(lab)).daily(B)
    ledger.sql("target", fault)
    command = partial(lab, "daily", "--date", august(C), "--attempt", "job-1", expect=3)
    if is_killed:
        kill(lab, command, skip=1)
    else:
        command()
    command()
    assert (lab("verify", expect=0)["runs"], len(lab("incident").json)) == (3, 1)


def test_a_look_back_seals_a_difference_that_a_slow_run_had_sealed_before(lab):
    ledger = Ledger(lab)
    first, second = ledger.daily(A), ledger.daily(B)

    def meanwhile(path):
        if path.endswith("claim.json"):
            lab.memory.before_writing = lambda path: None
            ledger.sql("target", "UPDATE {} SET day = '2026-08-11' WHERE id = 3").rerun(first)

    lab.memory.before_writing = meanwhile
    slow = ledger.sql("target", "UPDATE {} SET day = '2026-08-10' WHERE id = 3").rerun(second, expect=3)
    ledger.rerun(slow)
    ledger.sql("target", "UPDATE {} SET amount = 9000 WHERE id = 1").daily(C, expect=3)
    assert ledger.status(A) == ["failed"]
