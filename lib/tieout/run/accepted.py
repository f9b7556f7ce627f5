"""Finds the rows of a run that someone has accepted."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from tieout.evidence.records.changing import WaiverState, WaiverUse
from tieout.evidence.records.entry import Entry
from tieout.evidence.records.follow_up import Acceptance, Erasure
from tieout.model.discrepancy import NO_FAILURES, Discrepancy
from tieout.run.outputs import Outputs
from tieout.runtime.location import Location
from tieout.tables.acceptances import difference_digest, is_same_difference
from tieout.tables.groups import GROUPS, groups_of, has_grown
from tieout.tables.reading import discrepancies_in, working_rows
from tieout.tables.sealed import SealedContents
from tieout.tables.values import Values
from tieout.tables.waivers import among

Accepted = Mapping[str, Sequence[tuple[str, Discrepancy]]]  # by key: each difference's name, and its row


def reconciling_items(
    outputs: Outputs, files: Sequence[Location], approved: Sequence[Entry[Acceptance]], groups: Sequence[Location]
) -> Iterator[WaiverUse]:
    """Under `matching`, an approved acceptance sets its rows aside as a waiver would, while they are as it saw them."""
    accepted = accepted_rows(outputs, files, groups) if approved else {}
    tables = working_rows(file.open() for file in files) if accepted else ()
    rows = discrepancies_in(table.filter(among(table["key"], accepted)) for table in tables)
    for key, entry in {entry.body.key: entry for entry in approved}.items():
        body, own = entry.body, [row for row in rows if row.key == key and row.class_ not in NO_FAILURES]
        signed = [old for name, old in accepted.get(key, ()) if name in body.differences]
        if own and all(any(is_same_difference(row, old) for old in signed) for row in own):
            yield WaiverUse(
                name=f"ACCEPTED-{entry.sequence}",
                reason=body.reason,
                until=body.until,
                keys=(key,),
                state=WaiverState.APPLIED,
                rows=len(own),
                accepted_by=entry.signed_by,
            )


def accepted_rows(outputs: Outputs, files: Sequence[Location], groups: Sequence[Location]) -> Accepted:
    """Find the rows that someone has accepted of this run's keys. History decides whether that still holds.

    Once a key is erased, nothing can show that its row is the same. Only a later acceptance covers it then.
    `groups` are the run's files of rows that share a reference.
    """
    evidence, found = outputs.evidence, defaultdict(list)
    erased_at = {key: entry.sequence for entry in evidence.entries.of(Erasure) for key in entry.body.keys}
    entries = [
        entry
        for entry in evidence.entries.of(Acceptance)
        if entry.body.until >= evidence.clock().date() and entry.sequence > erased_at.get(entry.body.key, 0)
    ]
    keys = {entry.body.key for entry in entries}
    tables = working_rows((file.open() for file in files), ["key"]) if keys else ()
    keys = {key for table in tables for key in table["key"].filter(among(table["key"], keys)).to_pylist()}
    entries = [entry for entry in entries if entry.body.key in keys]
    names = {name for entry in entries for name in entry.body.differences}
    values = Values.in_the_table(Location(outputs.control.output.delta), evidence)
    now = groups_of(keys, lambda: (file.open() for file in groups)) if keys else {}
    for run in reversed(evidence.entries.runs):
        if not names or not run.discrepancies or run.sequence > entries[-1].sequence:
            continue
        tables = (each.filter(among(each["key"], keys)) for each in SealedContents(evidence).discrepancies(run.run_id))
        rows = [row for row in discrepancies_in(tables) if difference_digest(row) in names]
        then = groups_of(keys, partial(SealedContents(evidence).files, run.run_id, GROUPS)) if rows and now else {}
        for sealed, whole in zip(rows, values.of_run(run.run_id, rows), strict=True):
            if not has_grown(("source" if sealed.source_count else "target", str(sealed.key)), then, now):
                found[str(sealed.key)].append((difference_digest(sealed), whole))
        names -= set(map(difference_digest, rows))
    return found
