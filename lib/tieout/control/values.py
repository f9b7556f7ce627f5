"""The small typed values of a control, each with a message that says how to write it."""

import ast
import inspect
import re
import sys
from datetime import date, timedelta
from decimal import Decimal
from functools import partial
from itertools import pairwise
from typing import Annotated, Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    SecretStr,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
)

from tieout.model import secrets
from tieout.model.numbers import plain, times

_NUMBER = r"\d{1,30}(?:\.\d{1,30})?"
_SECONDS = {"us": "0.000001", "ms": "0.001", "s": "1", "m": "60", "h": "3600", "d": "86400"}


def _describe_fields(schema: dict[str, Any], model: type[BaseModel]) -> None:
    """Put each field's docstring in the JSON Schema. `use_attribute_docstrings` would do so at every command's start,
    and take a tenth of it."""
    for base in reversed(model.__mro__):
        if issubclass(base, Section) and getattr(sys.modules[base.__module__], base.__name__, None) is base:
            (source,) = ast.parse(inspect.getsource(base)).body
            for pair in pairwise(ast.iter_child_nodes(source)):
                match pair:
                    case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        field = schema["properties"][model.model_fields[name].alias or name]
                        field["description"] = inspect.cleandoc(text)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, json_schema_extra=_describe_fields, defer_build=True)


def seconds(text: object) -> Decimal | None:
    """The length of `90s`, `4h` and the like; None for anything else."""
    match = re.fullmatch(rf"({_NUMBER}) ?(us|ms|s|m|h|d)", str(text))
    return times(Decimal(match[1]), Decimal(_SECONDS[match[2]])) if match else None


def _duration(text: object) -> timedelta:
    length = Decimal(0) if str(text) == "0" else seconds(text)
    if length is None or length > 366 * 86400:
        raise ValueError("write a duration with its unit, such as 90s, 30m, 4h or 2d, of at most a year")
    return timedelta(seconds=float(length))


def _day(text: object, parse: ValidatorFunctionWrapHandler) -> object:
    try:
        return parse(text)
    except ValidationError:
        raise ValueError(f"write it as YYYY-MM-DD, a day that exists, and not as {text}") from None


def _percentage(text: object) -> Decimal:
    match = re.fullmatch(rf"({_NUMBER}) ?%", str(text))
    if not match:
        raise ValueError(f"a percentage needs its %, such as 0.01%; {text} could be read two ways")
    return Decimal(match[1])


def _number(text: object) -> Decimal:
    if not re.fullmatch(rf"-?{_NUMBER}", str(text)):
        raise ValueError(f'write a plain decimal number, such as "0.01", not {text}')
    return Decimal(plain(Decimal(str(text))))


def _zone(name: str) -> str:
    # PostgreSQL reads a name like CET as a fixed offset, where Python and Spark apply its summer time.
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        pass
    else:
        if name == "UTC" or "/" in name:
            return name
    raise ValueError(f"{name!r} is not a time zone: write UTC or a name like Europe/Berlin")


def _secret(value: SecretStr) -> SecretStr:
    if not value.get_secret_value():
        raise ValueError("it is empty")
    secrets.remember(value.get_secret_value())
    return value


def listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


_TEXT = WithJsonSchema({"type": "string"})
_TEXT_OR_NUMBER = WithJsonSchema({"type": ["string", "number"]})

Duration = Annotated[
    timedelta,
    BeforeValidator(_duration),
    PlainSerializer(lambda value: f"{plain(Decimal(str(value.total_seconds())))}s"),
    _TEXT_OR_NUMBER,
]
Percentage = Annotated[Decimal, BeforeValidator(_percentage), PlainSerializer(lambda value: f"{plain(value)}%"), _TEXT]
Number = Annotated[Decimal, BeforeValidator(_number), PlainSerializer(partial(plain, places=0)), _TEXT_OR_NUMBER]
Quantity = Annotated[str, BeforeValidator(str), _TEXT_OR_NUMBER]
Day = Annotated[date, WrapValidator(_day)]
Count = Annotated[int, Field(ge=0, le=10**15)]
Zone = Annotated[str, AfterValidator(_zone)]
Secret = Annotated[SecretStr, AfterValidator(_secret), PlainSerializer(lambda _: secrets.HIDDEN)]
Text = Annotated[str, Field(min_length=1, pattern=r"\S")]
Names = Annotated[
    tuple[Text, ...],
    BeforeValidator(listed),
    WithJsonSchema({"type": ["array", "string"], "items": {"type": "string"}}),
]
_NotNegative = Annotated[Number, Field(ge=0)]
Cap = _NotNegative | dict[Text, _NotNegative]  # one figure, or one for each currency


def cap_in(cap: Decimal | dict[str, Decimal] | None, currency: str | None) -> Decimal | None:
    return cap.get(currency or "") if isinstance(cap, dict) else cap
