"""The tieout command that is to be submitted, and what it takes from this machine."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import typer

from tieout.cli.app import app
from tieout.connectors.connector import Address
from tieout.connectors.registry import propose
from tieout.control.references import files_in, folder_of, references_in, setting_at
from tieout.control.server_url import tls_files_in
from tieout.model.plan import ROLES
from tieout.model.record import JsonObject
from tieout.project.members import Project, read_project
from tieout.run.jars import jar_names, jar_sets
from tieout.run.loading import local_outputs
from tieout.runtime.jars import JarSet
from tieout.runtime.parcel import as_typed

_SETTINGS = (
    "TIEOUT_ATTEMPT", "TIEOUT_ENGINE", "TIEOUT_SIGNED_BY", "TIEOUT_LOG_FORMAT", "TIEOUT_VERBOSE", "PGPASSWORD",
    "SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "AWS_EC2_METADATA_DISABLED", "AWS_REGION", "AWS_DEFAULT_REGION",
    "AWS_ENDPOINT_URL",
    # spark-submit hands these three to Spark, so boto3 must have them too.
    "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN",
)  # fmt: skip


@dataclass
class Command:
    arguments: list[str]
    name: str
    values: dict[str, Any]

    @cached_property
    def _project(self) -> Project | None:
        name = self.values.get("control")
        return read_project(name) if name else None

    @cached_property
    def _controls(self) -> list[tuple[JsonObject, Path]]:
        """The settings of each control, and the defaults, which a project's own chain and messages use."""
        if (project := self._project) is None:
            return []
        defaults = [(project.file.defaults, project.folder)] if project.file else []
        return [*defaults, *((member.settings, member.folder) for member in project.members)]

    @property
    def patterns(self) -> dict[str, list[str]]:
        return dict(self._project.patterns) if self._project else {}

    @property
    def needs_this_machine(self) -> bool:
        return self.name in ("init", "diff") or any(self.values.get(name) for name in ("out", "pack", "prometheus"))

    @property
    def jars(self) -> list[JarSet]:
        streamed = self.name == "check" and any("stream" in settings for settings, _ in self._controls)
        streams = self.name == "stream" or self.values.get("stream") or streamed
        names = self._project.jar_names if self._project else self._jars_of_addresses()
        return jar_sets(names | ({"kafka"} if streams else set()))

    def _jars_of_addresses(self) -> set[str]:
        given = (Address(role, str(self.values[role]), "any", Path()) for role in ROLES if self.values.get(role))
        sides = {str(address.role): propose(address).settings for address in given}
        return jar_names({**sides, "output": {"delta": self.values.get("work")}})

    @property
    def environment(self) -> dict[str, str]:
        """The variables that the controls name, and those that say how tieout logs, signs and reaches AWS."""
        named = {name for settings, _ in self._controls for name in references_in(settings)}
        return {name: value for name, value in os.environ.items() if name in named or name.startswith(_SETTINGS)}

    @property
    def files(self) -> list[Path]:
        """The small files that it reads, as far as this machine has them. Any other must be on the nodes."""
        files = [as_typed(self.values[name]) for name in ("control", "keys_file") if self.values.get(name)]
        files += [Path(name) for names in self.patterns.values() for name in names]
        for settings, folder in self._controls:
            files += [*files_in(settings, folder), *_tls_files(settings, folder)]
        return [file for file in dict.fromkeys(files) if file.is_file()]

    @property
    def local_outputs(self) -> dict[str, Path]:
        """Return, for each output setting, the local folder of the first control that has it."""
        return {
            name: folder_of(setting_at(settings, name.split(".")), folder) / Path(place).expanduser()
            for settings, folder in reversed(self._controls)
            for name, place in local_outputs(settings).items()
        }


def _tls_files(section: object, folder: Path) -> Iterator[Path]:
    if not isinstance(section, dict):
        return
    if isinstance(authority := section.get("sslrootcert"), str):
        yield (folder_of(authority, folder) / Path(os.path.expandvars(authority)).expanduser()).resolve()
    yield from map(Path, tls_files_in(os.path.expandvars(str(section.get("url")))))
    for inner in section.values():
        yield from _tls_files(inner, folder)


def parsed(arguments: list[str]) -> Command | None:
    """None unless the arguments ask for a command to be run."""
    commands: dict[str, Any] = typer.main.get_command(app).commands  # type: ignore[attr-defined]
    at = next((at for at, word in enumerate(arguments) if word in commands), None)
    if at is None or "--help" in arguments or "--version" in arguments[:at]:
        return None
    name = arguments[at]
    return Command(arguments, name, commands[name].make_context(name, arguments[at + 1 :]).params)
