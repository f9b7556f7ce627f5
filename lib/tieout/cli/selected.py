"""The controls that a command line names: one in its own file, or those of a project that `--select` picks."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import typer

from tieout.cli import options as o
from tieout.cli.console import log, print_json, progress, say
from tieout.model.record import Record
from tieout.model.verdict import EngineName

if TYPE_CHECKING:
    from tieout.control.control import Control, Policy
    from tieout.evidence.writer import EvidenceWriter
    from tieout.project.members import Member
    from tieout.project.stopped import StoppedControl
    from tieout.runtime.spark import LazySpark
    from tieout.schedule.runner import Runner

_R = TypeVar("_R", bound=Record)


class SelectedControls:
    """The controls that a command works on. In a project, one control's error is logged, and the command goes on to the
    next."""

    def __init__(
        self,
        context: typer.Context,
        name: str,
        select: list[str] | None,
        by: str | None = None,
        sign_with: Path | None = None,
    ) -> None:
        from tieout.project.members import read_project

        self.project, self.environment, self._by = read_project(name, select or ()), o.environment(context), by
        self.members, self.is_project = self.project.selected, self.project.file is not None
        self._context, self._sign_with = context, sign_with
        self._exits: list[o.Exit] = []
        self._sealed = False

    def opened(self, member: "Member | None" = None, *, delivers: bool = False) -> "tuple[Policy, EvidenceWriter]":
        """A control without its sides, and its evidence. With no `member`, there must be just one."""
        from tieout.delivery.timestamps import stamp_if_possible
        from tieout.runtime.evidence import open_evidence

        policy = (member or self.project.only()).policy(delivers=delivers)
        evidence = open_evidence(policy, self._by, self.environment.clock, self._sign_with)
        if policy.signing.timestamp and not delivers:  # so that whatever the command signs is stamped
            self._context.call_on_close(lambda: stamp_if_possible(policy, evidence) if evidence.has_appended else None)
        return policy, evidence

    def stored_key(self, text: str, control_id: str) -> str:
        """Spell a key that was typed as that control's evidence has it."""
        members = (each for each in self.members if each.control_id == control_id or not self.is_project)
        mask = next((member.key_mask() for member in members), None)
        return mask.masked(text) if mask else text

    def control(self, member: "Member | None" = None) -> "Control":
        """One that is about to run. Its project's chain first takes note of what the file has changed."""
        from tieout.connectors.failure import cause_of
        from tieout.project.roster import RosterKeeper

        control = (member or self.project.only()).control()
        if self.is_project and not self._sealed:
            self._sealed = True
            try:
                RosterKeeper(self.project, clock=self.environment.clock).seal()
            except Exception as error:  # `tieout status` does not pass meanwhile
                log.warning("the project's own chain: %s", cause_of(error))
        return control

    def runner(self, engine: EngineName, member: "Member | None" = None, spark: "LazySpark | None" = None) -> "Runner":
        from tieout.run.loading import spark_for
        from tieout.schedule.runner import Runner

        control = self.control(member)
        return Runner(control, spark or spark_for(control), self.environment, progress(), engine=engine)

    def records(self, work: "Callable[[Policy, EvidenceWriter], Iterable[_R]]") -> Iterator[_R]:
        """Yield the records of each control in turn. In a project they name their control."""
        for member in self.members:
            try:
                for record in work(*self.opened(member)):
                    yield record.model_copy(update={"control_id": member.name}) if self.is_project else record
            except Exception as error:
                self._stopped_by(member, error)

    def each(self, work: "Callable[[Member], _R]", show: Callable[[_R], None], as_json: bool) -> list[_R]:
        """Prints one result for each control, and returns those that there are."""
        results, documents = [], []
        for member in self.members:
            try:
                results.append(result := work(member))
            except Exception as error:
                documents.append(self._stopped_by(member, error).document())
                continue
            documents.append({"control_id": member.name} | result.document())
            if not as_json:
                say(f"\n== {member.name}") if self.is_project else None
                show(result)
        if as_json:
            print_json(documents if self.is_project else results[0])
        return results

    def note(self, stopped: "StoppedControl") -> None:
        log.debug("it failed", exc_info=stopped.error)
        log.error("%s: %s", stopped.control_id, stopped.cause)
        self._exits.append(o.exit_for_error(stopped.error))

    def exit(self, *own: o.Exit) -> o.Exit:
        """Could not finish, or else wrong, or else failed: so a scheduler comes back for what has no verdict."""
        return min(filter(None, [*own, *self._exits]), default=o.Exit.PASSED)

    def columns(self, names: str) -> str:
        return f"control_id {names}" if self.is_project else names

    def _stopped_by(self, member: "Member", error: Exception) -> "StoppedControl":
        from tieout.project.stopped import StoppedControl

        if not self.is_project:
            raise error
        self.note(stopped := StoppedControl(member.name, error))
        return stopped
