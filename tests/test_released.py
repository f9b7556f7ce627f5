"""Each command, flag and Python name of each release still works. Add to these tables; never take from them."""

import shlex
from datetime import date
from decimal import Decimal

import tieout
from support.lab import KEY
from tieout.cli.app import run

# Release 9abb6f9.
FLAGS = {
    "demo": "--out --rows --stream --json",
    "jars": "--with --out --json",
    "init": "--source --target --source-table --target-table --key --out --json",
    "schema": "",
    "check": "--json",
    "daily": "--date --hour --from --to --strategy --attempt --json",
    "full": "--quarter --from --to --strategy --fresh --attempt --json",
    "rerun": "--reason --all --key --keys --segment --strategy --attempt --json",
    "stream": "--for --fresh --json",
    "status": "--quarter --from --to --json",
    "discrepancies": "--run --state --class --cause --column --segment --key --period --limit --out --accept "
    "--reason --until --by --json",
    "adjustments": "--approve --by --json",
    "incident": "--id --cause --remediation --review --by --json",
    "sync": "--rebuild-index --json",
    "verify": "--pack --key --checkpoint --delta --no-delta --json",
    "report": "--run --quarter --out --json",
    "audit-pack": "--quarter --out --by --json",
    "thresholds": "--runs --decide --reason --by --json",
    "drill": "--date --json",
    "replay": "--json",
}
RESULT_FIELDS = """run_id control_id period status kind provisional partial only cutoff headline tolerated strategy
    strategy_reason rows_fetched late_events_count adjustment_journal_ref incident_id rerun_of reason resumed_chunks
    write_once error source_rows target_rows amount_delta amounts row_check discrepancies bridge notes checks evidence
    undelivered"""
# Each line: its exit code, the command, and text that its output has. C is the control, and RUN the failed run.
SESSION = """
0 | daily C --date 2026-08-11 --hour 12 --strategy fingerprint --attempt a | PASS CTL-1 · 2026-08-11T12
0 | daily C --from 2026-08-11 --to 2026-08-12 --json | "adjustment_journal_ref": "ADJ-2026-08-10-001"
3 | full C --quarter 2026Q3 --strategy rows --fresh --attempt b --json | "value_mismatch": 1
0 | full C --from 2026-08-11 --to 2026-08-12 | PASS CTL-1 · 2026-08-11..2026-08-12
3 | rerun C RUN --reason why --all --strategy auto --attempt c --json | "remaining": 1
0 | rerun C RUN --reason why --key 9 --keys keys.txt | Partial: it read only 2 keys
0 | rerun C RUN --reason why --segment FR | Partial: it read only the segment FR
3 | status C --quarter 2026Q3 | failed
3 | status C --from 2026-08-11 --to 2026-08-12 --json | "status": "passed"
0 | discrepancies C --run RUN --state all --class value_mismatch --cause unknown --column amount | '3.75' → '0'
0 | discrepancies C --segment DE --key 3 --period 2026Q3 --limit 1 --json | "state": "open"
0 | discrepancies C --out a.csv | Wrote 1 discrepancy
0 | discrepancies C --out b.csv --json | "rows": 1
0 | discrepancies C --accept 3 --reason known --until 2999-01-01 --by controller --json | "accepted_by": "controller"
0 | adjustments C --approve ADJ-2026-08-10-001 --by controller --json | "approved_by": "controller"
0 | adjustments C | ADJ-2026-08-10-001
0 | incident C --id INC | Read the report
0 | incident C --id INC --cause c --remediation r --review v --by engineer --json | "closed_by": "engineer"
0 | sync C --rebuild-index --json | "status": "delivered"
0 | thresholds C --runs 5 --decide sum=keep --reason why --by controller --json | "decision": "keep"
0 | thresholds C | controller: sum=keep, because why
0 | report C --run RUN --out run.html --json | "file": "run.html"
0 | report C --quarter 2026Q3 | Wrote report.html
0 | audit-pack C --quarter 2026Q3 --out pack.zip --by controller --json | "failed": 1
0 | audit-pack C --quarter 2026Q3 --out pack.zip | To check it
0 | verify --pack pack.zip --key secret.key --checkpoint HEAD --json | "status": "valid"
0 | verify C --delta | Keep this
0 | verify C --no-delta | VALID
0 | replay C RUN --json | "discrepancies": 2
0 | replay C RUN | identical to those sealed
0 | drill C --date 2026-08-12 | a lost row
2 | drill C --date 2026-08-10 --json | fails as it is
0 | check C --json | "status": "ready"
3 | stream stream.yaml --for 4s --fresh --json | "triggers"
0 | init --source SOURCE --target TARGET --source-table S --target-table T --key id --out n.yaml --json | "columns": 4
0 | jars C --with kafka --out jars --json | postgresql
0 | schema | "$schema"
0 | demo --out demo --rows 1000 | exactly the planted faults
2 | demo --stream --out jars --json | did not make
"""
ROWS = """SELECT id, id * 1.25 AS amount, (ARRAY['FR', 'DE'])[1 + id % 2] AS country,
    timestamptz '2026-08-10 12:00Z' + id % 3 * interval '1 day' AS at FROM generate_series(1, 30) id"""


def test_every_command_and_flag(spark_lab, broker, monkeypatch):
    lab, keyed = spark_lab, "ALTER TABLE {} ADD PRIMARY KEY (id)"
    monkeypatch.chdir(lab.folder)
    monkeypatch.delenv("TIEOUT_ENGINE")  # only the stream needs Spark
    for name in ("SOURCE_URL", "TARGET_URL"):  # the demo sets them, and this puts them back
        monkeypatch.setenv(name, "")
    faults = "UPDATE {0} SET amount = 0 WHERE id = 3; UPDATE {0} SET loaded = '2026-08-11 09:00Z' WHERE id = 6"
    source, target = (
        lab.source.select(ROWS, keyed),
        lab.target.select(f"SELECT *, at AS loaded FROM ({ROWS}) r", faults),
    )
    following = {"bootstrap_servers": broker.kafka.address, "topic": broker.topic(), "trigger": "1s", "grace": "1s"}
    lab.control(source, target, control_id="CTL-2", stream=following).path.rename("stream.yaml")
    lab.control(source, target | {"arrived_at": "loaded"}, amount="amount", period="at", segments=["country"])
    failed = lab.change(output=lab.settings["output"] | {"extracts": True})("daily", "--date", "2026-08-10", expect=3)
    assert failed.json.keys() >= set(RESULT_FIELDS.split())
    (lab.folder / "keys.txt").write_text("12\n")
    (lab.folder / "secret.key").write_text(KEY)
    names = {"C": lab.path, "RUN": failed["run_id"], "INC": failed["incident_id"], "HEAD": lab("verify")["checkpoint"]}
    names |= {"SOURCE": source["url"], "TARGET": target["url"], "S": source["table"], "T": target["table"]}

    used = {command: set() for command in FLAGS}
    for line in SESSION.strip().splitlines():
        code, words, said = (part.strip() for part in line.split(" | "))
        command, *arguments = shlex.split(words)
        outcome = lab.command(command, *(names.get(argument, argument) for argument in arguments))
        assert (outcome.code, said in outcome.out) == (int(code), True), f"{line}\n{outcome.out}\n{outcome.err}"
        used[command] |= {command, *arguments}
    for command, flags in FLAGS.items():
        assert used[command] >= {command, *flags.split()}


def test_the_options_before_a_command(capsys):
    assert run(["--version"]) == 0
    assert capsys.readouterr().out == f"tieout {tieout.__version__}\n"
    assert run(["--log-format", "json", "--verbose", "full", "absent.yaml"]) == 2
    assert '"level": "debug"' in capsys.readouterr().err


def test_every_python_name(spark, books):
    frame = spark.sql("SELECT 3 AS id, 1.00 AS amount, DATE '2026-08-10' AS day, 'p3' AS payee")
    given = {"source": frame, "target": frame.selectExpr("id", "amount * 2 AS amount", "day", "payee"), "spark": spark}
    result = tieout.reconcile(control=str(books.path), period=date(2026, 8, 10), strategy="rows", **given)
    assert isinstance(result, tieout.Result)
    assert (bool(result), result.status, result.period, result.amount_delta) == (
        False,
        "fail",
        "2026-08-10",
        Decimal(1),
    )
    assert (result.source_rows, result.target_rows, result.discrepancies) == (1, 1, {"value_mismatch": 1})
    assert {type(value) for value in (result.status, *result.discrepancies)} == {str}
    assert result.headline in result.report_html()
    assert result.to_dict().keys() >= set(RESULT_FIELDS.split())
    assert [row.run_id for row in result.discrepancy_rows().collect()] == [result.run_id]
    for error in (tieout.ControlError, tieout.RunError, tieout.EvidenceError):
        assert issubclass(error, tieout.TieoutError)
