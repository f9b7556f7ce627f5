"""Makes the pages of a control's runs, with links between those that are written side by side."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property, partial

from tieout.control.control import Policy
from tieout.delivery.history import history_of
from tieout.evidence.reader import EvidenceReader
from tieout.evidence.records.run import Run
from tieout.history.history import History
from tieout.history.incidents import IncidentStatus, incidents, references, with_repairs
from tieout.model.verdict import RunKind
from tieout.report import wording
from tieout.report.result import RunResult
from tieout.report.run_page import Link, PageContext, RelatedRun, run_page
from tieout.runtime.location import Location
from tieout.tables.sealed import SealedContents
from tieout.tables.values import Values

_NEIGHBOURS = 3  # runs of the same period, before and after


def values_of(policy: Policy, evidence: EvidenceReader) -> Values:
    return Values.in_the_table(Location(policy.output.delta), evidence)


class RunPages:
    def __init__(
        self,
        policy: Policy,
        evidence: EvidenceReader,
        history: History | None = None,
        values: Values | None = None,
        *,
        commands: bool = True,
    ) -> None:
        """Without `commands`, the pages are for a reader who does not have the control's file."""
        self._policy, self._evidence, self._commands = policy, evidence, commands
        self._history = history or history_of(policy, evidence)
        self._values = values or values_of(policy, evidence)

    def page(self, run_id: str, context: PageContext | None = None) -> str:
        run = self._evidence.run(run_id)
        result = RunResult.of_run(run, self._evidence.store.location, references(self._evidence.entries))
        result = result.model_copy(update={"unapproved_change": self.awaited_change(run_id)})
        rows = SealedContents(self._evidence).discrepancies(run_id)
        with_cells = partial(self._values.filled, run_of=lambda _: run_id)
        return run_page(result, run.manifest, rows, with_cells, context or self.context(run_id, {}))

    def context(self, run_id: str, addresses: Mapping[str, str], back: Link | None = None) -> PageContext:
        """`addresses` says where the other runs' pages lie, seen from this one."""
        related = (
            RelatedRun(run.run_id, relation, self._verdict(run), run.timestamp, addresses.get(run.run_id))
            for run, relation in self.related(run_id)
        )
        origin = self._policy.origin if self._commands else None
        return PageContext(origin, self._policy.owner, back, self._incident(run_id), tuple(related))

    def awaited_change(self, run_id: str) -> str | None:
        return self._history.versions.awaited_by(self._history.by_id[run_id].run.sequence)

    def related(self, run_id: str) -> Iterator[tuple[Run, str]]:
        """Yield the runs that a reader of this one will want next, the oldest first, each with how it relates."""
        run, incident = self._history.by_id[run_id].run, self._incident(run_id)
        same_period = self._by_period.get(run.period, [])
        earlier = [each for each in same_period if each.sequence < run.sequence][-_NEIGHBOURS:]
        later = [each for each in same_period if each.sequence > run.sequence][:_NEIGHBOURS]
        found = {each.run_id: "An earlier run of the same period" for each in earlier}
        found |= {each.run_id: "A later run of the same period" for each in later}
        found |= {each.run_id: "A re-run of this run" for each in self._history.entries.runs if each.rerun_of == run_id}
        found |= {run.rerun_of: "The run that this one checks again"} if run.rerun_of else {}
        found |= {incident.repaired_by: "The run that showed the fix"} if incident and incident.repaired_by else {}
        runs = (self._history.by_id[name].run for name in found if name != run_id)
        return ((each, found[each.run_id]) for each in sorted(runs, key=lambda each: each.sequence))

    def _verdict(self, run: Run) -> str:
        return wording.verdict(run.status, self.awaited_change(run.run_id))

    def _incident(self, run_id: str) -> IncidentStatus | None:
        found = self._incidents.get(self._history.by_id[run_id].run.incident_id or "")
        return with_repairs(self._history, [found])[0] if found else None

    @cached_property
    def _incidents(self) -> dict[str, IncidentStatus]:
        return {each.incident_id: each for each in incidents(self._history)}

    @cached_property
    def _by_period(self) -> Mapping[str, list[Run]]:
        found = defaultdict(list)
        for run in (run for run in self._history.entries.runs if run.kind is not RunKind.STREAM):
            found[run.period].append(run)
        return found
