"""The memory that an engine may take on this machine."""

import os
import re

from tieout.errors import ControlError

_LEAST_MEMORY = 2**29


def memory_limit() -> int:
    """TIEOUT_MEMORY in bytes. It is written as Java's heap is."""
    text = os.environ.get("TIEOUT_MEMORY") or "4g"
    match = re.fullmatch(r"(\d+)([kmgt])b?", text.strip().lower())
    if match is None or (limit := int(match[1]) << 10 * (1 + "kmgt".index(match[2]))) < _LEAST_MEMORY:
        raise ControlError(f"TIEOUT_MEMORY is {text!r}: give at least 512m, written as 2g or 1500m")
    return limit
