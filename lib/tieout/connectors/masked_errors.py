"""Keeps cells out of errors, which are logged, sealed and paged. A database or Spark may quote any value that it could
not work with, so an error's text is shown only if its kind is known to be about no row."""

import re

from tieout.connectors.connection import DriverError
from tieout.connectors.connector import with_hint
from tieout.connectors.failure import cause_of
from tieout.connectors.registry import CONNECTORS
from tieout.errors import ControlError, RunError, TieoutError
from tieout.sql.stops import stop_in

# SQLSTATE classes and codes that are about the session, its rights or its resources, and never about a row.
_ABOUT_NO_ROW = ("08", "25", "28", "3D", "40", "42501", "42703", "42P01", "53", "54", "55", "57", "58")
_OF_NO_STATEMENT = ("OperationalError", "InterfaceError", "OutOfMemoryException", "IOException", "MemoryError")
_OF_JAVAS_SURROUNDINGS = re.compile(
    r"java\.(io\.(IO|FileNotFound)Exception|(net|nio\.file)\.\w+|lang\.(OutOfMemoryError|ClassNotFoundException)):"
)


def without_values(error: Exception) -> Exception:
    """The error itself if its text cannot hold a row's value, or else one that says all but that text."""
    origin: BaseException | None = error
    while isinstance(origin, TieoutError):
        origin = origin.__cause__ or origin.__context__
    if origin is None or isinstance(error, ControlError) or isinstance(origin, OSError):
        return error
    if isinstance(origin, DriverError) and not origin.may_quote_a_row:
        return error
    state, text = getattr(origin, "pgcode", None) or getattr(origin, "sqlstate", None), cause_of(error)
    if str(state).startswith(_ABOUT_NO_ROW) if state else type(origin).__name__ in _OF_NO_STATEMENT:
        return error
    if _OF_JAVAS_SURROUNDINGS.match(text):
        return error
    if own := stop_in(text):
        return RunError(f"reading the sides failed: {own}")
    hints = [connector.hints for connector in CONNECTORS]
    known = next((found[0] for each in hints for pattern in each if (found := re.search(pattern, text))), None)
    if known:  # words of the pattern's own
        return RunError(f"reading the sides failed: {known}{with_hint(text, *hints).removeprefix(text)}")
    kind = "an error of the database or its driver" if isinstance(origin, DriverError) else type(origin).__name__
    return RunError(
        f"reading the sides failed with {kind}{f', SQLSTATE {state}' if state else ''}. Its text is "
        "withheld, since it may quote a cell. To see it, run the SQL that `tieout check` prints; or, if no column is "
        "masked, run again with `tieout --verbose`"
    )
