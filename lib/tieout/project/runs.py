"""Runs a project's controls side by side, on one engine and within each connection's cap."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from tieout.control.control import Control
from tieout.delivery import notices
from tieout.delivery.notices import PendingMessages
from tieout.errors import ControlError
from tieout.model.environment import Environment
from tieout.model.plan import ROLES, Role
from tieout.model.progress import WORKING_ON
from tieout.model.verdict import EngineName, RunKind
from tieout.project.members import PROJECT, Member, Project
from tieout.project.roster import RosterKeeper
from tieout.project.sharing import Job, side_by_side
from tieout.project.stopped import StoppedControl, for_each
from tieout.report.result import RunResult
from tieout.runtime.duck import LazyDuck
from tieout.runtime.evidence import open_evidence
from tieout.runtime.spark import LazySpark
from tieout.schedule.runner import Runner

log = logging.getLogger(__name__)
Outcome = RunResult | StoppedControl
Work = Callable[[Runner], Iterable[RunResult]]
_ENGINE = "the engine"
_LEAST_SESSIONS = 2  # one holds the snapshot, and one reads
_MOST_JOBS = 8
_DAYS_IN_A_LONG_RUN = 30


@dataclass(eq=False)
class _Task:
    """One control's turn."""

    control: Control
    pools: Mapping[Role, tuple[Hashable, int]]  # for each side with a cap on sessions: who shares that, and the cap
    large: bool
    outcomes: list[Outcome] = field(default_factory=list)
    mail: PendingMessages | None = None
    runner: Runner | None = None

    def stop(self) -> None:
        if runner := self.runner:
            runner.stop()


@dataclass
class ProjectRun:
    """A control that was large at its last run has the engine and its connections to itself. The others share."""

    project: Project
    spark: LazySpark
    kind: RunKind
    environment: Environment = field(default_factory=Environment)
    engine: EngineName = EngineName.AUTO
    jobs: int | None = None
    ended: Callable[[Outcome], None] = lambda outcome: None
    _own_mail: list[PendingMessages] = field(default_factory=list, init=False)
    _unapproved: str | None = field(default=None, init=False)

    def run(self, work: Work) -> list[Outcome]:
        """Run the selected controls. Return at least one outcome for each, in the file's order."""
        members, own = self.project.selected, self._seal_roster()
        tasks = for_each(members, self._task)
        broken = [*own, *(each for each in tasks if isinstance(each, StoppedControl))]
        for stopped in broken:
            self.ended(stopped)
        ready = [task for task in tasks if isinstance(task, _Task)]
        self._run_all(ready, work)
        mails = [*self._own_mail, *self._mails_about(broken), *(task.mail for task in ready if task.mail)]
        owed = notices.send(
            self.project.name, mails, lambda policy: open_evidence(policy, None, self.environment.clock)
        )
        for problem in dict.fromkeys(problem for problems in owed.values() for problem in problems):
            log.warning("%s; the next run or `tieout sync` tries again", problem)
        outcomes = (each for task in tasks for each in (task.outcomes if isinstance(task, _Task) else [task]))
        return [*(_with_notes(each, owed.get(each.control_id, []), self._unapproved) for each in outcomes), *own]

    def _seal_roster(self) -> list[StoppedControl]:
        try:
            keeper = RosterKeeper(self.project, clock=self.environment.clock)
            keeper.seal()
            self._own_mail = [keeper.mail()]
            self._unapproved = next((change.change_id for change in keeper.roster.unapproved), None)
        except Exception as error:
            return [StoppedControl(PROJECT, error)]
        return []

    def _task(self, member: Member) -> _Task:
        control, pools = member.control(), {}
        for role in ROLES:
            if limit := control.side(role).session_limit:
                pools[role] = (member.connections.get(role) or (role, limit[0]), limit[1])
        for (name, cap), sides in Counter(pools.values()).items():
            if cap < sides * _LEAST_SESSIONS:
                raise ControlError(f"connections.{name}.max_connections: both sides use it, so give at least 4")
        return _Task(control, pools, self._rows_last_time(control) >= self.environment.sizes.alone_from_rows)

    def _rows_last_time(self, control: Control) -> int:
        with suppress(Exception):  # its run will say what is wrong with its evidence
            runs = [run for run in open_evidence(control).entries.runs if run.is_final]
            last = [run for run in runs if run.kind is self.kind][-1:] or runs[-1:]
            for run in last:
                longer = control.period and run.kind is RunKind.DAILY and self.kind is not RunKind.DAILY
                return run.books.source_rows * (_DAYS_IN_A_LONG_RUN if longer else 1) if run.books else 0
        return 0

    def _run_all(self, tasks: Sequence[_Task], work: Work) -> None:
        workers = max(1, min(self.jobs or min(_MOST_JOBS, 2 * (os.cpu_count() or 1)), len(tasks)))
        capacity: dict[Hashable, int] = {_ENGINE: workers}
        for task in tasks:
            capacity[task.control.output.delta] = 1  # a Delta table takes one writer at a time
            for name, cap in task.pools.values():
                capacity[name] = min(cap, capacity.get(name, cap))
        users = Counter(name for task in tasks for name, _ in task.pools.values())
        duck = LazyDuck()

        def job(task: _Task) -> Job[_Task]:
            among = 1 if task.large else workers
            sides = Counter(name for name, _ in task.pools.values())
            sessions = {
                role: max(_LEAST_SESSIONS, capacity[name] // min(among * sides[name], users[name]))
                for role, (name, _) in task.pools.items()
            }
            needs: Counter[Hashable] = Counter({_ENGINE: workers // among, task.control.output.delta: 1})
            for role, (name, _) in task.pools.items():
                needs[name] += sessions[role]
            return Job(needs, lambda: self._run(task, work, sessions, duck.share(among)), task.stop)

        jobs = [job(task) for task in sorted(tasks, key=lambda task: not task.large)]
        try:
            with self.spark.borrowed():
                for task in side_by_side(jobs, capacity, workers):
                    for outcome in task.outcomes:
                        self.ended(outcome)
        except KeyboardInterrupt as signal:
            for task in (task for task in tasks if not task.outcomes):
                task.outcomes.append(StoppedControl(task.control.control_id, signal))
                task.mail = notices.mail_after_error(task.control, None)
                self.ended(task.outcomes[0])

    def _run(self, task: _Task, work: Work, sessions: dict[Role, int], duck: LazyDuck) -> _Task:
        control, own = (
            task.control,
            replace(self.environment, sizes=replace(self.environment.sizes, sessions=sessions)),
        )
        WORKING_ON.set(control.control_id)
        evidence = None
        try:
            task.runner = runner = Runner(control, self.spark, own, engine=self.engine, duck=duck, notifies=False)
            evidence = runner.evidence
            task.outcomes.extend(work(runner))
            task.mail = notices.mail_of(control, evidence)
        except (Exception, KeyboardInterrupt) as error:
            task.outcomes.append(StoppedControl(control.control_id, error))
            task.mail = notices.mail_after_error(control, evidence)
        finally:
            task.runner = None  # and with it the chain, of which hundreds would not fit in memory
        return task

    def _mails_about(self, broken: Sequence[StoppedControl]) -> list[PendingMessages]:
        """A control that cannot be read has no addresses of its own, so the project's hear of it."""
        members, mails = {member.name: member for member in self.project.members}, []
        for stopped in broken:
            member = members.get(stopped.control_id)
            for load in (*([member.policy] if member else ()), self.project.own_policy):
                with suppress(Exception):
                    named = load(delivers=True).model_copy(update={"control_id": stopped.control_id})
                    mails.append(notices.mail_after_error(named, None))
                    break
        return mails


def _with_notes(outcome: Outcome, undelivered: Sequence[str], unapproved: str | None) -> Outcome:
    if isinstance(outcome, StoppedControl):
        return outcome
    notes = {"undelivered": (*outcome.undelivered, *undelivered), "unapproved_project_change": unapproved}
    return outcome.model_copy(update=notes)
