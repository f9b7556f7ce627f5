"""A project's quarter as the auditor sees it. All of it follows from the roster and the controls' own summaries."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date

from tieout.evidence.records.assurance import Assurance
from tieout.history.assurance import project_has_trusted_time
from tieout.history.changes import Change
from tieout.history.period_status import State
from tieout.history.quarter_summary import QuarterSummary
from tieout.history.roster import Roster
from tieout.history.versions import ChangeState
from tieout.model.period import ONE_DAY, Period
from tieout.model.record import Record
from tieout.model.verdict import Status


class PackedControl(Record):
    control_id: str
    badge: str
    retired: bool
    has_failures: bool
    assurance: Assurance | None = None
    needs_attention: bool | None = None  # in this project's quarter. A pack under older rules does not say
    to_do: tuple[str, ...]


class ProjectSummary(Record):
    """The content of the summary.json of a project's pack."""

    quarter: str
    controls: tuple[PackedControl, ...]
    changes: tuple[Change, ...]
    left_out: tuple[str, ...]  # what only the project's file could tell. It can add to `to_do`, and never take from it
    assurance: Assurance = Assurance()  # what holds for every control
    to_do: tuple[str, ...]

    @property
    def badge(self) -> str:
        return "Needs attention" if self.to_do else "Complete"


def packed(summary: QuarterSummary, roster: Roster) -> PackedControl:
    return PackedControl(
        control_id=summary.control_id,
        badge=summary.badge,
        retired=_is_retired(roster, summary.control_id),
        has_failures=summary.has_failures,
        assurance=summary.assurance,
        needs_attention=_needs_attention(summary, roster),
        to_do=summary.to_do,
    )


def _needs_attention(summary: QuarterSummary, roster: Roster) -> bool:
    """A control that began after the quarter owes nothing. One that is retired owes the days up to its dropping."""
    name, quarter = summary.control_id, Period.audited(summary.quarter, "UTC")
    is_unrun = (summary.first_run_at or quarter.end) >= quarter.end
    unapproved = any(change.state is ChangeState.UNAPPROVED for change in summary.changes)
    if not summary.days and (summary.dated or (is_unrun and roster.since.get(name, quarter.end) >= quarter.end)):
        # Until a run has had a verdict, only the project's chain holds a control to its `starts_on`.
        was_due = roster.due_from.get(name, date.max) <= quarter.last and (is_unrun or Status.ERROR in summary.runs)
        return summary.has_failures or unapproved or (was_due and not _is_retired(roster, name))
    if not _is_retired(roster, name):
        return bool(summary.to_do)
    # The run of the day before may still have been to come.
    last_due = roster.dropped[name].entry.timestamp.date() - 2 * ONE_DAY
    owed = [day for day in summary.days if day.latest_run or day.period <= str(last_due)]
    others = summary.longer_runs if last_due >= quarter.first else ()
    unpassed = any(line.status is not State.PASSED for line in (*owed, *others))
    return summary.has_failures or unpassed or unapproved or any(band.open for band in summary.open_items.by_age)


def belongs_to(roster: Roster, control_id: str, quarter: Period) -> bool:
    """Whether the quarter's pack must hold that control: any but one that was retired before it began."""
    approval = roster.dropped[control_id].approval if control_id in roster.dropped else None
    return approval is None or approval.timestamp >= quarter.start


def project_summary(
    roster: Roster, quarter: Period, controls: Mapping[str, PackedControl], left_out: Sequence[str], *, has_root: bool
) -> ProjectSummary:
    """Sum up a project's quarter. With `has_root`, the time stamps of the project's own chain have been verified."""
    assured = Assurance.of_all(control.assurance for control in controls.values())
    is_dated = project_has_trusted_time(roster.entries, quarter.start, has_root=has_root)
    return ProjectSummary(
        quarter=quarter.label,
        controls=tuple(controls[name] for name in sorted(controls)),
        changes=tuple(change.as_change() for change in roster.changes.values()),
        left_out=tuple(left_out),
        assurance=Assurance.of(assured, trusted_time=assured.trusted_time and is_dated),
        to_do=(*_to_do(roster, quarter, controls), *left_out),
    )


def _is_retired(roster: Roster, control_id: str) -> bool:
    return control_id in roster.dropped and roster.dropped[control_id].approval is not None


def _to_do(roster: Roster, quarter: Period, controls: Mapping[str, PackedControl]) -> Iterator[str]:
    for name in sorted(roster.listings.keys() - controls.keys()):
        if belongs_to(roster, name, quarter):
            yield f"{name} is not in this pack."
    for name, control in sorted(controls.items()):
        if control.needs_attention:
            yield f"{name} needs attention."
    for change in roster.unapproved:
        yield f"{change.change_id} weakens the project, and nobody has approved it."
    if all(control.to_do for control in controls.values()):
        yield "No control has a complete quarter."
