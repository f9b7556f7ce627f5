"""The columns that folders' names give, as in `branch=007/part.parquet`. They are text until a control wants more."""

import re
from collections.abc import Sequence
from datetime import date, datetime, time
from decimal import Decimal
from urllib.parse import unquote

import pyarrow as pa

from tieout.errors import ControlError
from tieout.model import cells
from tieout.model.plan import NUMBERS, Kind
from tieout.sql.dialect import DATE_TEXT

NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"
_OF_NO_VALUES = {
    Kind.INTEGER: pa.int64(), Kind.DECIMAL: pa.int64(), Kind.FLOAT: pa.float64(), Kind.BOOLEAN: pa.bool_(),
    Kind.DATE: pa.date32(), Kind.TIMESTAMP: pa.timestamp("us"), Kind.BINARY: pa.binary(),
}  # fmt: skip
_LOSSLESS = {
    "0|-?[1-9][0-9]{0,17}": Kind.INTEGER,
    r"-?(0|[1-9][0-9]{0,17})(\.[0-9]{0,17}[1-9])?": Kind.DECIMAL,
    DATE_TEXT: Kind.DATE,
    f"{DATE_TEXT} [0-9:]{{8}}": Kind.TIMESTAMP,
}


def split(folder: str) -> tuple[str, str] | None:
    """A folder's column and value, as they are written, if it has both."""
    name, _, value = folder.partition("=")
    return (name, value) if name and value else None


def decoded(value: str) -> str | None:
    return None if value == NULL_FOLDER else unquote(value)


def values_in(file: str) -> dict[str, str | None]:
    """Read the `name=value` folders in a file's path."""
    parts = (folder.partition("=") for folder in file.split("/")[:-1])
    pairs = [(unquote(name), decoded(value)) for name, mark, value in parts if name and mark]
    if len({name.casefold() for name, _ in pairs}) < len(pairs):
        raise ControlError(f"{file} has two folders for one column: give a `path` below the first")
    return dict(pairs)


def likely_kind(values: Sequence[str | None]) -> Kind | None:
    """The kind that gives each text back as it is; None if there are no values."""
    texts = {value for value in values if value is not None}
    fitting = (kind for form, kind in _LOSSLESS.items() if all(re.fullmatch(form, text) for text in texts))
    kind = next(fitting, Kind.TEXT)
    return (kind if all(_value(text, kind) is not None for text in texts) else Kind.TEXT) if texts else None


def typed(name: str, values: Sequence[str | None], kind: Kind) -> pa.Array:
    read = {value: _value(value, kind) for value in set(values) if value is not None}
    if wrong := sorted(text for text, value in read.items() if value is None):
        raise ControlError(f"the folder {name}={wrong[0]} holds no {kind}: rename it, or give the column `as: text`")
    if not read:
        return pa.nulls(len(values), _OF_NO_VALUES.get(kind, pa.string()))
    if kind in NUMBERS and all(re.fullmatch("[-+]?[0-9]{1,18}", text) for text in read):
        read = {text: int(text) for text in read}
    if any(isinstance(value, datetime) for value in read.values()):
        read = {t: datetime.combine(v, time()) if type(v) is date else v for t, v in read.items()}
    return pa.array([None if value is None else read[value] for value in values])


def _value(text: str, kind: Kind) -> object:
    if kind in (*NUMBERS, Kind.FLOAT):
        number = (
            Decimal(text) if re.fullmatch(r"[-+]?[0-9]{1,19}(\.[0-9]{1,18})?([eE][-+]?[0-9]{1,2})?", text) else None
        )
        return float(number) if kind is Kind.FLOAT and number is not None else number
    if kind in (Kind.DATE, Kind.TIMESTAMP):
        return cells.moment(text, "YMD")
    return cells.boolean(text) if kind is Kind.BOOLEAN else text
