"""How much of a table a control's last run compared, and what it warned of. A pass says nothing of the rest."""

from tieout.evidence.reader import EvidenceReader
from tieout.evidence.records.check import RowMode
from tieout.history.history import History
from tieout.history.summary import ComparedScope
from tieout.model.verdict import RunKind
from tieout.report.wording import warnings


def last_compared(history: History, evidence: EvidenceReader) -> tuple[ComparedScope | None, tuple[str, ...]]:
    """Return the coverage and the warnings of the last run that checked a whole period."""
    asked_for = (
        past for past in reversed(history.runs) if past.run.kind in (RunKind.DAILY, RunKind.FULL, RunKind.RERUN)
    )
    past = next((past for past in asked_for if past.run.is_final and past.version), None)
    if not (past and past.version and (books := past.run.books)):
        return None, ()
    ignored, check = past.version.settings.get("ignore_columns"), books.row_check
    rows = max(books.source_rows, books.target_rows)
    compared = ComparedScope(
        run_id=past.run.run_id,
        period=past.run.period,
        checked_at=past.run.timestamp,
        columns=len(past.version.columns),
        ignored_columns=tuple(map(str, ignored)) if isinstance(ignored, list) else (),
        rows=0 if check.mode is RowMode.NONE else rows // (check.one_in or 1),
        of_rows=rows,
    )
    return compared, tuple(warnings(evidence.run(past.run.run_id).checks))
