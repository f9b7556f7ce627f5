"""Stores a run's discrepancies, reads them back, judges, and seals."""

import logging
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal

from tieout.control.control import Control
from tieout.errors import RunError
from tieout.evidence.vault import SealedRun, Vault
from tieout.model import judge
from tieout.model.bridge import LATE, Summary
from tieout.model.formats import Document
from tieout.model.judge import Check
from tieout.model.numbers import minus, money, plain, plus, total
from tieout.model.period import label_of
from tieout.model.plan import MONEY_DIGITS, MONEY_SCALE, ROLES
from tieout.model.totals import merged
from tieout.run import manifest as manifests
from tieout.run.judge import aggregate_checks
from tieout.run.request import Findings, Request
from tieout.runtime.location import Location
from tieout.runtime.spark import Engine
from tieout.tables.discrepancies import DiscrepancyTable
from tieout.tables.reading import summarise

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Concluder:
    control: Control
    vault: Vault
    engine: Engine
    systems: dict[str, str]

    @property
    def table(self) -> DiscrepancyTable:
        return DiscrepancyTable(Location(self.control.output.delta), self.control.control_id)

    def conclude(self, run_id: str, findings: Findings) -> tuple[SealedRun, Summary]:
        files, summary = self.store(run_id, findings)
        return self.seal(run_id, findings, files, summary, self._checks(findings, summary), {}), summary

    def store(self, run_id: str, findings: Findings) -> tuple[list[Location], Summary]:
        """The run's files in the Delta table, and what reading them back shows."""
        files = self._store(run_id, findings)
        summary = summarise(file.open() for file in files)
        _tie(findings, summary)
        return files, summary

    def seal(
        self,
        run_id: str,
        findings: Findings,
        files: list[Location],
        summary: Summary,
        checks: list[Check],
        extra: Document,
    ) -> SealedRun:
        """`extra` goes into the manifest."""
        status = judge.verdict(checks)
        own = manifests.incident_id(run_id)
        named = [check.details.get("incident_id", own) for check in checks if check.status == "fail"]
        incident = own if own in named else next(iter(named), None)
        sealed_rows = [self._attach(run_id, f"discrepancies/part-{n:05}.parquet", file) for n, file in enumerate(files)]
        attached = [
            *sealed_rows,
            *self._extracts(run_id, findings),
            *manifests.attach_texts(self.vault, run_id, findings),
        ]
        late = summary.by_class.get(LATE, 0) if findings.measures_lateness else None
        common = manifests.record_fields(findings.request, self.systems, findings.started_at, self.control) | {
            "late_events_count": late,
            "adjustment_journal_ref": ", ".join(findings.journal_refs) or None,
        }
        records = [
            common | ({"incident_id": incident} if incident and check.status == "fail" else {}) | check.document()
            for check in checks
        ]
        manifest = manifests.describe(self.control, findings, summary, checks, sealed_rows) | common
        manifest |= {"status": status, "incident_id": incident, "files": attached}
        manifest["spark_version"] = self.engine.spark.version if self.engine.started else None
        return self.vault.seal(run_id, records, manifest | extra)

    def seal_error(self, request: Request, started_at: datetime, cause: str, read_points: list[Document]) -> SealedRun:
        common = manifests.record_fields(request, self.systems, started_at, self.control)
        common |= {"late_events_count": None, "adjustment_journal_ref": None, "error": cause}
        manifest = manifests.header(self.control, request, started_at) | common
        manifest |= {"status": "error", "files": [], "read_points": read_points}
        record = common | Check("run_error", "error").document()
        return self.vault.seal(self.vault.claim(request.attempt), [record], manifest)

    def _store(self, run_id: str, findings: Findings) -> list[Location]:
        self.table.ensure()
        staged = [chunk.staged for chunk in findings.chunks if chunk.staged.tallies.get("kept")]
        if not staged:
            return []
        from tieout.diff.spark_engine import table_rows

        labels = {"run_id": run_id, "control_id": self.control.control_id, "period": label_of(findings.request.period)}
        log.info("storing %s discrepancies", f"{sum(each.tallies['kept'] for each in staged):,}")
        return self.table.append(table_rows(self.engine.spark, findings.layout, staged, labels), run_id)

    def _attach(self, run_id: str, name: str, file: Location) -> Document:
        with file.open() as content:
            return self.vault.attach(run_id, name, content)

    def _extracts(self, run_id: str, findings: Findings) -> list[Document]:
        if not self.control.output.extracts:
            return []
        pointers = []
        for number, chunk in enumerate(findings.chunks, 1):
            for name in (*ROLES, *(f"{role}-elsewhere" for role in ROLES)):
                files = (Location(chunk.folder) / "extracts" / name).parquet_files()
                if not files and name in ROLES and chunk.staged.parts:
                    raise RunError(f"the {name}'s extract is gone from {chunk.folder}: run again with --fresh")
                for n, file in enumerate(files):
                    pointers.append(self._attach(run_id, f"extracts/{number:04}/{name}/part-{n:05}.parquet", file))
        return pointers

    def _checks(self, findings: Findings, summary: Summary) -> list[Check]:
        plan = findings.layout.plan
        checks = aggregate_checks(self.control, plan, findings.request, findings.totals, summary, self.vault)
        if findings.row_check["mode"] != "none":
            source, target = (sum(chunk.totals[side].rows for chunk in findings.chunks) for side in (0, 1))
            details = {
                "rows": findings.row_check,
                "discrepancies": summary.by_class,
                "tolerated": manifests.tolerated(findings),
            }
            failures = sum(line.rows for line in summary.failures)
            rows = judge.row_check(source, target, failures, self.control.thresholds.rows, details)
            # A sample that drew no row has shown nothing.
            checks.append(
                replace(rows, status="warn") if findings.row_check["mode"] == "sample" and not source + target else rows
            )
        return [*checks, *findings.checks]


def _tie(findings: Findings, summary: Summary) -> None:
    """What was stored must be all that was found, and its money all of the difference that the databases sum up."""
    staged = [chunk.staged for chunk in findings.chunks]
    found = sum(each.tallies.get("kept", 0) for each in staged)
    if summary.rows != found:
        raise RunError(
            f"found {found:,} discrepancies, but the Delta table holds {summary.rows:,}: keep to one writer per table"
        )
    source, target = (merged(chunk.totals[side] for chunk in findings.chunks).all for side in (0, 1))
    difference: Decimal = minus(target.amount_at_cutoff, source.amount_at_cutoff)
    explained = plus(summary.net, total(each.tolerated_amount for each in staged))
    if explained != difference:
        raise RunError(
            f"the sides' totals differ by {plain(difference)}, but their rows by {money(explained)}. "
            "Either a side changed "
            f"while it was read, or a differing amount has more than {MONEY_DIGITS} digits or {MONEY_SCALE} decimals: "
            "then round it in the column's `source_sql` and `target_sql`"
        )
