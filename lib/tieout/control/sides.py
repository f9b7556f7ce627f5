"""The settings that every side has. Each folder in `connectors/` adds those of its own kind."""

from typing import Self

from pydantic import model_validator

from tieout.control.values import Names, Section, Text, Zone


class EventLog(Section):
    """A table, beside the side's own, that logs when each key arrived."""

    table: Text
    key: Names
    """Its key columns, in the order of the control's key."""
    column: Text
    """Its arrival time. A key's earliest entry counts."""


class SideOptions(Section):
    name: Text | None = None
    """What the evidence calls this system."""
    where: Text | None = None
    """A condition in the side's own SQL."""
    timezone: Zone = "UTC"
    """The zone of this side's zoneless timestamps."""
    arrived_at: Text | EventLog | None = None
    """When a row first reached this side: a column, or an event log."""
    updated_at: Text | None = None
    """The column that holds when a row last changed."""


class TableOrQuery(SideOptions):
    table: Text | None = None
    query: Text | None = None

    @model_validator(mode="after")
    def _one_relation(self) -> Self:
        if (self.table is None) == (self.query is None):
            raise ValueError("give either `table` or `query`")
        return self
