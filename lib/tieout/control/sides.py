"""The settings that every side has. Each folder in `connectors/` adds those of its own kind."""

from dataclasses import dataclass
from typing import ClassVar, Literal, Self

from pydantic import model_validator

from tieout.control.values import Names, Section, Text, Zone


class EventLog(Section):
    """A table, beside the side's own, that logs when each key arrived."""

    table: Text
    key: Names
    """Its key columns, in the order of the control's key."""
    column: Text
    """Its arrival time. A key's earliest entry counts."""


@dataclass(frozen=True)
class Capabilities:
    """What the rest of tieout may know of a kind of side. It is all that history is told of its settings."""

    files: bool = False  # the next run may then read other files of the same series, with no approval
    address: tuple[str, ...] = ()  # the settings that say which system it is, where the system cannot say so itself
    neutral: tuple[str, ...] = ()  # the settings that change neither what is read nor what it means


class SideOptions(Section):
    capabilities: ClassVar[Capabilities] = Capabilities()
    added_columns: ClassVar[tuple[str, ...]] = ()  # tieout's own, which the other side need not have

    name: Text | None = None
    """What the evidence calls this system."""
    where: Text | None = None
    """A condition in the side's own SQL."""
    summarize: bool | None = None
    """Group its rows by the control's key, and compare each group's totals."""
    timezone: Zone = "UTC"
    """The zone of this side's zoneless timestamps."""
    arrived_at: Text | EventLog | None = None
    """When a row first reached this side: a column, or an event log."""
    updated_at: Text | None = None
    """The column that holds when a row last changed."""
    negative_marks: Names | None = None
    """Words that make an amount negative, such as DR: in a sheet's cell, or in the column that `source_sign` names."""
    positive_marks: Names | None = None
    debits: Literal["negative", "positive"] | None = None
    """The sign with which a `source_debit` column writes money that went out. It is needed once one has a minus."""

    @model_validator(mode="after")
    def _marks_differ(self) -> Self:
        negative, positive = ({each.strip().lower() for each in marks or ()} for marks in self.marks)
        if both := negative & positive:
            raise ValueError(f"{min(both)!r} is among both `negative_marks` and `positive_marks`: keep one")
        return self

    @property
    def session_limit(self) -> tuple[str, int] | None:
        """The login whose sessions are capped, and the cap."""
        return None

    @property
    def marks(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return self.negative_marks or (), self.positive_marks or ()


class TableOrQuery(SideOptions):
    table: Text | None = None
    query: Text | None = None

    @model_validator(mode="after")
    def _one_relation(self) -> Self:
        if (self.table is None) == (self.query is None):
            raise ValueError("give either `table` or `query`")
        return self
