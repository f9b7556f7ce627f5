"""How each control of a project stands. The status, the overview's page and the metrics all show this."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal

from tieout.control.control import Policy
from tieout.delivery.history import history_of
from tieout.errors import EvidenceError
from tieout.evidence.reader import EvidenceReader
from tieout.evidence.tail import require_whole_tail
from tieout.history.history import History
from tieout.history.period_status import State
from tieout.history.roster import ListedControl, weakened_by
from tieout.history.summary import Condition, ControlSummary, summary_of
from tieout.model.calendar import Calendar
from tieout.model.environment import Clock
from tieout.model.numbers import ZERO, grouped, in_words, total
from tieout.model.period import ONE_DAY, day_of
from tieout.model.words import counted
from tieout.project.coverage import last_compared
from tieout.project.members import PROJECT, Member, Project
from tieout.project.roster import RosterKeeper
from tieout.project.stopped import StoppedControl, for_each
from tieout.runtime.evidence import open_evidence

SHOWN_DAYS = 14
LINKED_INCIDENTS = 5  # the newest of each control's open ones
# From run ids to the addresses of their pages.
Pages = Callable[[Policy, EvidenceReader, History, Collection[str]], Mapping[str, str]]


@dataclass(frozen=True)
class Overview:
    name: str
    made_at: datetime
    days: Sequence[date]
    controls: Sequence[ControlSummary]  # in the file's order
    stopped: Sequence[StoppedControl]
    links: Mapping[str, Mapping[str, str]]  # by control, then by run
    select: Sequence[str]
    ranged: bool  # it speaks only of its `days`
    left_out: int = 0  # how many tables of the source have no control

    @property
    def passed(self) -> bool:
        return not self.attention and any(each.status is Condition.PASSED for each in self.controls)

    @property
    def attention(self) -> list[ControlSummary]:
        """The gravest first, and then the oldest. Money in different currencies cannot be ranked."""
        waiting = (each for each in self.controls if each.status.needs_attention)
        return sorted(waiting, key=lambda each: (list(Condition).index(each.status), each.since or self.made_at))

    @property
    def in_order(self) -> list[ControlSummary]:
        return [*self.attention, *(each for each in self.controls if not each.status.needs_attention)]

    @property
    def headline(self) -> str:
        due = sum(each.status not in (Condition.RETIRED, Condition.NOT_DUE) for each in self.controls)
        if waiting := len(self.attention):
            return f"{waiting:,} of {counted(due, 'control')} {'needs' if waiting == 1 else 'need'} attention."
        if not due:
            return "No control is due, so nothing has passed."
        days = f" from {self.days[0]} to {self.days[-1]}" if self.ranged and self.days else ""
        return f"{f'All {due:,} controls have' if due > 1 else 'Its one control has'} passed all that is due{days}."

    @property
    def left_out_in_words(self) -> str | None:
        tables = counted(self.left_out, "table of the source has", "tables of the source have")
        return f"{tables} no control: see `left_out` in the project's file." if self.left_out else None

    @property
    def open_incidents(self) -> int:
        return sum(len(each.open_incidents) for each in self.controls)

    @property
    def open_money(self) -> str:
        """Describe the open money of all the controls. An amount with no currency may be in any, so it is added to no
        other control's."""
        names = {name for each in self.controls for name in each.money if name}
        sums: dict[str | None, Decimal] = {n: total(each.money.get(n, ZERO) for each in self.controls) for n in names}
        unnamed = (f"{grouped(own)} in {each.control_id}" for each in self.controls if (own := each.money.get(None)))
        return "; ".join(filter(None, [in_words(sums, most=None), *unnamed]))


def overview_of(
    project: Project,
    clock: Clock,
    span: tuple[date | None, date | None] = (None, None),
    shown_days: int = SHOWN_DAYS,
    pages: Pages = lambda policy, evidence, history, run_ids: {},
) -> Overview:
    """Make the overview of the days in `span`; or else of all days that are due, showing only the last few."""
    members, moment = project.selected, clock()
    days, keeper, own = _days(members, moment, span, shown_days), None, []
    try:
        keeper = RosterKeeper(project, clock=clock) if project.file else None
    except Exception as error:
        own.append(StoppedControl(PROJECT, error))
    present: list[ListedControl] = []
    links: dict[str, Mapping[str, str]] = {}

    def summarised(member: Member) -> ControlSummary:
        policy = member.policy()
        evidence = open_evidence(policy, clock=clock)
        require_whole_tail(evidence, moment)
        history = history_of(policy, evidence)
        summary = summarised_control(policy, evidence, history, moment, span, days)
        present.extend([keeper.present(policy, evidence)] if keeper else [])
        links[policy.control_id] = pages(policy, evidence, history, _linked_runs(summary))
        return summary

    found = [*own, *for_each(members, summarised)]
    owners = {member.name: member.settings.get("owner") for member in members}
    controls = [
        ControlSummary(
            control_id=each.control_id,
            status=Condition.ERROR,
            note=each.cause,
            owner=str(owners.get(each.control_id) or "") or None,
            next=_after_an_error(project, each),
        )
        if isinstance(each, StoppedControl)
        else each
        for each in found
    ]
    controls = _with_the_roster(controls, keeper, present, project) if keeper else controls
    stopped = [each for each in found if isinstance(each, StoppedControl)]
    sources = {member.connections.get("source") for member in project.members}
    left_out = (
        sum(len(tables) for name, tables in project.file.left_out.items() if name in sources) if project.file else 0
    )
    return Overview(project.name, moment, days, controls, stopped, links, project.select, any(span), left_out)


def summarised_control(
    policy: Policy,
    evidence: EvidenceReader,
    history: History,
    moment: datetime,
    span: tuple[date | None, date | None],
    days: Sequence[date] = (),
) -> ControlSummary:
    summary = summary_of(history, policy.control_id, moment, span, days)
    coverage, warnings = last_compared(history, evidence)
    about = {"owner": policy.owner, "description": policy.description, "tags": policy.tags or ()}
    return summary.model_copy(
        update=about | {"coverage": coverage, "warnings": warnings, "next": _next(summary, policy.origin)}
    )


def _next(summary: ControlSummary, origin: str) -> str | None:
    if summary.status is Condition.FAILED and summary.open_items:
        return f"tieout discrepancies {origin}"
    if summary.status is Condition.FAILED:
        return f"tieout rerun {origin} {summary.run_id} --all --reason fixed"
    if summary.status is Condition.UNAPPROVED:
        return f"tieout changes {origin}"
    if summary.status is not Condition.MISSING:
        return None
    if summary.errors:
        return f"tieout check {origin}"
    days = [line.period for line in summary.periods if line.status is State.MISSING and day_of(line.period)]
    return f"tieout daily {origin}" + (f" --from {min(days)} --to {max(days)}" if days and summary.dated else "")


def _after_an_error(project: Project, stopped: StoppedControl) -> str:
    named = (each.origin for each in project.members if each.control_id == stopped.control_id)
    return (
        f"tieout {'verify' if isinstance(stopped.error, EvidenceError) else 'check'} {next(named, project.in_commands)}"
    )


def _linked_runs(summary: ControlSummary) -> set[str]:
    days = summary.days.items()
    runs = [summary.run_id, summary.coverage.run_id if summary.coverage else None]
    runs += [summary.errors.get(label) or line.run_to_show for label, line in days]
    runs += [line.failed_run for _, line in days if summary.dated]
    runs += [summary.incident_runs[name] for name in summary.open_incidents[-LINKED_INCIDENTS:]]
    return set(filter(None, runs))


def _days(members: Sequence[Member], moment: datetime, span: tuple[date | None, date | None], count: int) -> list[date]:
    """Up to the latest day that has closed for any of the controls."""
    calendars = [
        each for each in for_each(members, lambda member: member.policy().calendar) if isinstance(each, Calendar)
    ]
    closed = max(each.last_closed_day(moment).first for each in calendars or [Calendar()])
    last = min(span[1] or closed, closed)
    first = span[0] or last - (count - 1) * ONE_DAY
    return [first + n * ONE_DAY for n in range((last - first).days + 1)]


def _with_the_roster(
    controls: Sequence[ControlSummary], keeper: RosterKeeper, present: Sequence[ListedControl], project: Project
) -> list[ControlSummary]:
    """An unapproved change of the project shows whatever is selected, since a dropped control has no tags left."""
    open_changes: list[tuple[str, str, datetime | None]] = [
        (name, f"it {what}, and {change.change_id} is unapproved", change.entry.timestamp)
        for change in keeper.roster.unapproved
        for name, what in change.in_force.items()
    ]
    open_changes += [
        (name, f"it {what}: the next run seals that change, for a second person to approve", None)
        for change in keeper.unsealed(present)
        for name, what in weakened_by(change).items()
    ]
    shown, review = list(controls), f"tieout changes {project.in_commands}"
    for name, note, since in open_changes:
        at = next((at for at, each in enumerate(shown) if each.control_id == name), None)
        if at is None:
            shown.append(
                ControlSummary(control_id=name, status=Condition.UNAPPROVED, note=note, since=since, next=review)
            )
        else:
            own = shown[at]
            status = min(own.status, Condition.UNAPPROVED, key=list(Condition).index)
            notes = "; ".join(filter(None, [own.note, note]))
            shown[at] = own.model_copy(
                update={
                    "status": status,
                    "note": notes,
                    "since": own.since or since,
                    "next": review if status is Condition.UNAPPROVED else own.next,
                }
            )
    named = {each.control_id for each in shown}
    for name in (name for name in keeper.former() if name not in named):
        change = keeper.roster.dropped.get(name)
        if change is None:
            note = "the project had it, and no file that can be read has it now"
            shown.append(
                ControlSummary(
                    control_id=name, status=Condition.ERROR, note=note, next=f"tieout check {project.in_commands}"
                )
            )
        elif change.approval and not project.select:
            note = f"{change.approval.signed_by} approved {change.change_id} on {change.approval.timestamp:%Y-%m-%d}"
            shown.append(ControlSummary(control_id=name, status=Condition.RETIRED, note=note))
    return shown
