"""What kept one control of a project from its work. It stops no other."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from tieout.connectors.failure import cause_of
from tieout.model.record import JsonObject
from tieout.project.members import Member

_T = TypeVar("_T")
_READERS = 8


@dataclass(frozen=True)
class StoppedControl:
    control_id: str
    error: BaseException

    @property
    def cause(self) -> str:
        return cause_of(self.error)

    def document(self) -> JsonObject:
        return {"control_id": self.control_id, "status": "error", "error": self.cause}


def for_each(members: Iterable[Member], work: Callable[[Member], _T]) -> list[_T | StoppedControl]:
    """Work that reads no side, on several controls at once, since their evidence may be far away."""

    def attempt(member: Member) -> _T | StoppedControl:
        try:
            return work(member)
        except Exception as error:
            return StoppedControl(member.name, error)

    pool = ThreadPoolExecutor(_READERS)
    try:
        return list(pool.map(attempt, members))
    finally:
        pool.shutdown(cancel_futures=True)
