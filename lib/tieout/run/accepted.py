"""Finds the rows of a run that someone has accepted."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from tieout.evidence.records.changing import WaiverState, WaiverUse
from tieout.evidence.records.entry import Entry
from tieout.evidence.records.follow_up import Acceptance, Erasure
from tieout.evidence.records.matching import Remainder
from tieout.evidence.records.run import Manifest, VerdictManifest
from tieout.matching.remainders import MOST_REMAINDERS
from tieout.model.discrepancy import NO_FAILURES, Discrepancy
from tieout.model.plan import Role
from tieout.run.outputs import Outputs
from tieout.runtime.location import Location
from tieout.tables.acceptances import difference_digest, is_same_difference
from tieout.tables.reading import discrepancies_in, working_rows
from tieout.tables.sealed import SealedContents
from tieout.tables.values import Values
from tieout.tables.waivers import among

Accepted = Mapping[str, Sequence[tuple[str, Discrepancy]]]  # by key: each difference's name, and its row


def reconciling_items(
    outputs: Outputs, files: Sequence[Location], approved: Sequence[Entry[Acceptance]], remainders: Sequence[Remainder]
) -> Iterator[WaiverUse]:
    """Under `matching`, an approved acceptance sets its rows aside as a waiver would, while they are as it saw them."""
    accepted = accepted_rows(outputs, files, remainders) if approved else {}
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


def accepted_rows(outputs: Outputs, files: Sequence[Location], remainders: Sequence[Remainder]) -> Accepted:
    """Find the rows that someone has accepted of this run's keys. History decides whether that still holds.

    Once a key is erased, nothing can show that its row is the same. Only a later acceptance covers it then.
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
    for run in reversed(evidence.entries.runs):
        if not names or not run.discrepancies or run.sequence > entries[-1].sequence:
            continue
        tables = (each.filter(among(each["key"], keys)) for each in SealedContents(evidence).discrepancies(run.run_id))
        rows = [row for row in discrepancies_in(tables) if difference_digest(row) in names]
        grown = _grown(evidence.manifest(run.run_id), remainders) if rows and remainders else set()
        for sealed, whole in zip(rows, values.of_run(run.run_id, rows), strict=True):
            if ("source" if sealed.source_count else "target", sealed.key) not in grown:
                found[str(sealed.key)].append((difference_digest(sealed), whole))
        names -= set(map(difference_digest, rows))
    return found


def _grown(then: Manifest, now: Sequence[Remainder]) -> set[tuple[Role, str]]:
    """Return the rows whose group has lost a member since that run, so that more of its money is open.

    Whoever accepted a line of 10,000 against payouts of 1,001 and 9,000 accepted 1.00, and not 8,999.00.
    """
    earlier = then.matching.remainders if isinstance(then, VerdictManifest) and then.matching else ()
    grown = {
        name
        for old, new in product(earlier, now)
        if abs(new.remainder) > abs(old.remainder) and (new.rows < old.rows or old.names - new.names)
        for name in old.names & new.names
    }
    if len(earlier) == MOST_REMAINDERS:  # a group that the run left out was no larger than the smallest that it kept
        smallest, kept = min(abs(old.remainder) for old in earlier), {name for old in earlier for name in old.names}
        grown.update(*(new.names for new in now if abs(new.remainder) > smallest and kept.isdisjoint(new.names)))
    return grown
