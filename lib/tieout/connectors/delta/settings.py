"""The settings of a Delta side."""

from typing import Literal

from pydantic import Field

from tieout.control.sides import SideOptions
from tieout.control.values import Text


class DeltaConfig(SideOptions):
    type: Literal["delta"]
    path: Text
    version: int | None = Field(default=None, ge=0)
    """The version to read; by default the newest when the run starts."""
