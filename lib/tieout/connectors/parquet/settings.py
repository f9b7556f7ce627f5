"""The settings of a Parquet side."""

from typing import Literal

from tieout.connectors.files.settings import FileOptions


class ParquetConfig(FileOptions):
    type: Literal["parquet"]
