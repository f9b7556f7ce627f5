"""Guesses, from a sample of paired rows, how two tables correspond. A person confirms each guess."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation

from tieout.control.references import escaped
from tieout.model.plan import MOMENTS, NATURAL_KIND, ROLES, ColumnType, Family, Kind, Role
from tieout.sql.dialect import CONVERTS_FROM
from tieout.sql.schema import Schema, loosely

Row = Mapping[str, str | None]
NUMERIC = {Family.INTEGER, Family.DECIMAL, Family.FLOAT}
_FACTORS = (
    ("source_factor", "0.01"),
    ("target_factor", "0.01"),
    ("source_factor", "0.001"),
    ("target_factor", "0.001"),
)
RENAMED_FROM_SHARE = 0.8
_REFERENCES = {"id", "key", "sk"}
_SEGMENT_VALUES = 30
_HINTS = {
    "period": ("creat", "book", "order", "paid", "event", "date", "day", "time", "_at"),
    "amount": ("amount", "total", "gross", "net", "price", "cents", "usd", "eur", "fee", "value", "balance", "earning"),
    "currency": ("currency", "ccy"),
    "segments": ("country", "region", "unit", "market", "channel"),
}


@dataclass
class Mapped:
    """One entry of a control's `columns`."""

    name: str
    source: str
    target: str
    options: dict[str, str] = field(default_factory=dict)
    reasons: list[str] = field(default_factory=list)  # why it is a proposal; empty if it is no guess
    agreeing: float = 0  # the share of the sampled rows
    types: tuple[ColumnType, ...] = ()  # the source's and the target's, where it reads one column of each

    def stored_names(self) -> dict[str, str]:
        """Its `source` and `target`, as a control writes them."""
        roles = (role for role in ROLES if getattr(self, role) and f"{role}_credit" not in self.options)
        return {role: escaped(getattr(self, role)) for role in roles}

    def columns(self, role: Role) -> list[str]:
        """All that it reads on that side."""
        return [getattr(self, role), *(self.options.get(f"{role}_{part}", "") for part in ("debit", "sign"))]


@dataclass(frozen=True)
class Shape:
    """How two sides correspond that do not hold the same rows: a bank and its books, or detail and its summary."""

    entries: list[Mapped]
    key: list[Mapped]
    roles: dict[str, Mapped]
    lines: list[str]  # further ones of the control
    source_settings: Mapping[str, object] = field(default_factory=dict)


def number(text: str | None) -> Decimal | None:
    try:
        number = Decimal(text or "")
    except InvalidOperation:
        return None
    return number if number.is_finite() and abs(number.adjusted()) < 40 else None


def _readings(source: Family, target: Family) -> Iterator[dict[str, str]]:
    """The options under which the pair could be compared, plainest first."""
    families = {source, target}
    kinds = {NATURAL_KIND.get(family) for family in families}
    if families <= NUMERIC:
        base = {"as": "decimal"} if Family.FLOAT in families and len(families) > 1 else {}
        yield base
        yield from (base | {name: factor} for name, factor in _FACTORS)
    elif families == {Family.TEXT}:
        yield from ({}, {"trim": "true"}, {"ignore_case": "true"}, {"trim": "true", "ignore_case": "true"})
    elif (len(kinds) == 1 and None not in kinds) or kinds == {Kind.UUID, Kind.TEXT}:
        yield {}
    elif families <= MOMENTS:
        yield {"as": "date"}
    else:
        natural = NATURAL_KIND.get(target if source is Family.TEXT or target is Family.BOOLEAN else source)
        kind = Kind.DECIMAL if natural is Kind.INTEGER else natural
        offered = (
            kind is not None and kind not in (Kind.TIME, Kind.BINARY, Kind.INTERVAL) and families <= CONVERTS_FROM[kind]
        )
        yield {"as": str(kind) if offered else "text"}


def _agrees(ours: str, theirs: str, options: Mapping[str, str], numeric: bool) -> bool:
    if options.get("as") == "date":
        return ours[:10] == theirs[:10]
    if "trim" in options:
        ours, theirs = ours.strip(" "), theirs.strip(" ")
    if "ignore_case" in options:
        ours, theirs = ours.lower(), theirs.lower()
    left, right = number(ours), number(theirs)
    if not numeric or left is None or right is None:
        return ours == theirs
    # Within a cent, so that the very drift which is sought does not hide the correspondence.
    gap = left * Decimal(options.get("source_factor", 1)) - right * Decimal(options.get("target_factor", 1))
    return abs(gap) < Decimal("0.01")


def _best(
    source: Schema, target: Schema, ours: str, theirs: str, pairs: Sequence[tuple[Row, Row]]
) -> tuple[float, dict[str, str]]:
    families = source.columns[ours].family, target.columns[theirs].family
    values = [(left, right) for a, b in pairs if (left := a[ours]) is not None and (right := b[theirs]) is not None]
    scored = [
        (sum(_agrees(*pair, options, bool(set(families) & NUMERIC)) for pair in values) / max(len(values), 1), options)
        for options in _readings(*families)
    ]
    # The plainest that fits most rows: a looser one would hide the few that differ.
    return next((score for score in scored if score[0] >= RENAMED_FROM_SHARE), scored[0])


def _is_renamed(source: Schema, target: Schema, ours: str, theirs: str) -> bool:
    """Tell whether one name has all the words of the other, as `amount_usd` has, and their types are alike."""
    fewer, more = sorted((set(loosely(name).split("_")) - {""} for name in (ours, theirs)), key=len)
    families = {source.columns[ours].family, target.columns[theirs].family}
    is_a_reference = (more - fewer) & _REFERENCES or fewer <= _REFERENCES  # `store_id` is no `store`, and no `id`
    return fewer <= more and not is_a_reference and (len(families) == 1 or families <= NUMERIC or families <= MOMENTS)


def entry_name(stored: str) -> str:
    return loosely(stored) if re.fullmatch(r"[\w -]+", stored) else stored


def entries(source: Schema, target: Schema, key: Mapping[str, str], pairs: Sequence[tuple[Row, Row]]) -> list[Mapped]:
    """`key` maps the source's key columns to the target's."""
    partners = dict(key)
    for ours in source.columns:
        if ours not in partners and (theirs := target.find(ours)) and theirs not in partners.values():
            partners[ours] = theirs
    # A column with one value throughout would match any other that has it.
    varied = [ours for ours in source.columns if ours not in partners and len({row[ours] for row, _ in pairs}) > 1]
    free = [theirs for theirs in target.columns if theirs not in partners.values()]
    scores = [(_best(source, target, ours, theirs, pairs)[0], ours, theirs) for ours in varied for theirs in free]
    for share, ours, theirs in sorted(scores, key=lambda score: -score[0]):
        if share >= RENAMED_FROM_SHARE and ours not in partners and theirs not in partners.values():
            partners[ours] = theirs
    # A column that disagrees in every row is the one that matters most, so its name is enough to pair it.
    for ours in (name for name in source.columns if name not in partners):
        alike = [
            theirs for theirs in free if theirs not in partners.values() and _is_renamed(source, target, ours, theirs)
        ]
        partners |= {ours: alike[0]} if len(alike) == 1 else {}
    found: list[Mapped] = []
    for ours in (name for name in source.columns if name in partners):
        share, options = _best(source, target, ours, partners[ours], pairs)
        name = ours if any(entry.name == entry_name(ours) for entry in found) else entry_name(ours)
        entry = Mapped(name, ours, partners[ours], dict(options), agreeing=share)
        entry.types = source.columns[ours], target.columns[entry.target]
        if loosely(ours) != loosely(entry.target):
            how = "renamed, as" if share >= RENAMED_FROM_SHARE else "renamed, by its name, although only"
            entry.reasons.append(f"{how} {share:.0%} of {len(pairs):,} sampled rows agree")
        if any(option.endswith("_factor") for option in options):
            entry.reasons.append("the sampled values differ by this factor")
        if options.keys() & {"trim", "ignore_case"}:
            entry.reasons.append("most sampled values differ only so; remove it if that is a fault")
        if "as" in options:
            entry.reasons.append(f"{source.columns[ours].name} against {target.columns[entry.target].name}")
        found.append(entry)
    return found


def roles(found: Sequence[Mapped], source: Schema, key: Sequence[str], sample: Sequence[Row]) -> dict[str, Mapped]:
    """The entries that look like the period, the amount, the currency and a segment."""

    def fits(role: str, entry: Mapped) -> bool:
        family = source.columns[entry.source].family
        if role == "period":
            return family in MOMENTS and not re.search("updat|modif|load|birth", entry.name)
        if role == "amount":
            return family in NUMERIC and entry.source not in key and not re.search("(^|_)id$|key$", entry.name)
        return family is Family.TEXT and len({row[entry.source] for row in sample}) <= _SEGMENT_VALUES

    def rank(role: str, entry: Mapped) -> int:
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
