"""`tieout init` on two schemas or a dbt manifest: pairs the tables, and writes a project of their controls."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import chain, count
from pathlib import Path

from tieout.connectors.connector import Proposal
from tieout.connectors.snapshot import Table
from tieout.engines.choice import Engines
from tieout.errors import ControlError, TieoutError
from tieout.model.plan import ROLES, Role
from tieout.model.record import Record
from tieout.model.verdict import EngineName
from tieout.onboarding import pairing, writing
from tieout.onboarding.addresses import Addresses
from tieout.onboarding.dbt import by_lineage
from tieout.onboarding.pairing import Candidate
from tieout.onboarding.places import Place, first_delta_table
from tieout.onboarding.profile import Profile, TableProfiler
from tieout.onboarding.writing import yaml_text
from tieout.runtime.spark import LazySpark

log = logging.getLogger(__name__)
_CONNECTIONS: dict[Role, str] = {"source": "app", "target": "warehouse"}
_FOLDER = "controls"


class ProposedControl(Record):
    control_id: str
    file: str
    source: str
    target: str
    proposals: tuple[str, ...]
    not_compared: tuple[str, ...]  # the source's columns that nothing in the target is like
    doubts: tuple[str, ...]  # why the target may be the wrong table
    has_period: bool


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
    profile: Profile
    doubts: Sequence[str]  # why the target may be the wrong table


class _TablePairer:
    """Finds the copy of each table of the source, among the tables that may be one."""

    def __init__(
        self, places: Mapping[Role, Place], folder: Path, engines: Engines, spark: LazySpark, today: date
    ) -> None:
        self.places, self._folder, self._engines, self._spark, self._today = places, folder, engines, spark, today
        self.reasons: dict[Table, str] = {}  # why a table of the source has no control

    def pair(self, source: Table, candidates: Sequence[Candidate]) -> _Pair | None:
        """Take the first candidate that has some of the source's rows, or that has its name and its key.

        So a mart that has lost its rows is paired, and fails. It does not give way to a staging table that has them.
        """
        self.reasons[source], passed_over = "no table of the target is named like it", list[str]()
        for each in candidates:
            name = self.places["target"].names[each.table]
            log.info("looking at %s against %s", self.places["source"].names[source], name)
            try:
                profile = self._profile(source, each)
            except TieoutError as error:
                self.reasons[source] = f"against {name}: {error}"
            else:
                if profile.key.pairs or each.is_named_after_it:
                    twins = (t.table for t in candidates if t.table != each.table and t.table.name == each.table.name)
                    others = [f"{self.places['target'].names[twin]} has the same name" for twin in twins]
                    return _Pair(source, each.table, profile, [*each.doubts, *passed_over, *others])
                self.reasons[source] = f"{name} has none of its sampled rows"
            passed_over += [f"{name} was passed over, as no key pairs its rows"] * each.is_named_after_it
        return None

    def _profile(self, source: Table, candidate: Candidate) -> Profile:
        sides = {
            role: self.places[role].side(table) for role, table in zip(ROLES, (source, candidate.table), strict=True)
        }
        return self._engines.run(
            lambda engine: TableProfiler(
                sides,
                self._folder,
                self._spark,
                engine,
                self._today,
                (),
                candidate.key,
                is_a_copy=candidate.has_each_row_once(source),
            ).best()
        )


def initialise_project(
    out: Path, texts: Sequence[str], schemas: Sequence[str | None], dbt: Path | None, engine: EngineName, today: date
) -> InitialisedProject:
    """`texts` and `schemas` are the source's and the target's."""
    folder = out.resolve().parent
    for taken in (out, *(folder / _FOLDER).glob("*.yaml")):
        if taken.exists():
            raise ControlError(f"{taken} exists: move it away, or give an --out in another folder")
    addresses = Addresses.of([(first_delta_table(text) or text, "unnamed") for text in texts], folder)
    with addresses.spark.borrowed():
        places = {role: Place.of(role, text, addresses) for role, text in zip(ROLES, texts, strict=True)}
        sources, targets = (places[role].tables_in(schema) for role, schema in zip(ROLES, schemas, strict=True))
        if dbt:
            wanted = by_lineage(dbt, sources, targets, texts[1], only_in_dbt=not schemas[0])
        else:
            wanted = pairing.by_name(sources, targets)
        pairer = _TablePairer(places, folder, Engines(engine, addresses.spark), addresses.spark, today)
        pairs = [pair for source, candidates in wanted.items() if (pair := pairer.pair(source, candidates))]
    if not pairs:
        why = "".join(f"\n{places['source'].names[table]}: {why}" for table, why in list(pairer.reasons.items())[:5])
        raise ControlError(f"found no pair of tables: give --source-table and --target-table for one at a time{why}")
    connected = {role: addresses.proposals[role] for role in ROLES if not places[role].is_a_folder}
    connections, private = writing.keep_secrets(out, connected)
    (folder / _FOLDER).mkdir(exist_ok=True)
    controls = list(_write_controls(folder, pairs, places))
    left_out, shared = list(_left_out(pairer, pairs)), any(pair.profile.shared for pair in pairs)
    out.write_text(_project_text(out.stem, connections, left_out, shared), encoding="utf-8")
    return InitialisedProject(
        file=str(out), controls=tuple(controls), left_out=tuple(left_out), secrets=private, independent=not shared
    )


def _write_controls(folder: Path, pairs: Sequence[_Pair], places: Mapping[Role, Place]) -> Iterator[ProposedControl]:
    stems: set[str] = set()
    for pair in pairs:
        stem = re.sub(r"[^a-z0-9]+", "-", pair.source.name.lower()).strip("-")[:80] or "table"
        stem = next(each for each in chain([stem], (f"{stem}-{n}" for n in count(2))) if each not in stems)
        stems.add(stem)
        doubt = f"check that this is the right table: {'; '.join(pair.doubts)}" if pair.doubts else None
        sides: dict[Role, Proposal] = {
            "source": Proposal(places["source"].own_settings(pair.source, "../")),
            "target": Proposal(
                places["target"].own_settings(pair.target, "../"), remark=doubt and writing.one_line(doubt)
            ),
        }
        lines = [
            writing.ABOUT_PROPOSALS,
            f"control_id: CTL-{stem.upper()}",
            *writing.sides(sides, pair.profile),
            *writing.body(pair.profile),
        ]
        (folder / _FOLDER / f"{stem}.yaml").write_text("\n".join(lines) + "\n", encoding="utf-8")
        yield ProposedControl(
            control_id=f"CTL-{stem.upper()}",
            file=f"{_FOLDER}/{stem}.yaml",
            source=places["source"].names[pair.source],
            target=places["target"].names[pair.target],
            proposals=writing.proposals_in(lines),
            not_compared=tuple(pair.profile.left.get("source", ())),
            doubts=tuple(pair.doubts),
            has_period="period" in pair.profile.roles and not pair.profile.not_daily,
        )


def _left_out(pairer: _TablePairer, pairs: Sequence[_Pair]) -> Iterator[LeftOut]:
    """Yield the other tables of the schemas that the controls read."""
    for role in ROLES:
        used, reasons = {getattr(pair, role) for pair in pairs}, pairer.reasons if role == "source" else {}
        schemas = {table.schema for table in (*used, *reasons)}
        other = "it is not among dbt's sources" if role == "source" else "no table of the source is paired with it"
        for table, name in pairer.places[role].names.items():
            if table.schema in schemas and table not in used:
                yield LeftOut(side=role, table=name, why=reasons.get(table, other))


def _project_text(stem: str, sides: Mapping[Role, Proposal], left_out: Sequence[LeftOut], shared: bool) -> str:
    """`sides` are those that have a connection. A folder of Delta tables has none."""
    lines, names = ["connections:"] * bool(sides), {role: _CONNECTIONS[role] for role in sides}
    for role, name in names.items():
        own = {setting: value for setting, value in sides[role].settings.items() if setting != "table"}
        lines += [
            f"  {name}:  # {writing.MEANINGS[role]}",
            *(f"    {key}: {yaml_text(value)}" for key, value in own.items()),
        ]
        lines += [f"    # proposal: {sides[role].remark}"] if sides[role].remark else []
    defaults = [f"{role}: {{connection: {name}}}" for role, name in names.items()]
    defaults += [*(writing.WAIVER if shared else ()), *writing.policy(stem)]
    defaults += ['# alerts: {notify: ["${SLACK_URL}"]}  # Apprise addresses']
    lines += ["defaults:  # a control's own settings are merged over these", *(f"  {line}" for line in defaults)]
    lines += ["controls:", f"  - {_FOLDER}/*.yaml"]
    if any(each.side in names for each in left_out):
        lines.append("left_out:  # these have no control. `tieout check` names any other table that has none")
    for role, name in names.items():
        tables = [
            f"    - {yaml_text(each.table)}  # {writing.one_line(each.why)}" for each in left_out if each.side == role
        ]
        lines += [f"  {name}:", *tables] if tables else []
    lines += [
        writing.one_line(f"# The {each.side}'s {each.table} has no control: {each.why}")
        for each in left_out
        if each.side not in names
    ]
    return "\n".join(lines) + "\n"
