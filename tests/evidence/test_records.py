"""The record parser takes only what was signed, and fails in one way."""

import random

import pytest
import rfc8785
from hypothesis import given
from hypothesis import strategies as st

from support.keys import ecdsa_pair
from tieout.errors import EvidenceError, RunError
from tieout.evidence import canonical
from tieout.evidence.records.entry import Entry
from tieout.evidence.records.follow_up import Approval
from tieout.evidence.records.run import Manifest
from tieout.evidence.records.signed import Signed
from tieout.evidence.signing import EcdsaKey, HmacKey, Keyring, Signer

PRIVATE, PUBLIC = ecdsa_pair()
KEYS = [HmacKey("k", b"secret"), EcdsaKey("k", PRIVATE.encode())]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-99, 99) | st.text(max_size=5), lambda inner: st.lists(inner, max_size=3)
)


class Note(Signed):
    record_type = "check"


@pytest.mark.parametrize("key", KEYS, ids=lambda key: key.algorithm)
def test_no_mutation_of_a_record_opens(key):
    draw, keyring = random.Random(1), Keyring([key])
    record = Signer(key, "me", attested=False).sign(Note, value="1.50", note="é\n", rows=[1, None]).content
    assert keyring.open(record, Note).value == "1.50"
    for _ in range(3000):
        at = draw.randrange(len(record))
        inserted = draw.choice(
            [b"", draw.randbytes(1), b" ", b'"', b"A", b"\\ud800", b"1e400", b"9" * 5000, b"[" * 5000]
        )
        mutated = record[:at] + inserted + record[at + draw.randrange(3) :]
        if mutated != record:
            with pytest.raises(EvidenceError):
                keyring.open(mutated, Note)


@given(
    st.dictionaries(
        st.sampled_from(["signature", "key_id", "signature_alg", "type"]),
        JSON | st.sampled_from(["k", "00", "HMAC-SHA256"]),
    )
)
def test_no_unsigned_document_opens(document):
    with pytest.raises(EvidenceError):
        Keyring(KEYS[:1]).open(canonical.encode(document), Note)


def test_oversized_input_is_refused():
    with pytest.raises(EvidenceError, match="larger than any record"):
        canonical.decode(b" " * (canonical.MAX_DOCUMENT_BYTES + 1))


def test_a_public_key_is_no_hmac_secret():
    forged = Signer(HmacKey("k", PUBLIC.encode()), "me", attested=False).sign(Note).content
    with pytest.raises(EvidenceError, match="is not valid"):
        Keyring([EcdsaKey("k", PUBLIC.encode())]).open(forged, Note)


def test_one_kind_of_record_cannot_stand_for_another():
    with pytest.raises(EvidenceError, match="not a manifest"):
        Keyring(KEYS[:1]).open(Signer(KEYS[0], "me", attested=False).sign(Note).content, Manifest)


def entry(**fields):
    """The bytes of an entry that is signed as it stands, as a later release might write it."""
    place = {"type": "entry", "format": 1, "control_id": "C", "sequence": 1, "previous": None, "once": None}
    signer = {"signed_by": "me", "signed_by_source": "self-asserted", "signature_alg": "HMAC-SHA256", "key_id": "k"}
    unsigned = place | signer | {"timestamp": "2026-08-14T00:00:00Z", "retention_years": None} | fields
    return canonical.encode(unsigned | {"signature": KEYS[0].sign(canonical.encode(unsigned)).hex()})


def test_fields_and_kinds_of_a_later_release_survive_and_the_bytes_stay_as_read():
    content = entry(kind="approval", body={"adjustment_id": "A", "place": {"x": [1]}}, witness="w")
    opened = Keyring(KEYS[:1]).open(content, Entry)
    assert (type(opened.body), opened.body.document()) == (Approval, {"adjustment_id": "A", "place": {"x": [1]}})
    assert (opened.content, opened.document()["witness"]) == (content, "w")
    assert opened.as_read()["timestamp"] == "2026-08-14T00:00:00Z" != opened.document()["timestamp"]
    unknown = Keyring(KEYS[:1]).open(entry(kind="waiver", body={"name": "n"}), Entry)
    assert (unknown.kind, unknown.body.document()) == ("waiver", {"name": "n"})


@pytest.mark.parametrize(
    ("fields", "said"),
    [({"format": 99, "body": 7}, "format 99: upgrade"), ({"body": {}}, "no readable `body.adjustment_id`")],
)
def test_a_signed_record_that_this_release_cannot_read_is_not_called_forged(fields, said):
    with pytest.raises(RunError, match=said):
        Keyring(KEYS[:1]).open(entry(kind="approval", **fields), Entry)


_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(1 - 2**53, 2**53 - 1) | st.text() | st.text(st.characters(codec="ascii")),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3),
)


@given(st.dictionaries(st.text("a\x7f\uffff\U0001f600", max_size=2), _VALUES, max_size=4))
def test_a_record_is_spelled_as_the_standard_says(record):
    assert canonical.encode(record) == rfc8785.dumps(record)
    assert canonical.decode(canonical.encode(record)) == record


def test_an_integer_that_a_double_cannot_hold_is_no_record():
    with pytest.raises(EvidenceError, match="canonical"):
        canonical.decode(b'{"n":9007199254740992}')
