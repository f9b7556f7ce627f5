"""Kills and races around storing and sealing."""

import itertools
import signal
import sys

import pytest
from deltalake import DeltaTable

from support.lab import finished
from tieout.diff.engine import Engine
from tieout.evidence.store import Store

# The real command, killed for good just after its Nth write to the evidence store.
KILLED_AFTER = """
import itertools, os, signal, sys
from tieout.cli.app import main
from tieout.evidence.store import Store
create, count, last = Store.create, itertools.count(1), int(sys.argv.pop(1))
def fatal(*arguments):
    pointer = create(*arguments)
    if next(count) == last:
        os.kill(os.getpid(), signal.SIGKILL)
    return pointer
Store.create = fatal
main()
"""


class Killed(BaseException):
    """No handler of the product catches it, and the product has no clean-up that it lets run on the stores."""


@pytest.mark.sweep
def test_a_real_kill_after_each_write_then_a_retry_leaves_one_valid_run(books):
    for step in itertools.count(1):
        command = ("full", "--attempt", f"token-{step}")
        killed = finished(books.start(sys.executable, "-c", KILLED_AFTER, step, command[0], books.path, *command[1:]))
        books(*command, expect=0)
        assert books("verify", expect=0)["runs"] == step
        if killed.code == 0:
            break
        assert killed.code == -signal.SIGKILL, killed.err
    assert step == 10  # the start, claim, SQL, four records, manifest and entry; and once not killed at all


@pytest.mark.by_default("embedded")
def test_a_failing_run_stopped_at_each_step_gives_one_verdict_one_page_and_one_ticket(
    engine, books, pagers, monkeypatch
):
    books.in_target("UPDATE {} SET amount = 0 WHERE id = 3")
    books.change(alerts=pagers.settings, amount=None)
    for step in itertools.count(1):
        count = itertools.count(1)

        def fatal(method, count=count, step=step):
            def then_die(*arguments):
                result = method(*arguments)
                if next(count) == step:
                    raise Killed
                return result

            return then_die

        try:
            with monkeypatch.context() as patch:
                patch.setattr(Store, "create", fatal(Store.create))
                patch.setattr(Engine, "append", fatal(Engine.append))
                books("full", "--attempt", step)
            break
        except Killed:
            outcome = books("full", "--attempt", step, expect=3)
        assert books.classes(outcome) == [("3", "value_mismatch")]
        assert books("verify", expect=0)["runs"] == step
        assert DeltaTable(books.folder / "delta" / "discrepancies").count() == step
        assert (len(pagers.alerts), len(pagers.tickets) - 1) == (step, step)
        assert outcome["servicenow_ticket"] == pagers.tickets[-1]["number"]
    assert step == 15


@pytest.mark.parametrize("store", ["folder", "s3"])
@pytest.mark.by_default("s3")
def test_six_racing_runs_leave_one_unbroken_chain(books, s3, store):
    if store == "s3":
        books.change(output={"delta": "delta", "evidence": f"s3://{s3.new(locked=True)}/sox"})
    outcomes = [
        finished(job) for job in [books.start_tieout("daily", "--date", f"2026-08-{10 + n % 3}") for n in range(6)]
    ]
    assert [outcome.code for outcome in outcomes] == [0] * 6, [outcome.err for outcome in outcomes]
    assert sorted(outcome["run_id"][-3:] for outcome in outcomes) == [f"00{n}" for n in range(1, 7)]
    verified = books("verify", expect=0)
    assert verified["runs"] == 6
    assert verified["entries"] >= 12  # each has a start, and one that ends late may have looked back
