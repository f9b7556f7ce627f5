"""What a run with `matching` takes from earlier runs: the days to carry, the failures that are known, and the matches
that it may have to withdraw. None of that decides a match."""

from collections.abc import Iterator, Mapping
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc

from tieout.diff.workbench import Workbench
from tieout.evidence.records.matching import Ends, SideDay
from tieout.history import transit
from tieout.history.outdated import LastWords, by_judge
from tieout.matching.terms import Terms, equal
from tieout.model.verdict import RunKind
from tieout.run.attempt import Attempt
from tieout.tables.discrepancies import STORED_SCHEMA
from tieout.tables.matches import MATCH_SCHEMA
from tieout.tables.sealed import SealedContents

_KNOWN = ["key", "class", "day", "currency", "amount_delta", "source_count"]


class Carrying:
    def __init__(self, attempt: Attempt) -> None:
        self._history, self._contents = attempt.outputs.history, SealedContents(attempt.evidence)
        self._period = period = attempt.request.period
        # A day that is run again from within another run leaves the days before it to that run.
        carries = attempt.request.kind is not RunKind.RECHECK
        still_open = transit.open_days(self._history, period)
        self.days = sorted(each for each in still_open if carries and period and each[1] < period.first)

    def is_own(self, day: date) -> bool:
        return self._period is None or self._period.first <= day <= self._period.last

    def judges(self, end: SideDay) -> bool:
        return self.is_own(end[1]) or end in self.days

    def listed(self, bench: Workbench, terms: Terms, left: str) -> tuple[str, set[date]]:
        """The unmatched rows that are this run's discrepancies; and the carried days with a known failure that it no
        longer finds, whose item only a run of that day can close."""
        if not (self._period and (known := [table for table in self._known() if table.num_rows])):
            return f"(SELECT * FROM {left} WHERE reported)", set()
        same = [
            equal(["key", "class"], "p", "k"),
            f"CAST(p.day AS STRING) = k.day AND p.day < DATE '{self._period.first}'",
            "p.currency IS NOT DISTINCT FROM k.currency AND (p.side = 'source') = (k.source_count > 0)",
            f"COALESCE(IF(p.side = 'source', -p.amount, p.amount), 0) = {terms.money('k.amount_delta')}",
        ]
        table, on = bench.put(pa.concat_tables(known)), " AND ".join(same)
        side = "IF(k.source_count > 0, 'source', 'target') AS side"
        gone = bench.fetch(f"SELECT DISTINCT {side}, k.day FROM {table} k ANTI JOIN {left} p ON {on}").to_pylist()
        days = {day for role, day in self.days if {"side": role, "day": str(day)} in gone}
        return f"(SELECT p.* FROM {left} p ANTI JOIN {table} k ON {on} WHERE p.reported)", days

    def matches_at_stake(self, words: LastWords, links: Mapping[Ends, str]) -> pa.Table:
        """Whole, and as last sealed: the matches with a row on a day whose links this run has not found again."""
        found = MATCH_SCHEMA.empty_table()
        for run_id, own in by_judge(words, words.broken(links, self.judges)).items():
            names = self._matches_on(run_id, own)
            names = names.filter(pc.invert(pc.is_in(names, pc.unique(found["match_id"]))))
            rows = (table.filter(pc.is_in(table["match_id"], names)) for table in self._contents.matches(run_id))
            found = pa.concat_tables([found, *(table.cast(MATCH_SCHEMA) for table in rows)])
        return found

    def _matches_on(self, run_id: str, days: set[SideDay]) -> pa.Array:
        wanted, names = pa.array([f"{role}{day}" for role, day in days]), []
        for table in self._contents.matches(run_id):
            on_those = pc.is_in(pc.binary_join_element_wise(table["side"], table["day"], ""), wanted)
            names.append(pc.unique(table["match_id"].filter(on_those)))
        return pc.unique(pa.chunked_array(names, pa.string()))

    def _known(self) -> Iterator[pa.Table]:
        assert self._period
        since = min((day for _, day in self.days), default=None)
        for fates in transit.raised_already(self._history, self._period, since) if since else ():
            rows = pa.concat_tables(self._contents.discrepancies(fates.seen.run.run_id, _KNOWN))
            yield rows.filter(fates.live).cast(pa.schema(map(STORED_SCHEMA.field, _KNOWN)))
