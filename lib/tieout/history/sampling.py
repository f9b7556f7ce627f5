"""A seeded sample for an auditor's tests, which anyone can draw again without tieout."""

import hashlib
import heapq
from collections.abc import Callable, Iterable
from typing import TypeVar

_T = TypeVar("_T")


def drawn(population: Iterable[_T], name: Callable[[_T], str], size: int, seed: str) -> list[_T]:
    """Draw the members whose SHA-256 of `SEED|NAME` is lowest. A larger sample of the same seed keeps a smaller one."""
    return heapq.nsmallest(size, population, key=lambda each: hashlib.sha256(f"{seed}|{name(each)}".encode()).digest())
