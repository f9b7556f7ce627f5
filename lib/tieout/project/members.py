"""From the name of a file to the controls in it. A control's own file is read as a project of one, with no roster."""

import os
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tieout.control.control import Control, Policy
from tieout.control.project import MAX_CONTROLS, ProjectFile, inherited, is_project, parse_project, settings_of
from tieout.errors import ControlError
from tieout.model.key_mask import KeyMask
from tieout.model.plan import Role
from tieout.model.record import JsonObject
from tieout.model.words import did_you_mean
from tieout.run.jars import jar_names, jar_sets
from tieout.run.loading import checked_control, checked_policy, masked_key_of, read_control_file
from tieout.runtime.location import Location
from tieout.runtime.parcel import as_typed, matching
from tieout.runtime.spark import LazySpark

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

PROJECT = "(project)"  # in place of a control's id, in what concerns the project itself


@dataclass(frozen=True)
class Member:
    """A control as it is written. No secret is looked up until `control` or `policy` is called."""

    control_id: str | None  # None if its file cannot be read far enough to tell
    written_in: str
    origin: str  # how a command names it
    folder: Path
    settings: JsonObject = field(default_factory=dict)
    connections: Mapping[Role, str] = field(default_factory=dict)
    problem: str | None = None

    @property
    def name(self) -> str:
        return self.control_id or self.written_in

    @property
    def tags(self) -> list[str]:
        tags = self.settings.get("tags") or []
        return [str(tag) for tag in (tags if isinstance(tags, list | tuple) else [tags])]

    def control(self) -> Control:
        return checked_control(self._sound(), self.folder, self.written_in).named(self.origin)

    def policy(self, *, delivers: bool = False) -> Policy:
        return checked_policy(self._sound(), self.folder, self.written_in, delivers=delivers).named(self.origin)

    def key_mask(self) -> KeyMask | None:
        """Return the mask, for a command that takes or prints a key. Only a control whose key is masked needs its
        secret for this."""
        return masked_key_of(self._sound(), self.folder)

    def _sound(self) -> JsonObject:
        if self.problem:
            raise ControlError(self.problem)
        return self.settings


@dataclass(frozen=True)
class Project:
    origin: str
    folder: Path
    file: ProjectFile | None  # None for a control's own file
    members: tuple[Member, ...]
    select: tuple[str, ...] = ()
    patterns: Mapping[str, list[str]] = field(default_factory=dict)  # the files that each has matched

    @property
    def name(self) -> str:
        return (self.file and (self.file.description or self.file.project_id)) or Path(self.origin).name

    @property
    def in_commands(self) -> str:
        return shlex.quote(self.origin)

    @cached_property
    def selected(self) -> list[Member]:
        """List the members with an id or a tag in `select`. One that cannot be read may have any tag, so each tag
        selects it."""
        wanted, ids = set(self.select), {member.name for member in self.members}
        known = ids | {tag for member in self.members for tag in member.tags}
        if unknown := sorted(wanted - known):
            broken = next((member.problem for member in self.members if member.problem), None)
            fix = did_you_mean(unknown[0], known) or broken or "`tieout status` lists them"
            raise ControlError(f"--select: {self.origin} has no control or tag {unknown[0]!r}: {fix}")
        return [
            member
            for member in self.members
            if not wanted or wanted & {member.name, *member.tags} or (member.problem and wanted - ids)
        ]

    def only(self) -> Member:
        """The control of a command that takes just one."""
        if len(self.selected) != 1:
            raise ControlError(f"this is about one control of {self.origin}: name it with --select CONTROL_ID")
        return self.selected[0]

    @property
    def jar_names(self) -> set[str]:
        return {"delta"}.union(*(jar_names(member.settings) for member in self.members))

    def spark(self, session: "SparkSession | None" = None, *, kafka: bool = False) -> LazySpark:
        """One session for all the controls."""
        return LazySpark(jar_sets(self.jar_names | ({"kafka"} if kafka else set())), session, shared=True)

    @cached_property
    def own_settings(self) -> JsonObject:
        """Where the project's own chain is kept, and with what key: as in `defaults`, or else as in all controls."""
        assert self.file
        places = [_keeping(inherited(self.file.defaults, self.folder))]
        if places[0] is None:
            places = [_keeping(inherited(each.settings, each.folder)) for each in self.members if not each.problem]
        if not places or places[0] is None or any(place != places[0] for place in places):
            raise ControlError(
                f"{self.origin}: the list of a project's controls is itself signed evidence, and these controls keep "
                "theirs apart: give `defaults.output.evidence` and `defaults.signing`"
            )
        return places[0]

    def own_policy(self, *, delivers: bool = False) -> Policy:
        """Return the policy of the project's own chain, under an id that no control can have."""
        assert self.file
        alerts = inherited(self.file.defaults, self.folder).get("alerts") or {}
        policy = checked_policy(self.own_settings | {"alerts": alerts}, self.folder, self.origin, delivers=delivers)
        return policy.model_copy(update={"control_id": "-".join(filter(None, ["_project", self.file.project_id]))})


def _keeping(settings: JsonObject) -> JsonObject | None:
    output, signing = settings.get("output"), settings.get("signing")
    if not (isinstance(output, dict) and output.get("evidence") and signing):
        return None
    kept = {name: output[name] for name in ("evidence", "retention_years") if name in output}
    # It has no Delta table, but a policy must name a place for one.
    return {"control_id": "project", "output": kept | {"delta": "s3://none"}, "signing": signing}


def read_project(name: str, select: Sequence[str] = ()) -> Project:
    return project_from(*read_control_file(name), name, select)


def project_from(document: JsonObject, folder: Path, origin: str, select: Sequence[str] = ()) -> Project:
    words = tuple(word.strip() for each in select for word in each.split(","))
    if not is_project(document):
        name = str(document.get("control_id"))
        alone = Member(name, origin, shlex.quote(origin), folder, document)
        if not {"output", "signing"} & document.keys() and (above := folder.parent / "tieout.yaml").is_file():
            command = f"{os.path.relpath(above)} --select {name}"
            alone = replace(alone, problem=f"{origin} has no `output`: if it is part of a project, give {command}")
        return Project(origin, folder, None, (alone,), words)
    file = parse_project(document, origin)
    patterns = {entry: _files(entry, folder, origin) for entry in file.controls if isinstance(entry, str)}
    if len(file.controls) - len(patterns) + len(set().union(*patterns.values())) > MAX_CONTROLS:
        raise ControlError(f"{origin} has more than the {MAX_CONTROLS:,} controls of one project: split it")
    members = list(_members(file, folder, origin, patterns))
    # In any letter case, since some disks would give both one folder.
    counts = Counter(member.name.casefold() for member in members)
    twice = "{}: control_id: another control is called {} too: give each its own id"
    checked = (
        replace(each, problem=twice.format(each.written_in, each.name)) if counts[each.name.casefold()] > 1 else each
        for each in members
    )
    return Project(origin, folder, file, tuple(checked), words, patterns)


def _files(pattern: str, folder: Path, origin: str) -> list[str]:
    if "://" not in origin:
        return [name for name in matching(pattern, folder) if name != os.path.normpath(as_typed(origin))]
    parent, _, last = f"{origin.rpartition('/')[0]}/{pattern}".rpartition("/")
    found = (place.uri for place, _ in Location(parent).entries() if fnmatchcase(place.name, last))
    return sorted(uri for uri in found if uri != origin)


def _members(file: ProjectFile, folder: Path, origin: str, patterns: Mapping[str, list[str]]) -> Iterator[Member]:
    read: set[str] = set()
    for number, entry in enumerate(file.controls, 1):
        if not isinstance(entry, str):
            yield _member(file, folder, Member(None, f"{origin}, control {number}", origin, folder, entry))
            continue
        if not patterns[entry]:
            yield Member(None, entry, origin, folder, problem=f"{origin}: controls: no file matches {entry}")
        for name in (name for name in patterns[entry] if name not in read):
            read.add(name)
            shown = name if "://" in name else os.path.relpath(name, folder)
            try:
                own, own_folder = read_control_file(name)
            except ControlError as error:
                yield Member(None, shown, origin, folder, problem=str(error))
            else:
                yield _member(file, folder, Member(None, shown, origin, own_folder, own))


def _member(file: ProjectFile, folder: Path, written: Member) -> Member:
    name = written.settings.get("control_id")
    if not isinstance(name, str) or "${" in name:
        return replace(written, problem=f"{written.written_in}: control_id: in a project, give it as plain text")
    written = replace(written, control_id=name, origin=shlex.join([written.origin, "--select", name]))
    try:
        settings, connections = settings_of(file, folder, written.settings)
    except ControlError as error:
        return replace(written, problem=f"{written.written_in}: {error}")
    return replace(written, settings=settings, connections=connections)
