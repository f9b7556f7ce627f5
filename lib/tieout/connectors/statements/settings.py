"""The settings of a side of bank statements."""

from typing import Literal

from tieout.connectors.files.settings import FileOptions
from tieout.control.values import Text


class Camt053Config(FileOptions):
    type: Literal["camt053"]


class Mt940Config(FileOptions):
    type: Literal["mt940"]
    encoding: Text | None = None
