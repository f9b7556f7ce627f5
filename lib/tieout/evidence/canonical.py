"""Canonical JSON (RFC 8785): a document has one spelling, so any edited byte shows."""

import hashlib
import json
from typing import NoReturn

import rfc8785

from tieout.errors import EvidenceError
from tieout.model.record import JsonObject

MAX_DOCUMENT_BYTES = 16_000_000


def encode(document: JsonObject) -> bytes:
    content = rfc8785.dumps(document)
    if len(content) > MAX_DOCUMENT_BYTES:
        raise EvidenceError(f"a record would be over {MAX_DOCUMENT_BYTES:,} bytes: use fewer segments")
    return content


def decode(content: bytes) -> JsonObject:
    """Raises EvidenceError, and nothing else, for bytes that `encode` could not have written."""
    if len(content) > MAX_DOCUMENT_BYTES:
        raise EvidenceError(f"it is over {MAX_DOCUMENT_BYTES:,} bytes, larger than any record")
    try:
        document = json.loads(content, parse_float=_no_float, parse_constant=_no_float)
        if isinstance(document, dict) and rfc8785.dumps(document) == content:
            return document
    except (ValueError, RecursionError):
        pass
    raise EvidenceError("it is not a canonical JSON record")


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _no_float(text: str) -> NoReturn:
    raise ValueError(text)
