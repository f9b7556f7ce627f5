"""Keeps masked values out of errors. A database or Spark may quote any value that it could not work with."""

from tieout.connectors.connector import with_hint
from tieout.connectors.failure import cause_of
from tieout.connectors.registry import CONNECTORS
from tieout.errors import ControlError, RunError, TieoutError

# SQLSTATE classes and codes that are about the session, its rights or its resources, and never about a row.
_ABOUT_NO_ROW = ("08", "25", "28", "40", "42501", "53", "55", "57")
_OF_NO_STATEMENT = ("OperationalError", "InterfaceError")


def without_values(error: Exception) -> Exception:
    """The error itself if its text cannot hold a row's value, or else one that says all but that text."""
    origin: BaseException | None = error
    while isinstance(origin, TieoutError):
        origin = origin.__cause__ or origin.__context__
    if origin is None or isinstance(error, ControlError) or isinstance(origin, OSError):
        return error
    state = getattr(origin, "pgcode", None) or getattr(origin, "sqlstate", None)
    if str(state).startswith(_ABOUT_NO_ROW) if state else type(origin).__name__ in _OF_NO_STATEMENT:
        return error
    text = cause_of(error)
    hint = with_hint(text, *(connector.hints for connector in CONNECTORS)).removeprefix(text)
    return RunError(
        f"reading the sides failed with {type(origin).__name__}{f', SQLSTATE {state}' if state else ''}{hint}. Its "
        "text is withheld, since it may quote a masked value: to see it, run the SQL that `tieout check` prints"
    )
