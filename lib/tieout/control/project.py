"""A project's file, and how its connections and defaults become the settings of each control."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import Field, JsonValue, ValidationError

from tieout.control.references import Inherited
from tieout.control.values import Names, Section, Text
from tieout.errors import ControlError
from tieout.model.formats import PROJECT_FORMAT
from tieout.model.plan import ROLES, Role
from tieout.model.record import JsonObject
from tieout.model.words import did_you_mean

MAX_CONTROLS = 2000
_OWN_FOLDERS = (("output", "delta"), ("stream", "checkpoint"))  # no two controls may share one by default
_FORMS = {
    "format": f"this tieout reads format {PROJECT_FORMAT}: upgrade it to read a later one",
    "controls": "list the controls, each as its settings or as a pattern of files such as controls/*.yaml",
    "connections": "give each connection a name, and under it the settings of a side",
    "defaults": "it takes the settings of a control",
    "left_out": "under the name of a connection, list its tables",
    "project_id": "use up to 90 letters, digits, dots, dashes and underscores",
}


class ProjectFile(Section):
    """Controls that run together."""

    format: int = Field(default=PROJECT_FORMAT, ge=1, le=PROJECT_FORMAT)
    project_id: str | None = Field(default=None, pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,89}$")
    """Needed only where two projects keep their evidence in one place."""
    description: Text | None = None
    connections: dict[Text, JsonObject] = Field(default_factory=dict)
    """Settings that a side takes on with `connection: NAME`. All controls share each one's `max_connections`."""
    defaults: JsonObject = Field(default_factory=dict)
    """Any setting of a control. A control's own are merged over these."""
    controls: tuple[Text | JsonObject, ...] = Field(min_length=1)
    """Each is a control's settings, or a pattern of control files."""
    left_out: dict[Text, Names] = Field(default_factory=dict)
    """By connection, the tables that have no control on purpose. `tieout check` names any other."""


def is_project(document: Mapping[str, object]) -> bool:
    return "controls" in document or ("control_id" not in document and "connections" in document)


def parse_project(document: Mapping[str, object], origin: str) -> ProjectFile:
    try:
        project = ProjectFile.model_validate({name: value for name, value in document.items() if value is not None})
    except ValidationError as error:
        names = dict.fromkeys(str(problem["loc"][0]) for problem in error.errors())
        raise ControlError(f"{origin}: " + "\n".join(f"{name}: {_fix(name)}" for name in names)) from None
    if "control_id" in project.defaults:
        raise ControlError(f"{origin}: defaults.control_id: give each control its own")
    return project


def _fix(name: str) -> str:
    if name in ProjectFile.model_fields:
        return _FORMS.get(name, "give a text")
    return f"unknown key: {did_you_mean(name, ProjectFile.model_fields) or 'move it under `defaults`'}"


def inherited(settings: JsonObject, folder: Path) -> JsonObject:
    """The settings, with texts that remember the folder at which their relative paths start."""

    def marked(value: JsonValue) -> JsonValue:
        if isinstance(value, dict):
            return inherited(value, folder)
        if isinstance(value, list):
            return list(map(marked, value))
        return Inherited(value, folder) if isinstance(value, str) else value

    return {name: marked(value) for name, value in settings.items()}


def settings_of(project: ProjectFile, folder: Path, own: JsonObject) -> tuple[JsonObject, dict[Role, str]]:
    """A control's whole settings, and the connections that its sides name. `folder` is the project's."""
    defaults = inherited(project.defaults, folder)
    for section, name in _OWN_FOLDERS:
        if isinstance(shared := defaults.get(section), dict) and isinstance(place := shared.get(name), str):
            shared[name] = Inherited(f"{place.rstrip('/')}/{own.get('control_id')}", folder)
    for role in ROLES:
        if _has(own.get(role), "type") and isinstance(side := defaults.get(role), dict):
            side.pop("connection", None)
    if any(_has(own.get("signing"), name) for name in ("key", "kms_key", "public_key")):
        defaults.pop("signing", None)
    settings, named = _merged(defaults, own), {}
    for role in ROLES:
        if isinstance(side := settings.get(role), dict) and "connection" in side:
            named[role] = name = str(side.pop("connection"))
            if name not in project.connections:
                fix = did_you_mean(name, project.connections) or "add it under `connections`"
                raise ControlError(f"{role}.connection: there is no connection {name!r}: {fix}")
            if "max_connections" in side:
                raise ControlError(f"{role}.max_connections: all controls share it, so give it in connections.{name}")
            settings[role] = _merged(inherited(project.connections[name], folder), side)
    return settings, named


def _has(section: JsonValue, name: str) -> bool:
    return isinstance(section, dict) and name in section


def _merged(under: JsonObject, over: JsonObject, *, in_columns: bool = False) -> JsonObject:
    """Sections are merged, and any other value replaces. `null` removes one, but among `columns` it is an entry."""
    merged = dict(under)
    for name, value in over.items():
        below = merged.get(name)
        if isinstance(value, dict):
            inner = name == "columns" and not in_columns
            merged[name] = _merged(below if isinstance(below, dict) else {}, value, in_columns=inner)
        elif value is not None:
            merged[name] = value
        elif in_columns:
            merged.setdefault(name, None)
        else:
            merged.pop(name, None)
    return merged
