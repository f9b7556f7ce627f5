"""`tieout init` on two schemas or a dbt manifest: pairs the tables, and writes a project of their controls."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tieout.connectors.connector import Opening, Proposal
from tieout.connectors.registry import open_side
from tieout.connectors.snapshot import Table
from tieout.control.references import escaped
from tieout.control.sides import TableOrQuery
from tieout.engines.choice import Engines
from tieout.errors import ControlError, TieoutError
from tieout.model.plan import ROLES, Role
from tieout.model.record import Record
from tieout.model.verdict import EngineName
from tieout.onboarding import pairing, writing
from tieout.onboarding.addresses import Addresses
from tieout.onboarding.dbt import by_lineage
from tieout.onboarding.pairing import Candidate
from tieout.onboarding.study import Student, Study, draft_of
from tieout.onboarding.writing import yaml_text
from tieout.sql.user_sql import written_name

log = logging.getLogger(__name__)
_CONNECTIONS: dict[Role, str] = {"source": "app", "target": "warehouse"}
_FOLDER = "controls"


class ProposedControl(Record):
    control_id: str
    file: str
    source: str
    target: str
    proposals: tuple[str, ...]


class LeftOut(Record):
    side: Role
    table: str
    why: str


class InitialisedProject(Record):
    file: str
    controls: tuple[ProposedControl, ...]
    left_out: tuple[LeftOut, ...]
    secrets: tuple[str, ...]  # the files to keep private
    independent: bool


@dataclass(frozen=True)
class _Pair:
    source: Table
    target: Table
    study: Study


class _Surveyor:
    def __init__(self, addresses: Addresses, engine: EngineName) -> None:
        self._addresses, self._engines = addresses, Engines(engine, addresses.spark)
        self.tables: dict[Role, dict[Table, str]] = {role: dict(self._listed(role)) for role in ROLES}  # as written
        self.reasons: dict[Table, str] = {}  # why a table of the source has no control

    def _listed(self, role: Role) -> Iterator[tuple[Table, str]]:
        settings = draft_of(self._addresses.settings, self._addresses.folder).side(role)
        if not isinstance(settings, TableOrQuery):
            raise ControlError(f"--{role}: a schema or a manifest needs a database or `catalog:`, and not files")
        side = open_side(settings, Opening(role, self._addresses.spark))
        try:
            yield from ((table, written_name(table, side.connection.dialect)) for table in side.snapshot.tables())
        finally:
            side.snapshot.release()

    def pair(self, source: Table, candidates: Sequence[Candidate]) -> _Pair | None:
        """The first candidate in which the sampled rows turn up. Failing that, one that has its name and its key."""
        empty, self.reasons[source] = None, "no table of the target is named like it"
        for each in candidates:
            log.info("looking at %s against %s", self.tables["source"][source], self.tables["target"][each.table])
            try:
                found = _Pair(source, each.table, self._study(source, each))
            except TieoutError as error:
                self.reasons[source] = f"against {self.tables['target'][each.table]}: {error}"
                continue
            if found.study.key.pairs:
                return found
            self.reasons[source] = f"{self.tables['target'][each.table]} has none of its sampled rows"
            empty = empty or (found if pairing.is_named_after(each.table.name, source) else None)
        return empty

    def _study(self, source: Table, candidate: Candidate) -> Study:
        addresses, tables = self._addresses, dict(zip(ROLES, (source, candidate.table), strict=True))
        sides = {role: {**addresses.settings[role], "table": self.tables[role][tables[role]]} for role in ROLES}
        return self._engines.run(
            lambda engine: Student(sides, addresses.folder, addresses.spark, engine, (), candidate.key).best()
        )


def initialise_project(
    out: Path, texts: Sequence[str], schemas: Sequence[str | None], dbt: Path | None, engine: EngineName
) -> InitialisedProject:
    folder = out.resolve().parent
    for taken in (out, *(folder / _FOLDER).glob("*.yaml")):
        if taken.exists():
            raise ControlError(f"{taken} exists: move it away, or give an --out in another folder")
    addresses = Addresses.of([(text, "unnamed") for text in texts], folder)
    with addresses.spark.borrowed():
        surveyor = _Surveyor(addresses, engine)
        sources, targets = (
            pairing.in_schema(list(surveyor.tables[role]), schema, role) if schema else list(surveyor.tables[role])
            for role, schema in zip(ROLES, schemas, strict=True)
        )
        wanted = (
            by_lineage(dbt, sources, targets, only_in_dbt=not schemas[0]) if dbt else pairing.by_name(sources, targets)
        )
        pairs = [pair for source, candidates in wanted.items() if (pair := surveyor.pair(source, candidates))]
    if not pairs:
        why = "".join(
            f"\n{surveyor.tables['source'][table]}: {why}" for table, why in list(surveyor.reasons.items())[:5]
        )
        raise ControlError(f"found no pair of tables: give --source-table and --target-table for one at a time{why}")
    found, private = writing.keep_secrets(out, addresses.proposals)
    (folder / _FOLDER).mkdir(exist_ok=True)
    controls = list(_write_controls(folder, pairs, surveyor.tables))
    left_out, shared = list(_left_out(surveyor, pairs)), any(pair.study.shared for pair in pairs)
    out.write_text(_project_text(out.stem, found, left_out, shared), encoding="utf-8")
    return InitialisedProject(
        file=str(out), controls=tuple(controls), left_out=tuple(left_out), secrets=private, independent=not shared
    )


def _write_controls(
    folder: Path, pairs: Sequence[_Pair], names: Mapping[Role, Mapping[Table, str]]
) -> Iterator[ProposedControl]:
    stems: set[str] = set()
    for pair in pairs:
        stem = re.sub(r"[^a-z0-9]+", "-", pair.source.name.lower()).strip("-")[:80] or "table"
        stem = f"{stem}-{len(stems)}" if stem in stems else stem
        stems.add(stem)
        source, target, study = names["source"][pair.source], names["target"][pair.target], pair.study
        sides = {role: Proposal({"table": escaped(name)}) for role, name in zip(ROLES, (source, target), strict=True)}
        if study.is_sparse:
            study = replace(study, roles={role: entry for role, entry in study.roles.items() if role != "period"})
        lines = [
            writing.ABOUT_PROPOSALS,
            f"control_id: CTL-{stem.upper()}",
            *writing.sides(sides, study),
            *writing.body(study),
        ]
        lines += [] if "period" in study.roles else ["# With no `period`, `tieout daily` checks the whole table."]
        (folder / _FOLDER / f"{stem}.yaml").write_text("\n".join(lines) + "\n", encoding="utf-8")
        yield ProposedControl(
            control_id=f"CTL-{stem.upper()}",
            file=f"{_FOLDER}/{stem}.yaml",
            source=source,
            target=target,
            proposals=writing.proposals_in(lines),
        )


def _left_out(surveyor: _Surveyor, pairs: Sequence[_Pair]) -> Iterator[LeftOut]:
    """The other tables of the schemas that the controls read."""
    for role in ROLES:
        used = {getattr(pair, role) for pair in pairs}
        schemas = {table.schema for table in used} | {table.schema for table in surveyor.reasons if role == "source"}
        for table, name in surveyor.tables[role].items():
            if table.schema in schemas and table not in used:
                other = (
                    "it is not among dbt's sources" if role == "source" else "no table of the source is paired with it"
                )
                yield LeftOut(
                    side=role, table=name, why=surveyor.reasons.get(table, other) if role == "source" else other
                )


def _project_text(stem: str, sides: Mapping[Role, Proposal], left_out: Sequence[LeftOut], shared: bool) -> str:
    lines = ["connections:"]
    for role, name in _CONNECTIONS.items():
        own = {setting: value for setting, value in sides[role].settings.items() if setting != "table"}
        lines += [
            f"  {name}:  # {writing.MEANINGS[role]}",
            *(f"    {key}: {yaml_text(value)}" for key, value in own.items()),
        ]
        lines += [f"    # proposal: {sides[role].remark}"] if sides[role].remark else []
    defaults = [f"{role}: {{connection: {name}}}" for role, name in _CONNECTIONS.items()]
    defaults += [*(writing.WAIVER if shared else ()), *writing.policy(stem)]
    defaults += ['# alerts: {notify: ["${SLACK_URL}"]}  # Apprise addresses']
    lines += ["defaults:  # a control's own settings are merged over these", *(f"  {line}" for line in defaults)]
    lines += ["controls:", f"  - {_FOLDER}/*.yaml"]
    lines += ["left_out:  # these have no control. `tieout check` names any other table that has none"] * bool(left_out)
    for role, name in _CONNECTIONS.items():
        tables = [
            f"    - {yaml_text(each.table)}  # {writing.one_line(each.why)}" for each in left_out if each.side == role
        ]
        lines += [f"  {name}:", *tables] if tables else []
    return "\n".join(lines) + "\n"
