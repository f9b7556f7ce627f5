"""A waiver: a known kind of difference, which fails no run while it stays within its caps and its date."""

from typing import Annotated, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from tieout.control.values import Cap, Count, Day, Names, Section, Text
from tieout.model.discrepancy import NEVER_WAIVED, Cause, Class
from tieout.model.words import did_you_mean


class Waiver(Section):
    """Allows the differences that meet all of its `class`, `cause`, `columns`, `segments` and `keys`."""

    name: Annotated[str, Field(pattern=r"^\S.{0,99}$")]
    reason: Text
    until: Day
    """Its last day."""
    class_: Names | None = Field(default=None, alias="class", min_length=1)
    cause: Names | None = Field(default=None, min_length=1)
    columns: Names | None = Field(default=None, min_length=1)
    """No other column may differ."""
    segments: Names | None = Field(default=None, min_length=1)
    keys: Names | None = Field(default=None, min_length=1, max_length=1000)
    max_rows: Count
    """On any one day. Past a cap, it covers nothing of that run."""
    max_amount: Cap | None = None
    """Gross, on any one day, in each currency. Give one figure, or one for each currency that it covers."""

    @field_validator("class_", "cause")
    @classmethod
    def _known(cls, names: tuple[str, ...] | None, info: ValidationInfo) -> tuple[str, ...] | None:
        known = [each.value for each in (Cause if info.field_name == "cause" else Class)]
        known = [name for name in known if name not in NEVER_WAIVED]
        for name in (name for name in names or () if name not in known):
            raise ValueError(
                f"{name!r} cannot be waived: {did_you_mean(name, known) or 'give one of ' + ', '.join(known)}"
            )
        return names

    @model_validator(mode="after")
    def _covers_a_kind(self) -> Self:
        if not (self.class_ or self.cause or self.columns or self.segments or self.keys):
            raise ValueError("say what it covers: give `class`, `cause`, `columns`, `segments` or `keys`")
        return self
