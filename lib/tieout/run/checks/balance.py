"""The check that each account's balance in the books leads, through the open items, to the bank's own."""

from collections.abc import Iterator
from datetime import timedelta

from tieout.evidence.records.check import Check
from tieout.model.numbers import grouped, minus, money
from tieout.model.verdict import Metric, Status
from tieout.model.words import counted
from tieout.run.findings import Findings

_QUIET = timedelta(days=7)  # a file of lines does not say where it ends, so an idle account looks the same


def balance(findings: Findings, *, rows_fail: bool) -> Iterator[Check]:
    """Fail on a cent that is unexplained, and with the run's own unmatched rows.

    An unmatched row that an earlier run has reported fails its own day, and only warns here. One alarm is enough.
    """
    for each in (findings.settled.balances or ()) if findings.settled else ():
        name = f"the account {each.name}".strip()
        said = list(each.problems)
        if each.unexplained:
            said = [
                ": ".join([f"{grouped(each.unexplained)} is unexplained at the end of {each.as_of}", *said[:1]]),
                *said[1:],
            ]
        fails = bool(said) or (rows_fail and each.unmatched_rows > 0)
        if each.unmatched_rows and not said:
            said.append(f"its balance ties only through {counted(each.unmatched_rows, 'unmatched row')}")
        if each.may_have_stopped and each.bank_until and each.as_of - each.bank_until > _QUIET and not fails:
            said.append(
                f"the bank has given no balance since {each.bank_until}: make sure that its feed has not stopped"
            )
        yield Check(
            metric_type=Metric.BALANCE,
            status=Status.FAIL if fails else Status.WARN if said else Status.PASS,
            source_value=money(each.bank),
            target_value=money(each.books),
            delta_abs=money(each.unexplained.copy_abs()),
            delta_pct=None,
            threshold_pct=None,
            threshold_abs="0",
            raw_delta=money(minus(each.books, each.bank)),
            unexplained_delta=money(each.unexplained),
            key=each.account,
            currency=each.currency,
            warnings=tuple(f"In {name}, {words}" for words in said) or None,
        )
