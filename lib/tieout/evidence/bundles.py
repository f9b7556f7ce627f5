"""Copies of the chain's entries in bundles, so that reading years of it from S3 takes tens of requests.

A bundle is those entries' bytes, one on each line. It has no signature of its own and vouches for nothing: each
entry is checked as if it had been fetched alone.
"""

import re
from collections.abc import Collection, Iterator

from tieout.evidence.store import ReadableStore

_SIZES = (256, 16)


def bundle_path(places: range) -> str:
    return f"chain/{places[0]:08}-{places[-1]:08}.jsonl"


def places_in(path: str) -> range | None:
    match = re.fullmatch(r"chain/(\d{8})-(\d{8})\.jsonl", path)
    return range(int(match[1]), int(match[2]) + 1) if match else None


def bundles_of(length: int) -> Iterator[range]:
    """The fewest whole bundles that hold the start of a chain of this length."""
    start = 1
    for size in _SIZES:
        while start + size - 1 <= length:
            yield range(start, start + size)
            start += size


def stored_bundles(length: int, paths: Collection[str]) -> Iterator[range]:
    """Yield the bundles of `bundles_of` that exist. A large one that does not may still be there in its small parts."""
    for places in bundles_of(length):
        parts = (places[at : at + _SIZES[-1]] for at in range(0, len(places), _SIZES[-1]))
        yield from [places] if bundle_path(places) in paths else (part for part in parts if bundle_path(part) in paths)


def read_bundle(store: ReadableStore, places: range, version_id: str | None) -> dict[int, bytes]:
    with store.open(bundle_path(places), version_id) as stream:
        return dict(zip(places, stream.read().split(b"\n"), strict=False))
