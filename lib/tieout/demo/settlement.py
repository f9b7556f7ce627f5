"""The demo's settlement: a month of payouts against the bank's statements."""

import logging
from pathlib import Path

from tieout.audit.run_pages import RunPages
from tieout.demo import bank
from tieout.demo.outcome import SettlementOutcome
from tieout.demo.servers import Postgres
from tieout.evidence.records.matching import MATCHES
from tieout.model.verdict import EngineName, RunKind, Status
from tieout.run.loading import load_control, spark_for
from tieout.run.request import Request
from tieout.schedule.runner import Runner
from tieout.tables.reading import discrepancies_in
from tieout.tables.sealed import SealedContents

log = logging.getLogger(__name__)
_SIGNING = 'signing: {key_id: demo, key: "${file:../signing.key}"}\n'


def run_settlement_demo(server: Postgres, folder: Path) -> SettlementOutcome:
    """Match a month of payouts to the bank. The database's address is in the environment."""
    log.info("making a month of payouts, and the bank's lines for them")
    month, path, report = bank.generated(20), folder / "control.yaml", folder / "report.html"
    month.book(server, "payments", "bank_payouts")
    (folder / "statements").mkdir(parents=True)
    (folder / "statements" / "statement.csv").write_text(bank.statement_of(month.entries("source")))
    path.write_text(bank.SETTINGS + _SIGNING)
    control = load_control(str(path))
    runner = Runner(control, spark_for(control), engine=EngineName.EMBEDDED)
    run, sealed = runner.run(Request(RunKind.FULL, bank.MONTH)), SealedContents(runner.evidence)
    report.write_text(RunPages(runner.control, runner.evidence).page(run.run_id), encoding="utf-8")
    left = discrepancies_in(sealed.discrepancies(run.run_id))
    found: dict[tuple[str, str | None], str] = {
        ("source" if row.source_row else "target", row.key): row.class_ for row in left
    }
    found |= {(row.side, row.key): row.rule for row in sealed.matched_rows(run.run_id, MATCHES, None)}
    fates = [*month.faults.items(), *((entry, rule) for rule, own in month.matches for entry in own)]
    return SettlementOutcome(
        status=Status.passing_if(found == {(entry.side, entry.key): fate for entry, fate in fates}),
        control=str(path),
        report=str(report),
        lines=run.source_rows or 0,
        payouts=run.target_rows or 0,
        unmatched=len(left),
    )
