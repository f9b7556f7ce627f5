"""Turns a caller's pandas or Polars table into Arrow's, and refuses what would lose a value on the way."""

from collections.abc import Mapping
from datetime import date, datetime
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from tieout.errors import ControlError
from tieout.model.plan import Role

if TYPE_CHECKING:
    from tieout.connectors.viewed import Given


def as_given(role: Role, frame: Any) -> "Given":
    """A Spark DataFrame stays as it is."""
    kind = type(frame)
    if hasattr(kind, "sparkSession"):
        return frame
    try:
        if hasattr(kind, "select_dtypes"):
            return _from_pandas(role, frame)
        if isinstance(frame, Mapping):  # Arrow would guess each list's type, and may drop the time of a datetime
            raise ControlError(f"{role}: a {kind.__name__} is not a table: make a pandas, Polars or Arrow table of it")
        return pa.table(frame.to_arrow() if hasattr(kind, "to_arrow") else frame)
    except OverflowError:
        fix = "An integer does not fit 64 bits: make its column Decimal or text"
    except (TypeError, ValueError, pa.ArrowException) as error:
        # The first part of Arrow's message would quote a cell.
        column = next((text for text in error.args[1:] if str(text).startswith("Conversion failed")), None)
        fix = (
            f"{column}: give it one type"
            if column
            else "Give a Spark, pandas, Polars or Arrow table, with distinct column names"
        )
    raise ControlError(f"{role}: cannot read this {kind.__name__}. {fix}")


def _from_pandas(role: Role, frame: Any) -> pa.Table:
    """A named index is data, and an unnamed one is not."""
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    for name, cells in frame.select_dtypes("object").items():
        types = set(map(type, cells.dropna()))
        if date in types and any(issubclass(each, datetime) for each in types):  # Arrow would drop the times
            raise ControlError(f"{role}: the column {name} mixes dates with datetimes: give it one type")
    return pa.Table.from_pandas(frame, preserve_index=False)
