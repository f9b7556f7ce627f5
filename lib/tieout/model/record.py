"""The base of every JSON document that tieout stores or prints, and the typed values inside them."""

from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from functools import cache
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, JsonValue, PlainSerializer, SerializerFunctionWrapHandler, model_serializer

from tieout.model.formats import Document
from tieout.model.numbers import money
from tieout.model.period import stamp

Money = Annotated[Decimal, PlainSerializer(money)]
Exact = Annotated[Decimal, PlainSerializer(lambda value: format(value, "f"))]  # keeps the decimals that it was given
Stamp = Annotated[datetime, PlainSerializer(stamp)]
JsonObject = dict[str, JsonValue]


class OpenEnum(StrEnum):
    """An enum that also takes the values which a later release may add, so that its records still open."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        if not isinstance(value, str):
            return None
        member = str.__new__(cls, value)
        member._name_, member._value_ = value.upper(), value
        return member


class Record(BaseModel):
    """A frozen JSON object. Fields that this release does not know are kept, and are written out again.

    A field with no default is always written. One with the default None is left out while it is None.
    A trailing underscore, as in `class_`, is not part of the written name.
    """

    model_config = ConfigDict(
        frozen=True,
        extra="allow",
        alias_generator=lambda name: name.removesuffix("_"),
        populate_by_name=True,
        defer_build=True,  # so that a command pays only for the records that it uses
    )

    @classmethod
    def of(cls, *parts: "Record", **fields: object) -> Self:
        """A record with all the fields of `parts`, and those that are named."""
        return cls.model_validate({name: value for part in parts for name, value in part.document().items()} | fields)

    def document(self) -> Document:
        return self.model_dump(mode="json", by_alias=True)

    @model_serializer(mode="wrap")
    def _without_absent_fields(self, serialize: SerializerFunctionWrapHandler) -> JsonObject:
        fields: JsonObject = serialize(self)
        for name in _optional_fields(type(self)):
            if fields.get(name) is None:
                fields.pop(name, None)
        return fields


@cache
def _optional_fields(record: type[Record]) -> tuple[str, ...]:
    return tuple(name.removesuffix("_") for name, field in record.model_fields.items() if field.default is None)
