"""What a run covered: when it read, which rows and columns of which systems, and how leniently it judged."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Self

from tieout.evidence import canonical
from tieout.evidence.records.read_point import ReadPoints
from tieout.model.numbers import plain
from tieout.model.plan import NUMBERS, ROLES, Column, Kind, Operand, Plan, Role
from tieout.model.record import Exact, JsonObject, Record, Stamp

_STATEMENTS = ("camt053", "mt940")  # as sealed controls name them


class System(Record):
    """What a side said of itself. It stays the same under another address or login."""

    identity: str | None = None
    table: str | None = None
    definitions: str | None = None  # a digest of the views and functions through which it is read


class ComparedColumn(Record):
    source: str
    target: str
    kind: Kind
    tolerance: Exact | None = None
    trim: bool
    ignore_case: bool

    @classmethod
    def of_column(cls, column: Column) -> Self:
        def text(operand: Operand) -> str:
            parts = ", ".join(f"{part} {name}" for part, name in operand.made_of)
            return (operand.stored_as or parts or operand.sql) + (
                f" * {plain(operand.factor)}" if operand.factor else ""
            )

        return cls(
            source=text(column.source),
            target=text(column.target),
            kind=Kind.DECIMAL if column.kind in NUMBERS else column.kind,
            tolerance=column.tolerance,
            trim=column.trim,
            ignore_case=column.ignore_case,
        )

    def as_compared(self, typed: str) -> str:
        """Spell a value that was typed as the database has it: `Jane@Example.com` under `ignore_case`, say."""
        text = typed.strip(" ") if self.trim else typed
        is_lowered = self.ignore_case or self.kind is Kind.UUID
        return text.replace("İ", "i").lower().replace("i\u0307", "i").replace("ς", "σ") if is_lowered else text


def key_form(columns: Mapping[str, ComparedColumn], mask_name: object = None) -> str:
    """Name the way in which these columns spell a key. A key that is spelt one way cannot be found in another."""
    parts = (name + " trimmed" * own.trim + " in lower case" * own.ignore_case for name, own in columns.items())
    return ", ".join(parts) + (f" under the mask {mask_name}" if mask_name else "")


def side_names(settings: JsonObject) -> dict[Role, str]:
    """What a page calls each side of a control. Only a side of bank statements is called the bank; or, with
    `balances`, a source that has no `name`."""
    sides = {role: own if isinstance(own := settings.get(role), dict) else {} for role in ROLES}
    banks = [role for role in ROLES if sides[role].get("type") in _STATEMENTS] or ["source"] * ("balances" in settings)
    usual = {role: "the bank" if role in banks else "the books" if banks else f"the {role}" for role in ROLES}
    return {role: str(sides[role].get("name") or usual[role]) for role in ROLES}


class ControlVersion(Record):
    """The control as it was applied: its settings, and the systems and columns that they turned out to name."""

    settings: JsonObject
    systems: dict[Role, System]
    columns: dict[str, ComparedColumn]
    uses: dict[str, tuple[str, ...]]  # the columns of the key, the period, the amount, the currency and the segments

    @classmethod
    def applied(cls, settings: JsonObject, plan: Plan, systems: Mapping[Role, System]) -> Self:
        single = {"period": plan.period_name, "amount": plan.amount_name, "currency": plan.currency_name}
        further = {"amount": plan.further_amounts}
        return cls(
            settings=settings,
            systems={role: systems.get(role, System()) for role in ROLES},
            columns={column.name: ComparedColumn.of_column(column) for column in plan.columns},
            uses={"key": plan.key_names, "segments": plan.segment_names}
            | {use: (name, *further.get(use, ())) if name else () for use, name in single.items()}
            | ({"account": (plan.account_name,)} if plan.account_name else {}),
        )

    @cached_property
    def digest(self) -> str:
        return canonical.digest(self.document())

    @property
    def masked_key_parts(self) -> list[int]:
        """The places in the key of the columns that are masked."""
        entries = map(self.section("columns").get, self.uses["key"])
        return [at for at, entry in enumerate(entries) if isinstance(entry, dict) and entry.get("mask")]

    @property
    def names(self) -> dict[Role, str]:
        return side_names(self.settings)

    def place(self, role: Role) -> str:
        """A side in words: its name, its system, its table, and any filter."""
        side = self.section(role)
        parts = [side.get(name) for name in ("url", "account", "database", "schema", "path")]
        parts = parts if any(parts) else [self.systems[role].identity]
        parts.append(self.systems[role].table or side.get("table") or ("query" in side and f"({side['query']})"))
        text = f"{side['type']} {' / '.join(str(part) for part in parts if part)}"
        text += f", where {side['where']}" if "where" in side else ""
        return f"{side['name']}: {text}" if "name" in side else text

    def section(self, name: str) -> JsonObject:
        found = self.settings.get(name)
        return found if isinstance(found, dict) else {}


class ReadSpan(Record):
    """The first and the last moment at which a side was pinned, by that side's own clock."""

    first: Stamp
    last: Stamp


class Coverage(Record):
    """Places in the chain order two runs where they can, since they need no clock."""

    version: str | None  # the ControlVersion's digest; None if it read a stand-in, or got no plan
    systems: dict[Role, System]
    stand_in: bool  # a side was a caller's DataFrame
    asked: str  # a digest of the request
    loaded_after: int  # how many entries the chain had when the control was read
    begun_after: int  # and when the first row was read, by this attempt or one that it resumed
    begun_at: Stamp
    read: dict[Role, ReadSpan]  # of the sides that stood still
    starts: tuple[int, ...] | None = None  # the places of its `start` entries
    hidden: dict[Role, int] | None = None  # how many wrong rows it no longer saw, under that side's redefined view
    # Format 2 has these in place of the run's `days`: see `history/older_formats.py`.
    wrong_days: tuple[str, ...] | None = None
    duplicate_days: tuple[str, ...] | None = None
    filled: tuple[str, ...] | None = None


def read_spans(read_points: Sequence[ReadPoints]) -> dict[Role, ReadSpan]:
    spans = {}
    for role in ROLES:
        points = [each.get(role) for each in read_points]
        moments = [point.taken_at for point in points if point and point.taken_at and point.stood_still]
        if moments and len(moments) == len(points):
            spans[role] = ReadSpan(first=min(moments), last=max(moments))
    return spans
