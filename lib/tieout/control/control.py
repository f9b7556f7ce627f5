"""The control: two sides, how their columns correspond, and the thresholds."""

import re
from datetime import timedelta
from decimal import Decimal
from operator import attrgetter
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PrivateAttr,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from tieout.control.balances import Balances
from tieout.control.matching import Rule
from tieout.control.outputs import Alerts, ApproverConfig, Output, Signing
from tieout.control.sides import SideOptions
from tieout.control.stream import StreamConfig
from tieout.control.values import (
    Cap,
    Count,
    Day,
    Duration,
    Names,
    Number,
    Percentage,
    Quantity,
    Section,
    Text,
    Zone,
    listed,
)
from tieout.control.waivers import Waiver
from tieout.model.calendar import Calendar, Streaming
from tieout.model.formats import CONTROL_FORMAT
from tieout.model.key_mask import KeyMask
from tieout.model.patterns import portable
from tieout.model.people import person
from tieout.model.plan import ROLES, Role
from tieout.model.record import JsonObject
from tieout.model.words import did_you_mean

RECHECK_DAYS, RECHECK_ROWS = 30, 5_000_000
LEAST_SHIFT = Decimal(3)  # percent, for `thresholds.history`
_PARTS = ("credit", "debit", "sign")
Aggregate = Literal["sum", "count", "min", "max", "running_sum"]
_Pattern = Annotated[Text, AfterValidator(lambda pattern: portable(pattern) and pattern)]


class ColumnConfig(Section):
    source: Text | None = None
    target: Text | None = None
    source_sql: Text | None = None
    target_sql: Text | None = None
    source_credit: Text | None = None
    source_debit: Text | None = None
    """The amount is the credit column minus the debit column."""
    source_sign: Text | None = None
    """The column that holds one of the side's `negative_marks` or `positive_marks`."""
    target_credit: Text | None = None
    target_debit: Text | None = None
    target_sign: Text | None = None
    source_pattern: _Pattern | None = None
    """A regular expression. The value is its first match in the text, or that match's first group; NULL if none."""
    target_pattern: _Pattern | None = None
    aggregate: Aggregate | None = None
    """What a side with `summarize` makes of the column's values in each group."""
    source_factor: Number | None = None
    target_factor: Number | None = None
    as_: Literal["decimal", "float", "text", "boolean", "date", "timestamp", "uuid", "json"] | None = Field(
        default=None, alias="as"
    )
    tolerance: Quantity | None = None
    """The largest difference that is no discrepancy: a number, or a duration for timestamps."""
    trim: bool = False
    ignore_case: bool = False
    mask: bool = False
    """Store a keyed hash in place of the value."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.source and self.source_sql) or (self.target and self.target_sql):
            raise ValueError("give a side's column name or its SQL, not both")
        for role in ROLES:
            given = {part for part in ("sql", *_PARTS) if getattr(self, f"{role}_{part}")}
            net = given & {"credit", "debit"}
            if (net and (given - net or getattr(self, role))) or given == {"sql", "sign"}:
                raise ValueError(
                    f"give one of: `{role}` with any `{role}_sign`; `{role}_credit` and `{role}_debit`; or `{role}_sql`"
                )
        if 0 in (self.source_factor, self.target_factor):
            raise ValueError("a factor of 0 would make every value equal")
        return self

    def names(self, role: Role, entry: str) -> dict[str, str]:
        """The columns that it names on a side, as its `value`, `credit`, `debit` or `sign`. SQL names none."""
        parts = {part: name for part in _PARTS if (name := getattr(self, f"{role}_{part}"))}
        if getattr(self, f"{role}_sql") or parts.keys() - {"sign"}:
            return parts
        return {"value": getattr(self, role) or entry} | parts


class Thresholds(Section):
    count: Count = 0
    """How many rows the counts may differ by."""
    sum: Percentage = Decimal("0.01")
    sum_cap: Cap | None = None
    """The most money a sum may differ by, whatever the percentage: one figure, or one for each currency."""
    month_to_date: Annotated[Number, Field(ge=0)] | None = None
    """The most drift that passing days may add up to in a month; by default, one day's allowance."""
    rows: Count = 0
    """How many discrepancies still pass."""
    distribution: Percentage = Decimal(5)
    min_group_size: Count = 30
    """Smaller segments are left out of the distribution check."""
    latency: Duration = timedelta(hours=24)
    """A row later than this raises a Sev-3."""
    history: Percentage | Literal["off"] | None = None
    """The least shift from the control's own history that warns; 3% by default."""


class Sample(Section):
    sample: int = Field(ge=2, le=1_000_000)
    """Compare one key in this many: 100 is 1% of the rows, and not 100 rows."""
    seed: Quantity | None = None
    """By default the period, so that each day samples other keys."""


class Policy(Section):
    """A control without its sides: all that is needed to read and check its evidence."""

    format: int = CONTROL_FORMAT
    control_id: str
    description: Text | None = None
    owner: Text | None = None
    """Who answers for it, as an overview and an alert name them."""
    tags: Names | None = None
    """For `--select` in a project."""
    timezone: Zone = "UTC"
    """Where the business day starts."""
    close_out: Duration = timedelta(hours=4)
    starts_on: Day | None = None
    """The first day that must be reconciled; by default the first day that was."""
    thresholds: Thresholds = Thresholds()
    approvers: Annotated[tuple[Text | ApproverConfig, ...], BeforeValidator(listed)] | None = None
    """Who may approve the control's first version, and a change that weakens it; by default anyone but its author."""
    output: Output
    signing: Signing
    alerts: Alerts = Alerts()

    _origin: str = PrivateAttr(default="CONTROL")
    _streaming: Streaming = PrivateAttr(default=None)
    _dated: bool = PrivateAttr(default=False)

    @field_validator("format")
    @classmethod
    def _known_format(cls, version: int) -> int:
        if version != CONTROL_FORMAT:
            raise ValueError(f"this tieout reads format {CONTROL_FORMAT}: upgrade it to read {version}")
        return version

    @field_validator("control_id")
    @classmethod
    def _fits_a_path(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", name):
            raise ValueError("use up to 100 letters, digits, dots, dashes and underscores")
        return name

    @field_validator("approvers", mode="wrap")
    @classmethod
    def _each_with_their_own_key(cls, given: object, parse: ValidatorFunctionWrapHandler) -> object:
        if isinstance(given, list):  # so that a wrong key gets its own message, and not that of a name too
            given = [ApproverConfig.model_validate(each) if isinstance(each, dict) else each for each in given]
        approvers = parse(given)
        keyed = [each for each in approvers or () if isinstance(each, ApproverConfig) and each.public_key]
        names = [person(each if isinstance(each, str) else each.name) for each in approvers or ()]
        if len({each.public_key for each in keyed}) < len(keyed) or any(names.count(person(e.name)) > 1 for e in keyed):
            raise ValueError("list each person once, with a key of their own")
        return approvers

    @property
    def origin(self) -> str:
        """How a command names it: its file, or its project's with `--select`."""
        return self._origin

    def named(self, origin: str) -> Self:
        copy = self.model_copy()
        copy._origin = origin
        return copy

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.timezone, self.close_out, self.starts_on, self._streaming, self._dated)


class Control(Policy):
    """One reconciliation: two sides, how their columns correspond, and the thresholds."""

    # `connectors/registry.py` narrows these two to the kinds of side that there are.
    source: SideOptions
    """The system of record."""
    target: SideOptions
    """The copy under test."""
    columns: dict[Text, ColumnConfig | None] | None = None
    """Left out: every column that both sides have, by name."""
    ignore_columns: Names | None = None
    """Columns that are left out on purpose, on whichever side has them. With no `columns`, any other that the target
    lacks fails."""
    key: Names
    repeats: Literal["count"] | None = None
    """A key may repeat, and its rows are compared as a multiset."""
    period: Text | None = None
    amount: Text | Annotated[Names, Field(min_length=1)] | None = None
    """One column, or several. The first is the run's `amount_delta`."""
    currency: Text | None = None
    """Amounts of different currencies are never added."""
    account: Text | None = None
    """Under `matching`, no match crosses it. By default a column named `account`, where the source has several."""
    balances: Balances | None = None
    """With `matching`: tie the books' balance to the bank's, and not only their movements."""
    segments: Names = ()
    row_check: Literal["all", "none"] | Sample = "all"
    """Which rows a daily run compares."""
    chunk_rows: int | None = Field(default=None, ge=100, le=10**10)
    """About how many rows a full run compares in one chunk."""
    lag: Duration | None = None
    """How long a row that differs may take to arrive."""
    recheck_days: int | None = Field(default=None, ge=0, le=3660)
    """Daily runs read each day that has passed again once in so many days: 30 by default, and 0 for never."""
    recheck_rows: int | None = Field(default=None, ge=0, le=10**12)
    """Each daily run also reads this many rows of passed days again, the newest first: 5,000,000 by default."""
    waivers: tuple[Waiver, ...] | None = Field(default=None, max_length=100)
    matching: tuple[Rule, ...] | None = Field(default=None, min_length=1, max_length=20)
    """For sides that share no key: the rules that match their rows, in order. `key` then only names a row."""
    stream: StreamConfig | None = None
    """For `tieout stream`."""
    allow_empty: bool = False
    independence_waiver: Text | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.key or len(set(self.key)) != len(self.key):
            raise ValueError("key: name each of the key's columns once")
        for setting, names in self.named_columns().items():
            for name in names:
                if self.columns is not None and name not in self.columns:
                    fix = did_you_mean(name, self.columns) or "add it there"
                    raise ValueError(f"{setting}: {name!r} is not an entry of `columns`: {fix}")
        if self.repeats and self.stream:
            raise ValueError("repeats: a stream follows one row for each key: remove it")
        if self.currency and not self.amount:
            raise ValueError("currency: it needs an `amount`")
        if self.masks and not self.output.mask_key:
            raise ValueError("output.mask_key: masked columns need this secret")
        for setting in ("stream", "matching", "output.extracts") if self.key_mask else ():
            if attrgetter(setting)(self):
                raise ValueError(f"{setting}: it stores keys as they are, so it cannot go with a masked key")
        return self

    @model_validator(mode="after")
    def _money_consistent(self) -> Self:
        if len(set(self.amounts)) != len(self.amounts):
            raise ValueError("amount: name each column once")
        names = [waiver.name for waiver in self.waivers or ()]
        caps = {"thresholds.sum_cap": self.thresholds.sum_cap}
        for waiver in self.waivers or ():
            if names.count(waiver.name) > 1:
                raise ValueError(f"waivers: two are called {waiver.name!r}: give each its own name")
            if self.amount and waiver.max_amount is None:
                raise ValueError(f"waivers: give {waiver.name!r} a `max_amount`, the most money that it may cover")
            caps[f"waivers: the max_amount of {waiver.name!r}"] = waiver.max_amount
        for setting in (setting for setting, cap in caps.items() if isinstance(cap, dict) and not self.currency):
            raise ValueError(f"{setting}: a cap for each currency needs the control's `currency`")
        return self

    @model_validator(mode="after")
    def _matching_consistent(self) -> Self:
        if not self.matching:
            for setting in (setting for setting in ("account", "balances") if getattr(self, setting)):
                raise ValueError(f"{setting}: it needs `matching`. For a balance by key, see `aggregate: running_sum`")
            return self
        if self.balances and not self.starts_on:
            raise ValueError("balances: give `starts_on`, the day after that of the `opening` balance")
        if not (self.period and len(self.amounts) == 1):
            raise ValueError("matching: it needs a `period` and one `amount`")
        names = [rule.name for rule in self.matching]
        for name in (name for name in names if names.count(name) > 1):
            raise ValueError(f"matching: two rules are called {name!r}: give each its own name")
        by_key = {name: getattr(self, name) for name in ("repeats", "lag", "stream", "chunk_rows")}
        by_key |= {"row_check": self.row_check != "all", "output.extracts": self.output.extracts}
        by_key |= {f"{r}.{name}": getattr(self.side(r), name) for r in ROLES for name in ("arrived_at", "updated_at")}
        for setting in (setting for setting, given in by_key.items() if given):
            raise ValueError(f"{setting}: it is for sides that share a key, and not for `matching`: remove it")
        for name in (name for name, column in (self.columns or {}).items() if column and column.tolerance):
            raise ValueError(f"columns.{name}.tolerance: with `matching`, give it to a rule")
        return self

    @model_validator(mode="after")
    def _summary_consistent(self) -> Self:
        aggregates = {
            name: entry.aggregate for name, entry in (self.columns or {}).items() if entry and entry.aggregate
        }
        roles = [role for role in ROLES if self.side(role).summarize]
        if bool(roles) != bool(aggregates):
            raise ValueError("give the side of detail `summarize: true`, and each of its totals an `aggregate`")
        if not roles:
            return self
        for name in (name for name in self.columns or () if (name in self.key) == (name in aggregates)):
            raise ValueError(f"columns.{name}: with `summarize`, it is either in the `key` or has an `aggregate`")
        others = {name: getattr(self, name) for name in ("matching", "repeats", "stream")}
        others |= {f"{role}.arrived_at": self.side(role).arrived_at for role in roles}
        for setting in (setting for setting, given in others.items() if given):
            raise ValueError(f"{setting}: it is for single rows, and cannot go with `summarize`: remove it")
        if "running_sum" in aggregates.values() and self.period not in self.key:
            raise ValueError("aggregate: a running_sum needs a `period` that is a part of the `key`")
        return self

    @property
    def patterned_columns(self) -> list[str]:
        """List the columns that the rules of `matching` look at. One side may lack them."""
        return [name for rule in self.matching or () for role in ROLES for name in rule.like(role)]

    @property
    def masks(self) -> bool:
        return any(column and column.mask for column in (self.columns or {}).values())

    @property
    def key_mask(self) -> KeyMask | None:
        parts = tuple(bool((column := (self.columns or {}).get(name)) and column.mask) for name in self.key)
        return KeyMask(secret, parts) if any(parts) and (secret := self.output.mask_bytes) else None

    def named_columns(self) -> dict[str, tuple[str, ...]]:
        single = {"period": self.period, "currency": self.currency, "account": self.account}
        named = {"key": self.key, "segments": self.segments} | {k: (v,) for k, v in single.items() if v}
        if self.matching:
            named["matching"] = tuple(dict.fromkeys(name for rule in self.matching for name in rule.same))
        return named | ({"amount": self.amounts} if self.amounts else {})

    @property
    def amounts(self) -> tuple[str, ...]:
        return (self.amount,) if isinstance(self.amount, str) else self.amount or ()

    @property
    def recheck_every(self) -> int:
        """A control that does not compare all of today's rows does not do so for earlier days either, unless asked."""
        usual = RECHECK_DAYS if self.row_check == "all" else 0
        return usual if self.recheck_days is None else self.recheck_days

    @property
    def recheck_budget(self) -> int:
        """How many rows of passed days a daily run reads again, beside the days whose turn it is."""
        if self.recheck_days == 0:
            return 0
        usual = RECHECK_ROWS if self.recheck_every else 0
        return usual if self.recheck_rows is None else self.recheck_rows

    @property
    def allows_wrong_rows(self) -> bool:
        return bool(self.waivers or self.thresholds.rows)

    @property
    def allows_differences(self) -> bool:
        """Whether a day can pass although its two sides are not the same."""
        return self.allows_wrong_rows or self.allows_unexplained_money

    @property
    def allows_unexplained_money(self) -> bool:
        """Whether a day can pass with differences that count towards its sums. Waived ones do not."""
        return bool(self.thresholds.rows) or any(each and each.tolerance for each in (self.columns or {}).values())

    @property
    def file_sides(self) -> list[Role]:
        return [role for role in ROLES if self.side(role).capabilities.files]

    @property
    def totalled_side(self) -> Role:
        """The side whose totals a close signs: the source, unless only the target outlasts the archiving of files."""
        return "target" if self.file_sides == ["source"] else "source"

    def side(self, role: Role) -> SideOptions:
        return self.source if role == "source" else self.target

    def without_secrets(self) -> JsonObject:
        """Every setting in force, defaults included, as the evidence holds it."""
        settings = self.model_dump(mode="json", by_alias=True, exclude_none=True)
        return settings | ({"key_mask": mask.name} if (mask := self.key_mask) else {})
