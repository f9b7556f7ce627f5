"""A kind of side: all that the rest of tieout needs to know of it."""

import importlib
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

from tieout.control.sides import SideOptions
from tieout.errors import ControlError
from tieout.model.environment import Sizes
from tieout.model.plan import Role
from tieout.model.record import JsonObject
from tieout.runtime.duck import LazyDuck
from tieout.runtime.jars import SparkInstall
from tieout.runtime.location import Location
from tieout.runtime.spark import LazySpark

if TYPE_CHECKING:
    from tieout.connectors.side import Side
    from tieout.sql.repair import RepairTarget

_S = TypeVar("_S", bound=SideOptions)


@dataclass(frozen=True)
class Opening:
    """What a side may need beside its settings."""

    role: Role
    spark: LazySpark
    scratch: Location | None = None  # a folder that executors can read; with none, only the driver may read the side
    expected: Collection[str] = ()  # names that its columns are likely to have
    sizes: Sizes = field(default_factory=Sizes)
    quotable: Collection[str] | None = None  # the columns whose cells a message may quote; None for all
    duck: LazyDuck | None = None  # with the embedded engine
    mentions: str | None = None  # all that the control says of its columns; None if it may compare any

    def may_use(self, column: str) -> bool:
        return self.mentions is None or _letters(column) in _letters(self.mentions)


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())


class OpenChoiceError(ControlError):
    """A file cannot be read as the settings stand. `tieout init` tries each of the `choices` of further ones."""

    def __init__(self, message: str, choices: Sequence[Mapping[str, object]] = ()) -> None:
        super().__init__(message)
        self.choices = choices


@dataclass(frozen=True)
class Address:
    """A side as `tieout init` was given it."""

    role: Role
    text: str
    table_option: str | None
    folder: Path  # where the control will be

    @property
    def scheme(self) -> str:
        return self.text.removeprefix("jdbc:").partition(":")[0]

    @property
    def table(self) -> str:
        if not self.table_option:
            raise ControlError(
                f"give --{self.role}-table; `init` also takes --{self.role}-schema, for all of its tables"
            )
        return self.table_option

    @property
    def variable(self) -> str | None:
        """A reference to an environment variable that holds the whole address, if one does."""
        names = [name for name, value in os.environ.items() if value == self.text and name != "_"]
        return f"${{{min(names)}}}" if names else None

    @property
    def on_s3(self) -> bool:
        return self.text.startswith("s3://")

    @property
    def path(self) -> str | None:
        """The path as the control should have it, or None if there is no such file or folder."""
        if self.on_s3:
            return self.text
        there = "://" not in self.text and (Path(self.text).exists() or re.search(r"[*?\[]", self.text))
        return os.path.relpath(self.text, self.folder) if there else None


@dataclass(frozen=True)
class Proposal:
    """The settings that an address stands for."""

    settings: Mapping[str, object]
    password: str | None = None  # apart, since the control must not hold it
    remark: str | None = None  # for the control's author
    sure: bool = True  # if not, it is used only when no other kind knows the address


class Connector(ABC, Generic[_S]):
    """Every command loads these, so each imports its driver only when a side is opened."""

    name: ClassVar[str]  # the side's `type`
    settings: type[_S]
    hints: ClassVar[Mapping[str, str]] = {}  # what to do about the errors that match each pattern
    address_form: ClassVar[str] = "a file or folder"

    @abstractmethod
    def open(self, settings: _S, opening: Opening) -> "Side":
        """Builds the side. It connects to nothing yet."""

    @abstractmethod
    def propose(self, address: Address) -> Proposal | None:
        """The settings for `tieout init`, or None if the address is not of this kind."""

    def repair_target(self, settings: JsonObject) -> "RepairTarget | None":
        """How `tieout repair` writes for a target with these sealed settings, if it can."""
        return None

    def jars(self, spark: SparkInstall) -> list[str]:
        """The Maven coordinates of what Spark needs to read it."""
        return []

    def jar_names(self, settings: Mapping[str, object]) -> set[str]:
        """Name the sets of jars, or give the Maven coordinates, that a side with these written settings needs."""
        return {self.name}


def require_driver(module: str, extra: str, setting: str | None = None) -> None:
    try:
        importlib.import_module(module)
    except ImportError:
        raise ControlError(f"`{setting or f'type: {extra}'}` needs its driver: pip install 'tieout[{extra}]'") from None


def with_hint(message: str, *hints: Mapping[str, str]) -> str:
    hint = next((hint for each in hints for pattern, hint in each.items() if re.search(pattern, message)), None)
    return f"{message} ({hint})" if hint else message
