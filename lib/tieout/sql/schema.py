"""What a side holds, and how a control's names and expressions find their place in it."""

import difflib
from collections.abc import Callable
from dataclasses import dataclass

from tieout.errors import ControlError
from tieout.model.plan import ColumnType, Operand, Role
from tieout.sql.dialect import Dialect
from tieout.sql.user_sql import enclosed, unquoted


def loosely(name: str) -> str:
    """A name without its letter case, and with a heading's spaces as underscores."""
    return "_".join(name.casefold().replace("-", " ").split())


@dataclass(frozen=True)
class Schema:
    role: Role
    dialect: Dialect
    zone: str
    columns: dict[str, ColumnType]
    type_of: Callable[[str], ColumnType]

    def find(self, name: str) -> str | None:
        """The stored name: the exact one, or else the only one that differs just in case. Quotes mean exact."""
        if name in self.columns:
            return name
        if exact := unquoted(name):
            return exact if exact in self.columns else None
        near = [stored for stored in self.columns if loosely(stored) == loosely(name)]
        if len(near) > 1:
            raise ControlError(f"the {self.role} has the columns {' and '.join(near)}: spell {name!r} as one of them")
        return near[0] if near else None

    def column(self, name: str, setting: str) -> Operand:
        stored = self.find(name)
        if stored is None:
            close = difflib.get_close_matches(loosely(name), [loosely(stored) for stored in self.columns], n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"it has {', '.join(list(self.columns)[:40])}"
            raise ControlError(f"{setting}: the {self.role} has no column {name!r}: {hint}")
        operand = Operand(self.dialect.quote(stored), self.columns[stored], self.zone, stored_as=stored)
        self.dialect.require_known(operand)
        return operand

    def expression(self, sql: str, setting: str) -> Operand:
        self.dialect.require_users_sql(setting)
        sql = enclosed(sql, self.dialect, setting)
        try:
            return Operand(sql, self.type_of(sql), self.zone)
        except ControlError as error:
            raise ControlError(f"{setting}: {error}") from None
