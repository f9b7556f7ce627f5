"""A project's quarter as the auditor sees it. All of it follows from the roster and the controls' own summaries."""

from collections.abc import Iterator, Mapping, Sequence

from tieout.history.changes import Change
from tieout.history.quarter_summary import QuarterSummary
from tieout.history.roster import Roster
from tieout.model.period import Period
from tieout.model.record import Record


class PackedControl(Record):
    control_id: str
    badge: str
    retired: bool
    has_failures: bool
    had_due_days: bool
    to_do: tuple[str, ...]


class ProjectSummary(Record):
    """The content of the summary.json of a project's pack."""

    quarter: str
    controls: tuple[PackedControl, ...]
    changes: tuple[Change, ...]
    left_out: tuple[str, ...]  # what only the project's file could tell. It can add to `to_do`, and never take from it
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
        had_due_days=bool(summary.days),
        to_do=summary.to_do,
    )


def belongs_to(roster: Roster, control_id: str, quarter: Period) -> bool:
    """Whether the quarter's pack must hold that control: any but one that was retired before it began."""
    return not _is_retired(roster, control_id) or roster.dropped[control_id].entry.timestamp >= quarter.start


def project_summary(
    roster: Roster, quarter: Period, controls: Mapping[str, PackedControl], left_out: Sequence[str]
) -> ProjectSummary:
    return ProjectSummary(
        quarter=quarter.label,
        controls=tuple(controls[name] for name in sorted(controls)),
        changes=tuple(change.as_change() for change in roster.changes.values()),
        left_out=tuple(left_out),
        to_do=(*_to_do(roster, quarter, controls), *left_out),
    )


def _is_retired(roster: Roster, control_id: str) -> bool:
    return control_id in roster.dropped and roster.dropped[control_id].approval is not None


def _to_do(roster: Roster, quarter: Period, controls: Mapping[str, PackedControl]) -> Iterator[str]:
    for name in sorted(roster.listings.keys() - controls.keys()):
        if belongs_to(roster, name, quarter):
            yield f"{name} is not in this pack."
    for name, control in sorted(controls.items()):
        began_later = name in roster.since and roster.since[name] >= quarter.end and not control.had_due_days
        if control.has_failures if control.retired or began_later else control.to_do:
            yield f"{name} needs attention."
    for change in roster.unapproved:
        yield f"{change.change_id} weakens the project, and nobody has approved it."
    if all(control.to_do for control in controls.values()):
        yield "No control has a complete quarter."
