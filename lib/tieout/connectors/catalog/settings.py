"""The settings of a side in Spark's catalog."""

from typing import Literal

from tieout.control.sides import TableOrQuery


class CatalogConfig(TableOrQuery):
    type: Literal["table"]
