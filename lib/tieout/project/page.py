"""The overview as one page, and beside it a folder with the report of each run that it links to."""

from collections import Counter
from collections.abc import Collection
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

from tieout.audit.reports import run_page_of, values_of
from tieout.control.control import Policy
from tieout.evidence.reader import EvidenceReader
from tieout.history.versions import Versions
from tieout.model.bridge import in_words
from tieout.model.numbers import total
from tieout.model.verdict import Status
from tieout.project.overview import Overview
from tieout.report.pages import render
from tieout.tables.sealed import SealedContents


def overview_page(overview: Overview) -> str:
    attention = overview.attention
    currencies = {name for each in attention for name in each.money if name}
    return render(
        "overview.html",
        o=overview,
        attention=attention,
        others=[each for each in overview.controls if not each.status.needs_attention],
        counts=Counter(each.status.value for each in overview.controls),
        # An amount with no currency may be in any, so it is added to no other control's.
        money=in_words(
            {name: total(each.money[name] for each in attention if name in each.money) for name in currencies}
        ),
        in_words=in_words,
        age=lambda since: age(since, overview.made_at),
    )


def age(since: datetime | None, moment: datetime) -> str:
    if since is None:
        return ""
    minutes = max(0, int((moment - since).total_seconds() // 60))
    return (
        f"{minutes // 1440:,} days" if minutes >= 2880 else f"{minutes // 60} h" if minutes >= 60 else f"{minutes} min"
    )


def write_run_pages(
    overview_file: Path, policy: Policy, evidence: EvidenceReader, run_ids: Collection[str]
) -> dict[str, str]:
    """Returns each page's address from the overview. A clean pass's page never changes, so one that is there is
    kept; its name holds the manifest's digest, since other evidence could have the same run id. Raises if a
    run's evidence is gone, whether or not its page is there."""
    versions = Versions(evidence.entries, SealedContents(evidence))
    folder, addresses = Path(f"{overview_file.stem}-runs", evidence.control_id), {}
    for run in (run for run in evidence.entries.runs if run.run_id in run_ids):
        evidence.manifest(run.run_id)
        name = (
            folder
            / f"{run.run_id}-{run.manifest.sha256[:8]}{'-unapproved' * bool(versions.awaited_by(run.sequence))}.html"
        )
        file = overview_file.parent / name
        if run.status is not Status.PASS or run.discrepancies or not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            draft = file.with_suffix(".partial")
            page = run_page_of(evidence, run.run_id, values_of(policy, evidence), versions=versions)
            draft.write_text(page, encoding="utf-8")
            draft.replace(file)
        addresses[run.run_id] = quote(name.as_posix())
    return addresses
