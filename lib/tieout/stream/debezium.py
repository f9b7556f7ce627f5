"""Debezium's PostgreSQL change events in JSON, with or without the schema wrapper."""

import json
from decimal import Decimal
from typing import Any, NamedTuple

from tieout.model.formats import Document
from tieout.stream.debezium_values import Field, FieldSchema, text_of

MAX_EVENT_BYTES = 16 * 2**20
_OPERATIONS = {"c": "row", "u": "row", "r": "row", "d": "delete", "t": "truncate", "m": "message"}
_Schemas = dict[str, FieldSchema]
_WRAPPED, _PAYLOAD = b'{"schema":{', b',"payload":'


class Change(NamedTuple):
    kind: str  # row, delete, truncate, message, tombstone or malformed
    position: int | None = None  # in PostgreSQL's log
    at: int | None = None  # the commit, in milliseconds
    values: list[str | None] | None = None
    problem: str | None = None  # it never quotes a value, which may be masked


CHANGE_TYPE = "struct<kind: string, position: bigint, at: bigint, values: array<string>, problem: string>"


class Decoder:
    def __init__(self, fields: list[Field], key: list[int]) -> None:
        """`key` has the places of the key's columns among `fields`."""
        self._fields, self._key = fields, key
        self._json: json.JSONDecoder | None = None
        # The wrapper is nine tenths of an event and the same in each, so it is parsed only when it changes.
        self._known: tuple[bytes, _Schemas] = (b"\0", {})

    def __call__(self, event: bytes | None) -> Change:
        """Decodes one message. It never raises: what cannot be read comes back as `malformed`, with the reason."""
        if event is None:
            return Change("tombstone")
        try:
            payload, schemas = self._unwrapped(bytes(event))
            return Change("tombstone") if payload is None else self._change(payload, schemas)
        except _MalformedError as error:
            return Change("malformed", problem=str(error))
        except (ValueError, RecursionError):
            return Change("malformed", problem="it is not JSON: set the connector's value.converter to JsonConverter")
        except (LookupError, TypeError, AttributeError, ArithmeticError):
            return Change("malformed", problem="it is not shaped as a Debezium change event")

    def _parse(self, text: bytes) -> Any:
        self._json = self._json or json.JSONDecoder(parse_float=Decimal)  # made here, because it cannot be pickled
        return self._json.decode(text.decode())

    def _unwrapped(self, event: bytes) -> tuple[Document | None, _Schemas]:
        if len(event) > MAX_EVENT_BYTES:
            raise _MalformedError(f"it is over {MAX_EVENT_BYTES:,} bytes")
        start, schemas = self._known
        if event.startswith(start) and event.endswith(b"}}"):
            return self._parse(event[len(start) : -1]), schemas
        document = self._parse(event)
        if document is None or "payload" not in document:
            return document, {}
        parts = {part["field"]: part for part in (document["schema"] or {}).get("fields", ())}
        schemas = {column["field"]: column for column in parts.get("after", {}).get("fields", ())}
        if event.startswith(_WRAPPED) and len(document) == 2 and event.count(_PAYLOAD) == 1:
            self._known = event[: event.index(_PAYLOAD) + len(_PAYLOAD)], schemas
        return document["payload"], schemas

    def _change(self, payload: Document, schemas: _Schemas) -> Change:
        if "op" not in payload or payload["op"] not in _OPERATIONS:
            raise _MalformedError("it has no known `op`: read the topic from before any ExtractNewRecordState")
        kind = _OPERATIONS[payload["op"]]
        if kind in ("truncate", "message"):
            return Change(kind)
        position, at = payload["source"].get("lsn"), payload["source"]["ts_ms"]
        # An incremental snapshot's reads have no place in the log.
        if not (_is_count(at, 2**47) and (_is_count(position, 2**63) or (position, payload["op"]) == (None, "r"))):
            raise _MalformedError("its `source` lacks a log position or a time")
        row = payload["after" if kind == "row" else "before"]
        values = [
            self._value(row, field, schemas) if kind == "row" or place in self._key else None
            for place, field in enumerate(self._fields)
        ]
        if any(values[place] is None for place in self._key):
            raise _MalformedError("its key is NULL: the table's REPLICA IDENTITY must hold the control's key")
        return Change(kind, position, at, values)

    def _value(self, row: Document, field: Field, schemas: _Schemas) -> str | None:
        if field.name not in row:
            raise _MalformedError(f"it has no column {field.name}")
        try:
            return text_of(row[field.name], field, schemas.get(field.name, {}))
        except (ValueError, ArithmeticError) as error:
            ours = str(error).startswith("it")
            raise _MalformedError(f"{field.name}: {error if ours else f'it is no {field.type.name}'}") from None


class _MalformedError(Exception):
    pass


def _is_count(value: object, below: int) -> bool:
    return type(value) is int and 0 <= value < below
