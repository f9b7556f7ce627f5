"""What `init` proposes for a control: its columns, and which of them date a row or hold the money."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation

from tieout.control.references import escaped
from tieout.model.plan import MOMENTS, ROLES, ColumnType, Family, Role
from tieout.sql.schema import Schema, loosely

Row = Mapping[str, str | None]
NUMERIC = {Family.INTEGER, Family.DECIMAL, Family.FLOAT}
RENAMED_FROM_SHARE = 0.8
MONEY_WORDS = "amount|amt|total|gross|net|price|cost|cents|usd|eur|fee|balance|revenue|earning"
_SEGMENT_VALUES = 30
_HINTS = {
    "period": ("creat", "book", "order", "paid", "event", "date", "day", "time", "_at"),
    "amount": ("amount", "total", "gross", "net", "price", "cents", "usd", "eur", "fee", "value", "balance", "earning"),
    "currency": ("currency", "ccy"),
    "segments": ("country", "region", "unit", "market", "channel"),
}


@dataclass
class ProposedColumn:
    """One entry of a control's `columns`."""

    name: str
    source: str
    target: str
    options: dict[str, str] = field(default_factory=dict)
    reasons: list[str] = field(default_factory=list)  # why it is a proposal; empty if it is no guess
    agreeing: float = 0  # the share of the sampled rows
    types: tuple[ColumnType, ...] = ()  # the source's and the target's, where it reads one column of each

    def stored_names(self) -> dict[str, str]:
        """Return its `source` and `target`, as a control writes them."""
        roles = (role for role in ROLES if getattr(self, role) and f"{role}_credit" not in self.options)
        return {role: escaped(getattr(self, role)) for role in roles}

    def columns(self, role: Role) -> list[str]:
        """All that it reads on that side."""
        return [getattr(self, role), *(self.options.get(f"{role}_{part}", "") for part in ("debit", "sign"))]


@dataclass(frozen=True)
class ProposedShape:
    """How two sides correspond that do not hold the same rows: a bank and its books, or detail and its summary."""

    entries: list[ProposedColumn]
    key: list[ProposedColumn]
    roles: dict[str, ProposedColumn]
    lines: list[str]  # further ones of the control
    source_settings: Mapping[str, object] = field(default_factory=dict)


def number(text: str | None) -> Decimal | None:
    try:
        number = Decimal(text or "")
    except InvalidOperation:
        return None
    return number if number.is_finite() and abs(number.adjusted()) < 40 else None


def entry_name(stored: str) -> str:
    return loosely(stored) if re.fullmatch(r"[\w -]+", stored) else stored


def roles(
    found: Sequence[ProposedColumn], source: Schema, key: Sequence[str], sample: Sequence[Row]
) -> dict[str, ProposedColumn]:
    """The entries that look like the period, the amount, the currency and a segment."""

    def fits(role: str, entry: ProposedColumn) -> bool:
        family = source.columns[entry.source].family
        if role == "period":
            return family in MOMENTS and not re.search("updat|modif|load|birth", entry.name)
        if role == "amount":
            return family in NUMERIC and entry.source not in key and not re.search("(^|_)id$|key$", entry.name)
        return family is Family.TEXT and len({row[entry.source] for row in sample}) <= _SEGMENT_VALUES

    def rank(role: str, entry: ProposedColumn) -> int:
        names = f"{entry.name} {loosely(entry.target)}"
        return next((at for at, hint in enumerate(_HINTS[role]) if hint in names), len(_HINTS[role]))

    chosen = {}
    for role, hints in _HINTS.items():
        fitting = sorted((entry for entry in found if fits(role, entry)), key=lambda entry: rank(role, entry))
        for entry in fitting[:1]:
            sure = role == "period" or (role == "amount" and source.columns[entry.source].family is Family.DECIMAL)
            if sure or rank(role, entry) < len(hints):
                chosen[role] = entry
    if amount := chosen.get("amount"):
        if source.columns[amount.source].family is Family.FLOAT:
            amount.options["as"] = "decimal"
    else:
        chosen.pop("currency", None)
    return chosen
