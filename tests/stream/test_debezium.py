"""Reading change events. test_stream.py checks the same decoder against what Debezium really writes."""

import base64
import json
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.changes import event
from tieout.model.numbers import plain
from tieout.model.plan import ColumnType, Family
from tieout.stream.debezium import MAX_EVENT_BYTES, Change, Decoder
from tieout.stream.debezium_values import READERS, Field

ID = Field("id", ColumnType(Family.INTEGER, "bigint"))
PRECISE = {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=12),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["scale", "value", "lsn"]), inner),
    max_leaves=5,
)


def decoder(scale=2, decimals=None):
    return Decoder([ID, Field("balance", ColumnType(Family.DECIMAL, "numeric", 18, scale), None, decimals)], [0])


def encoded(unscaled):
    return base64.b64encode(unscaled.to_bytes(unscaled.bit_length() // 8 + 1, signed=True)).decode()


@given(st.integers(-(10**40), 10**40), st.booleans())
def test_a_decimal_is_exact_in_either_mode_with_or_without_the_wrapper(unscaled, wrapped):
    number, decode = Decimal(f"{unscaled}E-2"), decoder()
    for value, schema in ((encoded(unscaled), PRECISE), (f"{number:f}", {"type": "string"})):
        message = event("u", {"id": 7, "balance": value}, 42, 1000, {"balance": schema} if wrapped else None)
        assert decode(message) == decode(message) == Change("row", 42, 1000, ["7", plain(number)])


def test_a_changed_schema_is_read_anew():
    decode = decoder()
    for scale, text in (("2", "12.34"), ("3", "1.234"), ("2", "12.34")):
        schema = PRECISE | {"parameters": {"scale": scale}}
        assert decode(event("c", {"id": 1, "balance": encoded(1234)}, columns={"balance": schema})).values[1] == text


def test_digits_that_are_also_base64_need_the_setting():
    message = event("c", {"id": 1, "balance": "1234"})
    assert "`stream.decimals`" in decoder(0)(message).problem
    assert decoder(0, "string")(message).values[1] == "1234"
    assert decoder(0, "precise")(message).values[1] == "-2658824"


@pytest.mark.parametrize("columns", [None, {"balance": {"type": "double"}}])
@pytest.mark.parametrize("value", [12.5, 12])
def test_a_double_is_refused_with_the_mend(columns, value):
    change = decoder()(event("u", {"id": 1, "balance": value}, columns=columns))
    assert (change.kind, change.values) == ("malformed", None)
    assert "decimal.handling.mode" in change.problem


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        (event("d", {"id": 1}), "delete"),
        (event("r", {"id": 1, "balance": None}, lsn=None), "row"),
        (event("t", None), "truncate"),
        (None, "tombstone"),
        (b'{"schema":null,"payload":null}', "tombstone"),
        (event("u", {"id": 1, "balance": None}, lsn=None), "malformed"),
        (event("u", {"id": 1}), "malformed"),
        (event("u", {"id": None, "balance": None}), "malformed"),
        (event("u", {"id": 2**63, "balance": None}), "malformed"),
        (event("u", {"id": True, "balance": None}), "malformed"),
        (event("d", None), "malformed"),
        (b'{"id": 1, "balance": "1.00"}', "malformed"),
        (b"\x00\x00\x00\x00\x01avro", "malformed"),
        pytest.param(b"[" * 100_000, "malformed", id="deep"),
        pytest.param(b" " * MAX_EVENT_BYTES + event("d", {"id": 1}), "malformed", id="oversized"),
    ],
)
def test_each_kind_of_message(message, kind):
    assert decoder()(message).kind == kind


@settings(max_examples=600)
@given(st.sampled_from(sorted(READERS)), JSON, st.sampled_from([None, "op", "source", "after"]), JSON, st.booleans())
def test_no_message_stops_the_decoder(family, value, part, junk, wrapped):
    message = json.loads(event("u", {"id": 1, "x": value})) | ({part: junk} if part else {})
    message = {"schema": junk, "payload": message} if wrapped else message
    change = Decoder([ID, Field("x", ColumnType(family, "any", 9, 2))], [0])(json.dumps(message).encode())
    assert (change.kind == "malformed") == bool(change.problem)
    assert all(text is None or text.encode() is not None for text in change.values or ())
