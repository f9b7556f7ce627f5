"""The demo's month end: two accounts are tied from balance to balance, and two people close the month."""

import logging
from collections.abc import Iterator
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

from tieout.audit import close, signoff
from tieout.audit.pack import make_pack
from tieout.audit.reports import report
from tieout.delivery.history import history_of
from tieout.demo.outcome import MonthEndOutcome
from tieout.history.closes import CloseState
from tieout.history.incidents import find_incidents
from tieout.model.period import Period
from tieout.model.verdict import EngineName, RunKind, Status
from tieout.run.loading import load_control, spark_for
from tieout.run.request import Request
from tieout.runtime.evidence import open_evidence
from tieout.schedule.runner import Runner

log = logging.getLogger(__name__)
MONTH = Period.month("2026-09", "UTC")
_AT_THE_BANK = {"MAIN": Decimal("80000.00"), "PAYROLL": Decimal("12000.00")}
_SETTINGS = """\
control_id: CTL-CASH
description: The cash book against the bank
source: {type: csv, path: bank.csv}
target: {type: csv, path: ledger.csv}
columns:
  id:
  day: {as: date}
  amount:
  account:
  reference: {source: text, source_pattern: "(?:INV|CHQ)-[0-9]+"}
key: [id]
period: day
amount: amount
account: account
starts_on: 2026-09-01
balances:
  opening: {MAIN: "76270.00", PAYROLL: "12000.00"}
  opening_items: [CHQ-1041]
matching:
  - {name: reference, same: [reference], days: [0, 5]}
  - {name: charges, source_like: {text: "*fee*"}, charges_up_to: "50"}
output: {delta: delta, evidence: evidence}
signing: {key_id: demo, key: "${file:../signing.key}"}
"""
_Row = tuple[str, int, int | None, str, Decimal]  # its key, its days in the books and at the bank, account and amount


def _rows() -> Iterator[_Row]:
    yield "CHQ-1041", -1, 2, "MAIN", Decimal("-3730.00")
    yield "CHQ-1042", 10, None, "MAIN", Decimal("-1250.00")  # its payee has not presented it
    for day in range(1, 31):
        yield f"INV-{100 + day}", day, day + day % 4, "MAIN", Decimal(day * 7919 % 1000 * 317 + 5000).scaleb(-2)
        yield f"CHQ-{2000 + day}", day, day + 1, "PAYROLL", Decimal(-day * 1171 - 9000).scaleb(-2)


def _write_files(folder: Path) -> None:
    def dated(day: int) -> str:
        return str(MONTH.first + timedelta(days=day - 1))

    books = (f"{key},{dated(day)},{amount},{account},{key}\n" for key, day, _, account, amount in _rows())
    (folder / "ledger.csv").write_text("id,day,amount,account,reference\n" + "".join(books))
    moves = [(day, account, amount, f"Payment {key} thank you") for key, _, day, account, amount in _rows() if day]
    balances, lines = dict(_AT_THE_BANK), ["id,day,amount,account,text,balance\n"]
    for day, account, amount, text in sorted([*moves, (30, "MAIN", Decimal("-12.50"), "Account fee")]):
        balances[account] += amount
        lines.append(f"L{len(lines)},{dated(day)},{amount},{account},{text},{balances[account]}\n")
    (folder / "bank.csv").write_text("".join(lines))


def run_month_end_demo(folder: Path) -> MonthEndOutcome:
    log.info("closing a month of two bank accounts")
    folder.mkdir(parents=True)
    _write_files(folder)
    (path := folder / "control.yaml").write_text(_SETTINGS)
    control = load_control(str(path))
    runner = Runner(control, spark_for(control), engine=EngineName.EMBEDDED)
    request = Request(RunKind.FULL, Period.between(MONTH.first, MONTH.last, "UTC"))
    first, accountant = runner.run(request), open_evidence(control, "accountant")
    until = accountant.clock().date() + timedelta(days=90)
    list(signoff.accept(control, accountant, ["CHQ-1042"], "sent by post, and not yet presented", until))
    runner.run(request)
    why = "a cheque was not presented", "it is a reconciling item"
    evidence = open_evidence(control, "accountant")
    found = find_incidents(history_of(control, evidence), [str(first.incident_id)])
    signoff.record_outcomes(control, evidence, found, *why, None)
    close.prepare(control, open_evidence(control, "accountant"), MONTH.label)
    closed = close.review(control, evidence := open_evidence(control, "controller"), MONTH.label)
    (page := folder / "report.html").write_text(report(control, evidence, MONTH, evidence.clock()), encoding="utf-8")
    pack = make_pack(control, evidence, MONTH, folder / f"{MONTH.label}.zip", evidence.clock())
    is_right = first.status is Status.FAIL and closed.state is CloseState.REVIEWED
    return MonthEndOutcome(status=Status.passing_if(is_right), control=str(path), report=str(page), pack=pack.file)
