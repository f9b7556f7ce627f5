"""What a side holds, and how a control's names and expressions find their place in it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from tieout.errors import ControlError
from tieout.model.currencies import may_be_one
from tieout.model.plan import ColumnType, Kind, Operand, Role
from tieout.model.words import did_you_mean
from tieout.sql.dialect import Dialect
from tieout.sql.user_sql import columns_not_truncated, enclosed, unquoted

CURRENCY_NAMES = ("currency", "currency_code", "ccy")


def loosely(name: str) -> str:
    """A name without its letter case, and with a heading's spaces as underscores."""
    return "_".join(name.casefold().replace("-", " ").split())


@dataclass(frozen=True)
class WantedTypes:
    """What a control asks of a side whose columns have no types yet. Columns go by their stored names."""

    kinds: Mapping[str, Kind]
    key: tuple[str, ...] = ()
    amount: tuple[str, ...] = ()  # one column, or the credit and the debit
    currency: str | None = None  # of the amount
    parts: Mapping[str, str] = field(default_factory=dict)  # of amounts in two columns: credit, debit, size or sign
    sql: Mapping[str, tuple[str, bool]] = field(default_factory=dict)  # by setting, with whether it gives a number
    guess_the_rest: bool = False  # from the first rows. If not, the columns with no kind are text


@dataclass(frozen=True)
class Schema:
    role: Role
    dialect: Dialect
    zone: str
    columns: dict[str, ColumnType]
    type_of: Callable[[str], ColumnType]
    can_query: bool = True  # if not, `type_of` knows nothing yet
    likely: Mapping[str, Kind] = field(default_factory=dict)  # for untyped columns: a kind that loses nothing
    repeated: tuple[str, ...] = ()  # headings of several columns, which go by `name (1)`, `name (2)` and so on
    heading_at: str | None = None  # set if the names may be a row of data, which no message may list

    def find(self, name: str) -> str | None:
        """The stored name: the exact one, or else the only one that differs just in case. Quotes mean exact."""
        if name in self.columns:
            return name
        if twice := [each for each in self.repeated if loosely(each) == loosely(unquoted(name) or name)]:
            raise ControlError(
                f"two columns of the {self.role} are headed {twice[0]!r}: under `columns`, "
                f"name the one that you mean as '{twice[0]} (1)' or '{twice[0]} (2)'"
            )
        if exact := unquoted(name):
            return exact if exact in self.columns else None
        near = [stored for stored in self.columns if loosely(stored) == loosely(name)]
        if len(near) > 1:
            raise ControlError(f"the {self.role} has the columns {' and '.join(near)}: spell {name!r} as one of them")
        return near[0] if near else None

    @property
    def readable(self) -> list[str]:
        return list(self.columns)

    def stored_name(self, name: str, setting: str) -> str:
        stored = self.find(name)
        if stored is None:
            close = did_you_mean(loosely(name), map(loosely, self.columns))
            listed = f"it has {', '.join(list(self.columns)[:40])}"
            hint = close or (f"see its heading, {self.heading_at}" if self.heading_at else listed)
            raise ControlError(f"{setting}: the {self.role} has no column {name!r}: {hint}")
        return stored

    def column(self, name: str, setting: str) -> Operand:
        stored = self.stored_name(name, setting)
        operand = Operand(self.dialect.column(stored), self.columns[stored], self.zone, stored_as=stored)
        self.dialect.require_known(operand)
        return operand

    def expression(self, sql: str, setting: str) -> Operand:
        self.dialect.require_users_sql(setting)
        sql = enclosed(sql, self.dialect, setting)
        finer = [name for name, own in self.columns.items() if own.finer]
        if seen := [name for name in finer if name.casefold() in columns_not_truncated(sql, self.dialect)]:
            raise ControlError(
                f"{setting}: {seen[0]} has nanoseconds, which SQL would drop: compare the column by its name, "
                "or say how to cut it, with date_trunc or to_date"
            )
        try:
            return Operand(sql, self.type_of(sql), self.zone)
        except ControlError as error:
            raise ControlError(f"{setting}: {error}") from None


def require_one_currency(name: str, types: Sequence[ColumnType]) -> None:
    """Raises if the amounts of an entry of `columns` are written with signs of different currencies."""
    signs = list(dict.fromkeys(each.currency for each in types if each.currency))
    if not may_be_one(signs):
        raise ControlError(
            f"columns.{name}: its amounts are written with {' and with '.join(signs)}, which are different currencies: "
            "fix the file, or give `as: text`"
        )
