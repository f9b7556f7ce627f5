"""The settings of a side of bank statements."""

from typing import Literal

from pydantic import Field

from tieout.connectors.files.settings import FileOptions
from tieout.control.values import Names, Text


class StatementOptions(FileOptions):
    added_columns = ("id", "creditor_reference", "account")

    days_outside: int | None = Field(default=None, ge=0, le=366)
    """How many days before its opening balance, or after its closing one, this bank dates a statement's lines."""
    days_between: int | None = Field(default=None, ge=0, le=366)
    """How many business days may pass with no statement, at a bank that sends one only when money moves."""
    closed_accounts: Names | None = None
    """The accounts of which no further statement will come."""


class Camt053Config(StatementOptions):
    type: Literal["camt053"]


class Mt940Config(StatementOptions):
    type: Literal["mt940"]
    encoding: Text | None = None
