"""Replaces the values of masked columns with a keyed hash. Equal values stay equal."""

from typing import TypeVar

from tieout.diff.rows import Rows
from tieout.model.plan import Plan

_R = TypeVar("_R", bound=Rows)


def masked(rows: _R, plan: Plan, key: bytes | None, prefixes: tuple[str, ...] = ("",)) -> _R:
    """Replace the masked columns' cells by their hashes. With no `key`, the rows are masked already."""

    # A function's closure, unlike a literal, appears in no plan and no event log.
    def hashed(value: str | None) -> str | None:
        import hmac

        assert key
        return None if value is None else "masked:" + hmac.digest(key, value.encode(), "sha256").hex()[:32]

    names = [prefix + plan.slot(column) for column in plan.columns if column.mask for prefix in prefixes]
    if not (names and key):
        return rows
    return rows.calling(hashed, "string", {name: [f"CAST({name} AS STRING)"] for name in names})
