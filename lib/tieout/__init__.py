"""Proves that a warehouse table agrees with its system of record.

The names in `__all__` are the public API. Every submodule is private, and may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from tieout.errors import ControlError, EvidenceError, RunError, TieoutError
from tieout.model.formats import CODE_VERSION

if TYPE_CHECKING:
    from tieout.api import ProjectResult, Result, reconcile

__version__ = CODE_VERSION
__all__ = [
    "ControlError",
    "EvidenceError",
    "ProjectResult",
    "Result",
    "RunError",
    "TieoutError",
    "__version__",
    "reconcile",
]


def __getattr__(name: str) -> object:
    """The API is loaded on first use, so that commands which need none of it start quickly."""
    if name in ("ProjectResult", "Result", "reconcile"):
        return getattr(import_module("tieout.api"), name)
    raise AttributeError(f"module 'tieout' has no attribute {name!r}")
