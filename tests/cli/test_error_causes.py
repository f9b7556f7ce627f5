"""An error names the likeliest cause first."""

import os
import re
import signal
from pathlib import Path

import pytest

from support import databases
from support.banks import SINGLE, Bank, line
from support.gates import ROWS, both
from support.lab import Lab, eventually
from tieout.run.chunks import Chunks


def words(outcome):
    return " ".join((outcome.err + outcome.out).split())


def test_a_stopped_server_is_not_blamed_on_a_pooler(tmp_path, capsys, monkeypatch):
    with databases.serving() as server:
        lab, narrow = both(Lab(server, tmp_path, capsys), ROWS.format(10)), Chunks.narrow

        def stopping(*arguments):
            pid = int(server.sql("postgres", "SELECT pg_read_file('postmaster.pid')")[0][0].split()[0])
            os.kill(pid, signal.SIGINT)
            eventually(lambda: not Path(f"/proc/{pid}/task/{pid}/children").read_text())
            return narrow(*arguments)

        monkeypatch.setattr(Chunks, "narrow", stopping)
        error = lab("full", "--strategy", "rows", expect=1)["error"]
    assert re.search("stopped|refused|shutting down|terminat|closed", error)
    assert not re.search("Aurora|pooler", error)


@pytest.mark.in_memory
def test_too_many_rules(lab):
    bank = Bank(lab).open([SINGLE | {"name": f"rule{n}"} for n in range(21)])
    assert "matching: it has more than the 20 entries" in words(bank.daily(3, expect=2))


@pytest.mark.in_memory
def test_a_totals_row_is_blamed_on_footer_rows_first(lab):
    lab.write("a.csv", "id,amount\n1,5.00\n2,6.00\n,Total\n")
    lab.control({"type": "csv", "path": "a.csv"}, lab.target.select("SELECT 1 AS id, 5.00 AS amount"))
    said = words(lab("full", expect=2))
    assert ("give `footer_rows`" in said, "negative_marks" in said) == (True, False)


@pytest.mark.in_memory
def test_replay_does_not_ask_for_what_matching_refuses(lab):
    run = Bank(lab).open([SINGLE], line("l", 3, "5")).after(3).daily(3, expect=3)
    said = words(lab("replay", run["run_id"], expect=2))
    assert ("cannot be replayed" in said, "output.extracts" in said) == (True, False)
