"""The two addresses that `init` and `diff` are given, as the settings of two sides."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Self

from tieout.connectors.connector import Address, Proposal
from tieout.connectors.registry import propose
from tieout.control.references import escaped
from tieout.engines.choice import Engines
from tieout.model.plan import ROLES, Role
from tieout.model.verdict import EngineName
from tieout.onboarding.profile import Profile, TableProfiler
from tieout.run.jars import jar_names, jar_sets
from tieout.runtime.spark import LazySpark


@dataclass(frozen=True)
class Addresses:
    proposals: Mapping[Role, Proposal]
    settings: Mapping[Role, Mapping[str, object]]  # with their passwords
    folder: Path
    spark: LazySpark

    @classmethod
    def of(cls, given: Sequence[tuple[str, str | None]], folder: Path, where: str | None = None) -> Self:
        """`given` are each side's address and table."""
        found = {role: propose(Address(role, *each, folder)) for role, each in zip(ROLES, given, strict=True)}
        settings = {
            role: {
                **side.settings,
                **{name: escaped(text) for name, text in (("password", side.password), ("where", where)) if text},
            }
            for role, side in found.items()
        }
        return cls(
            found, settings, folder, LazySpark(jar_sets(jar_names({str(r): own for r, own in settings.items()})))
        )

    def profile(self, key: Sequence[str], engine: EngineName, today: date, *, unconfirmed: bool = False) -> Profile:
        with self.spark.borrowed():
            return Engines(engine, self.spark).run(
                lambda own: TableProfiler(
                    self.settings,
                    self.folder,
                    self.spark,
                    own,
                    today,
                    key,
                    unconfirmed=unconfirmed,
                    any_shape=not unconfirmed,
                ).best()
            )
