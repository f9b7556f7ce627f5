"""A stream's drift episodes: each one key's drift, from its confirmation until it heals.

Many keys at once are one widespread episode, so that a stalled loader pages once. Whatever a trigger confirms or
sees healed is sealed as one run. The open episodes follow from those runs alone, and so outlive any checkpoint.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from datetime import timedelta
from decimal import Decimal

from tieout.evidence.vault import Library
from tieout.history.items import keys_of, sealed_rows
from tieout.model.formats import Document
from tieout.model.judge import Check
from tieout.model.numbers import money, percent, plain, total
from tieout.model.period import now, stamp
from tieout.model.scope import Key, parse_key
from tieout.run.manifest import incident_id
from tieout.run.request import Findings
from tieout.run.seal import Concluder
from tieout.runtime.location import Location
from tieout.tables.reading import batches

SEPARATE_EPISODES = 5  # more keys than this in one trigger are one episode
ATTEMPT = "stream"


@dataclass
class Episodes:
    key_columns: int
    open: dict[Key, str] = field(default_factory=dict)  # each drifted key's incident
    spreading: str | None = None  # the widespread episode that the trigger before added keys to
    witnessed: set[Key] = field(default_factory=set)  # open keys whose row in PostgreSQL the state knows

    @classmethod
    def of(cls, library: Library, key_columns: int, recent: timedelta) -> "Episodes":
        episodes = cls(key_columns)
        runs = [run for run in library.runs() if run.get("stream")]
        all_clear = max((n + 1 for n, run in enumerate(runs) if not run["stream"]["drifted_keys"]), default=0)
        for run in runs[all_clear:]:
            manifest = library.manifest(run["run_id"])
            tables = batches(sealed_rows(library, manifest), ["key"])
            drifted = [text for table in tables for text in table["key"].to_pylist()]
            episodes._follow(run["stream"], drifted, map(tuple, keys_of(library, manifest) or ()))
        raising = [run["timestamp"] for run in runs if run["stream"]["episodes"]]
        if not raising or raising[-1] < stamp(now() - recent):
            episodes.spreading = None
        return episodes

    def _follow(self, outcome: Document, drifted: list[str], looked_at: Iterable[Key]) -> None:
        for key in looked_at:
            self.open.pop(key, None)
            self.witnessed.discard(key)
        incidents = {episode["key"]: episode["incident_id"] for episode in outcome["episodes"]}
        self.open |= {parse_key(text, self.key_columns): incidents.get(text) or incidents[None] for text in drifted}
        if drifted:
            self.spreading = incidents.get(None)

    def seal(self, concluder: Concluder, findings: Findings, healed: Collection[Key]) -> Document:
        """`findings` are those of the newly drifted keys. Returns what the chain says of the run's episodes."""
        run_id = concluder.vault.claim(ATTEMPT)
        files, summary = concluder.store(run_id, findings)
        rows = _rows(files)
        remaining = Counter(incident for key, incident in self.open.items() if key not in healed)
        joined = self.spreading if rows and self.spreading in remaining else None
        amount = findings.layout.plan.amount_name
        if joined or len(rows) > SEPARATE_EPISODES:
            found = [_drift(rows, amount, joined or incident_id(run_id), widespread=True)]
        else:
            names = (incident_id(run_id) + (f"-{n}" if n > 1 else "") for n in range(1, len(rows) + 1))
            found = [_drift([row], amount, name, widespread=False) for row, name in zip(rows, names, strict=True)]
        ended = sorted({self.open[key] for key in healed} - remaining.keys())
        outcome = {
            "episodes": [
                check.details | {"source": check.source_value, "target": check.target_value} for check in found
            ],
            "healed": ended,
            "drifted_keys": remaining.total() + len(rows),
        }
        healing = Check("drift_healed", "pass", details={"keys": len(healed), "episodes": ended})
        concluder.seal(run_id, findings, files, summary, [*found, *([healing] if healed else [])], {"stream": outcome})
        self._follow(outcome, [row["key"] for row in rows], healed)
        return outcome


def _rows(files: list[Location]) -> list[Document]:
    rows = (row for table in batches(file.open() for file in files) for row in table.to_pylist())
    return sorted(rows, key=lambda row: row["key"])


def _drift(rows: list[Document], amount: str | None, incident: str, *, widespread: bool) -> Check:
    """An episode's record. Amounts of several currencies are not added."""
    summable = amount and len({row["currency"] for row in rows}) == 1
    delta = total(row["amount_delta"] for row in rows) if summable else None
    first = rows[0]
    details = {
        "incident_id": incident,
        "key": None if widespread else first["key"],
        "keys": len(rows),
        "class": Counter(row["class"] for row in rows).most_common(1)[0][0],
        "cause": Counter(row["cause"] for row in rows).most_common(1)[0][0],
        "amount_delta": None if delta is None else money(delta),
        "currency": first["currency"] if summable else None,
    }
    check = Check(
        "balance_drift", "fail", delta_abs=None if delta is None else money(delta.copy_abs()), details=details
    )
    if widespread or delta is None:
        return check
    source, target = (dict(first[name] or ()).get(amount) for name in ("source_row", "target_row"))
    share = percent(delta, Decimal(source or 0)) if _is_number(source) else None
    source, target = (text if _is_number(text) else None for text in (source, target))
    return replace(check, source_value=source, target_value=target, delta_pct=None if share is None else plain(share))


def _is_number(text: str | None) -> bool:
    return text is not None and text.lstrip("-").replace(".", "", 1).isdecimal()
