"""Draws a sample of a period's matches, each with the terms on which it was made, for an auditor to do again."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from tieout.control.matching import BY_HAND, Rule
from tieout.evidence.reader import EvidenceReader
from tieout.evidence.records.matching import MatchedRow
from tieout.history.history import History
from tieout.history.sampling import drawn
from tieout.history.standing import standing
from tieout.model.numbers import minus, total
from tieout.model.period import Period
from tieout.model.plan import ROLES
from tieout.model.record import Money, Record
from tieout.tables.sealed import SealedContents


class SampledMatch(Record):
    match_id: str
    run_id: str
    rule: str
    matched_on: str  # the rule's terms, in words
    source: Money  # the sum of that side's rows
    target: Money
    fee: Money
    difference: Money  # the source, less the target, plus the fee
    rows: tuple[MatchedRow, ...]


def sampled_matches(
    history: History, evidence: EvidenceReader, period: Period, size: int, seed: str
) -> tuple[int, tuple[SampledMatch, ...]]:
    """Return how many matches were settled in the period, by the verdicts that stand, and those that are drawn."""
    contents, days_by_run, population = SealedContents(evidence), defaultdict(list), 0
    for day in map(str, period.days()):
        if (verdict := standing(day, history.verdicts.get(day, ())).verdict) and verdict.by.run.windows:
            days_by_run[verdict.by.run.run_id].append(day)

    def every_match() -> Iterator[tuple[str, str]]:
        nonlocal population
        for run_id, days in days_by_run.items():
            own = (t["match_id"].filter(pc.is_in(t["settled_on"], pa.array(days))) for t in contents.matches(run_id))
            names = pc.unique(pa.chunked_array([chunk for each in own for chunk in each.chunks], pa.string()))
            population += len(names)
            yield from ((run_id, name) for name in names.to_pylist())

    chosen, rows = drawn(every_match(), lambda match: match[1], size, seed), defaultdict(list)
    for run_id in dict(chosen):
        wanted = pa.array([name for run, name in chosen if run == run_id])
        for table in contents.matches(run_id):
            for row in table.filter(pc.is_in(table["match_id"], wanted)).to_pylist():
                rows[run_id, row["match_id"]].append(MatchedRow.model_validate(row))
    return population, tuple(_sampled(history, run_id, rows[run_id, name]) for run_id, name in chosen)


def _sampled(history: History, run_id: str, rows: Sequence[MatchedRow]) -> SampledMatch:
    source, target = (total(row.amount for row in rows if row.side == role and row.amount) for role in ROLES)
    fee = total(row.fee for row in rows)
    return SampledMatch(
        match_id=rows[0].match_id,
        run_id=run_id,
        rule=rows[0].rule,
        matched_on=_terms(history, run_id, rows[0]),
        source=source,
        target=target,
        fee=fee,
        difference=minus(total([source, fee]), target),
        rows=tuple(sorted(rows, key=lambda row: (row.side, str(row.day), str(row.key)))),
    )


def _terms(history: History, run_id: str, row: MatchedRow) -> str:
    if row.rule == BY_HAND:
        made = history.hand_matches[row.match_id]
        return f"made by {made.made_by} and approved by {made.approved_by}: {made.reason}"
    manifest = history.contents.manifest(run_id)
    rules = manifest.control["matching"]
    assert isinstance(rules, list)
    rule = next(rule for rule in map(Rule.model_validate, rules) if rule.name == row.rule)
    uses = manifest.version.uses if manifest.version else {}
    return rule.in_words([*uses.get("account", ()), *uses.get("currency", ())])
