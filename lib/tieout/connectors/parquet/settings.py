"""The settings of a Parquet side."""

from typing import Literal

from tieout.control.sides import SideOptions
from tieout.control.values import Text


class ParquetConfig(SideOptions):
    type: Literal["parquet"]
    path: Text
