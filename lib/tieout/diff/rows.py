"""Rows inside an engine. The rules are written against this, once for every engine."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, Literal, Self

from tieout.sql.engines.dialect import EngineDialect

Returns = Literal["boolean", "string"]


class Rows(ABC):
    """Expressions are in the SQL that the engines share, or else come from `dialect`."""

    dialect: ClassVar[EngineDialect]

    @property
    @abstractmethod
    def columns(self) -> list[str]: ...

    @abstractmethod
    def select(self, *items: str) -> Self: ...

    @abstractmethod
    def where(self, condition: str) -> Self: ...

    @abstractmethod
    def calling(
        self, function: Callable[..., object], returns: Returns, arguments: Mapping[str, Sequence[str]]
    ) -> Self:
        """Adds or replaces each named column with a Python function's result for its expressions.

        The function must be a nested one, so that it is sent by value and executors need no tieout."""

    def without(self, *names: str) -> Self:
        return self.select(*(name for name in self.columns if name not in names))
