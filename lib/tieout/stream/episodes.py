"""A stream's drift episodes: each one key's drift, from its confirmation until it heals.

Many keys at once are one widespread episode, so that a stalled loader pages once. Whatever a trigger confirms or
sees healed is sealed as one run. The open episodes follow from those runs alone, and so outlive any saved state.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from tieout.evidence.reader import EvidenceReader
from tieout.evidence.records.drift import Drift, Episode
from tieout.evidence.records.run import incident_id_of
from tieout.model.discrepancy import Discrepancy
from tieout.model.numbers import ZERO, total
from tieout.model.scope import Key, parse_key
from tieout.run.baseline import Baseline
from tieout.run.conclude import conclude
from tieout.run.findings import Findings, StreamFindings
from tieout.run.outputs import Outputs
from tieout.runtime.location import Location
from tieout.tables.reading import batches, discrepancies_in
from tieout.tables.sealed import SealedContents

SEPARATE_EPISODES = 5  # more keys than this in one trigger are one episode
ATTEMPT = "stream"


@dataclass
class Episodes:
    key_columns: int
    open: dict[Key, str] = field(default_factory=dict)  # each drifted key's incident
    spreading: str | None = None  # the widespread episode that the trigger before added keys to
    witnessed: set[Key] = field(default_factory=set)  # open keys whose row in PostgreSQL the state knows

    @classmethod
    def of(cls, evidence: EvidenceReader, key_columns: int, spreading_since: datetime) -> "Episodes":
        """The open episodes, as the sealed runs tell them. One that has not grown since that time spreads no more."""
        episodes, contents = cls(key_columns), SealedContents(evidence)
        runs = [(run, run.stream) for run in evidence.entries.runs if run.stream]
        all_clear = max((n + 1 for n, (_, drift) in enumerate(runs) if not drift.drifted_keys), default=0)
        for run, drift in runs[all_clear:]:
            drifted = [
                text for table in contents.discrepancies(run.run_id, ["key"]) for text in table["key"].to_pylist()
            ]
            episodes._follow(drift, drifted, contents.keys(run.run_id))
        raising = [run.timestamp for run, drift in runs if drift.episodes]
        if not raising or raising[-1] < spreading_since:
            episodes.spreading = None
        return episodes

    def _follow(self, drift: Drift, drifted: list[str], looked_at: Iterable[Key]) -> None:
        for key in looked_at:
            self.open.pop(key, None)
            self.witnessed.discard(key)
        incidents = {episode.key: episode.incident_id for episode in drift.episodes}
        self.open |= {parse_key(text, self.key_columns): incidents.get(text) or incidents[None] for text in drifted}
        if drifted:
            self.spreading = incidents.get(None)

    def seal(self, outputs: Outputs, findings: Findings, baseline: Baseline, healed: Collection[Key]) -> Drift:
        """Seal the findings of the newly drifted keys, and the healing of others, as one run."""
        episodes = partial(self._drift, findings.layout.plan.amount_name, healed)
        found = StreamFindings(**vars(findings), episodes=episodes, healed_keys=len(healed))
        stored = conclude(outputs, outputs.evidence.claim(ATTEMPT), found, baseline).stored
        assert stored.drift
        self._follow(stored.drift, [str(row.key) for row in _rows_in(stored.files)], healed)
        return stored.drift

    def _drift(self, amount: str | None, healed: Collection[Key], run_id: str, files: Sequence[Location]) -> Drift:
        rows = _rows_in(files)
        remaining = Counter(incident for key, incident in self.open.items() if key not in healed)
        joined = self.spreading if rows and self.spreading in remaining else None
        own = incident_id_of(run_id)
        if joined or len(rows) > SEPARATE_EPISODES:
            found = [_episode(rows, amount, joined or own, widespread=True)]
        else:
            names = (own + (f"-{n}" if n > 1 else "") for n in range(1, len(rows) + 1))
            found = [_episode([row], amount, name, widespread=False) for row, name in zip(rows, names, strict=True)]
        ended = sorted({self.open[key] for key in healed} - remaining.keys())
        return Drift(episodes=tuple(found), healed=tuple(ended), drifted_keys=remaining.total() + len(rows))


def _rows_in(files: Sequence[Location]) -> list[Discrepancy]:
    return sorted(discrepancies_in(batches(file.open() for file in files)), key=lambda row: str(row.key))


def _episode(rows: list[Discrepancy], amount: str | None, incident: str, *, widespread: bool) -> Episode:
    """The episode of these keys. Amounts of several currencies are not added."""
    summable, first = amount and len({row.currency for row in rows}) == 1, rows[0]
    values = (
        None if widespread or not amount else (row or {}).get(amount) for row in (first.source_row, first.target_row)
    )
    source, target = (text if text and text.lstrip("-").replace(".", "", 1).isdecimal() else None for text in values)
    return Episode(
        incident_id=incident,
        key=None if widespread else first.key,
        keys=len(rows),
        class_=Counter(row.class_ for row in rows).most_common(1)[0][0],
        cause=Counter(row.cause for row in rows).most_common(1)[0][0],
        amount_delta=total(row.amount_delta or ZERO for row in rows) if summable else None,
        currency=first.currency if summable else None,
        source=source,
        target=target,
    )
