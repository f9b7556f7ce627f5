"""The overview as one page, and beside it a folder with the page of each run that it links to."""

from collections import Counter
from collections.abc import Collection
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

from tieout.audit.run_pages import RunPages
from tieout.control.control import Policy
from tieout.evidence import canonical
from tieout.evidence.reader import EvidenceReader
from tieout.history.history import History
from tieout.model.formats import CODE_VERSION
from tieout.model.verdict import Status
from tieout.project.overview import LINKED_INCIDENTS, Overview
from tieout.report.pages import render
from tieout.report.run_page import Link


def overview_page(overview: Overview) -> str:
    return render(
        "overview.html",
        o=overview,
        counts=Counter(each.status.value for each in overview.controls),
        age=lambda since: age(since, overview.made_at),
        linked_incidents=LINKED_INCIDENTS,
    )


def age(since: datetime | None, moment: datetime) -> str:
    if since is None:
        return ""
    minutes = max(0, int((moment - since).total_seconds() // 60))
    return (
        f"{minutes // 1440:,} days" if minutes >= 2880 else f"{minutes // 60} h" if minutes >= 60 else f"{minutes} min"
    )


def write_run_pages(
    overview_file: Path, policy: Policy, evidence: EvidenceReader, history: History, run_ids: Collection[str]
) -> dict[str, str]:
    """Write the pages of those runs, and of their failures and re-runs. Return each one's address from the overview.

    The page of a clean pass is written again only if something around the run has changed. Raises if a run's evidence
    is gone, whether or not its page is there.
    """
    pages, back = RunPages(policy, evidence, history), Link("Overview", f"../../{quote(overview_file.name)}")
    runs = {run_id: history.by_id[run_id].run for run_id in run_ids}
    troubled = [run_id for run_id, run in runs.items() if run.failed or run.rerun_of]
    runs |= {other.run_id: other for run_id in troubled for other, _ in pages.related(run_id)}
    # Other evidence could have the same run id, so the name has the manifest's digest too.
    names = {run_id: f"{run_id}-{run.manifest.sha256[:8]}.html" for run_id, run in runs.items()}
    folder = Path(f"{overview_file.stem}-runs", evidence.control_id)
    for run_id, run in runs.items():
        evidence.manifest(run_id)
        file, context = overview_file.parent / folder / names[run_id], pages.context(run_id, names, back)
        mark = f"<!-- {canonical.sha256(repr((CODE_VERSION, context, pages.awaited_change(run_id))).encode())} -->"
        is_clean = run.status is Status.PASS and not run.discrepancies
        if not (is_clean and file.exists() and file.read_bytes().endswith(mark.encode())):
            file.parent.mkdir(parents=True, exist_ok=True)
            draft = file.with_suffix(".partial")
            draft.write_text(pages.page(run_id, context) + mark, encoding="utf-8")
            draft.replace(file)
    return {run_id: quote((folder / name).as_posix()) for run_id, name in names.items()}
