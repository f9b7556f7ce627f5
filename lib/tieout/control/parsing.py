"""Reads a control, or says which key is wrong and how to fix it. No message repeats a secret."""

import difflib
import re
import shlex
from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from tieout.control.control import Control, Policy
from tieout.control.references import Fetchers, folder_of, resolve, setting_at
from tieout.errors import ControlError
from tieout.model.record import JsonObject

MAX_CONTROL_BYTES = 1_000_000
_MAX_VALUES = 100_000
_ODD_SPACE = re.compile(r"(?:^-?|:)[\u00a0\u2000-\u200b\u202f]|[\u00a0\u2000-\u200b\u202f](?:$|#)")
_P = TypeVar("_P", bound=Policy)
_PATHS = (
    ("source", "path"), ("target", "path"), ("source", "sslrootcert"), ("target", "sslrootcert"),
    ("output", "delta"), ("output", "evidence"), ("output", "index", "path"), ("stream", "checkpoint"),
    ("output", "index", "sslrootcert"),
)  # fmt: skip


class _Loader(yaml.SafeLoader):
    """Keeps scalars as written (YAML would make 0.10 a float and NO a boolean) and refuses a repeated key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, object]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise ControlError(f"line {key.start_mark.line + 1}: {key.value!r} is given twice: keep one")
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


_Loader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}


def parse_yaml(content: bytes, origin: str) -> JsonObject:
    if len(content) > MAX_CONTROL_BYTES:
        raise ControlError(f"{origin} is over {MAX_CONTROL_BYTES:,} bytes, too large for a control")
    try:
        _require_plain_spaces(content, origin)
        document = yaml.load(content, _Loader)
        if sum(1 for _ in zip(_values(document), range(_MAX_VALUES), strict=False)) == _MAX_VALUES:
            raise RecursionError
    except yaml.MarkedYAMLError as error:
        raise ControlError(f"{origin}, {_yaml_problem(error)}") from None
    except yaml.reader.ReaderError as error:
        raise ControlError(f"{origin} is not UTF-8 text, from byte {error.position:,}: save it as UTF-8") from None
    except (yaml.YAMLError, RecursionError, ValueError):
        raise ControlError(f"{origin} is not plain YAML text of a control's size") from None
    if not isinstance(document, dict):
        raise ControlError(f"{origin} holds no settings: `tieout init` writes a control to start from")
    return document


def _require_plain_spaces(content: bytes, origin: str) -> None:
    """Text from a web page or a document may have a no-break space, which YAML takes for part of a name or a value."""
    for token in yaml.scan(content, _Loader):
        if isinstance(token, yaml.ScalarToken) and token.plain and _ODD_SPACE.search(token.value):
            raise ControlError(
                f"{origin}, line {token.start_mark.line + 1} has a non-breaking or other unusual space: "
                "retype its spaces, or quote the text if it is meant"
            )


def _yaml_problem(error: yaml.MarkedYAMLError) -> str:
    """The line, the cause, and the fix where the line shows one."""
    mark = error.problem_mark
    number = mark.line + 1 if mark else 1
    before, line = ["", *(mark.buffer if mark and mark.buffer else "").split("\n"), ""][number - 1 : number + 1]
    if re.match(r" *\t", line):
        return f"line {number} is indented with a tab: use spaces"
    fixes = {r"[{\[].*\$\{": "Inside {…} or […], quote a ${NAME}", "\t": "Use spaces in place of its tab"}
    fixes |= {
        r"[\u00a0\u2000-\u200b]": "Retype the spaces there: one is not a plain space",
        "[“”‘’]": "Use straight quotes",
    }
    fix = next(
        (fix for pattern, fix in fixes.items() if re.search(pattern, f"{before}\n{line}")),
        "Check its indentation and quotes",
    )
    return f"line {number}: not valid YAML: {error.problem}. {fix}"


def _values(node: object) -> Iterator[object]:
    yield node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _values(child)


def build_control(
    model: type[Control], document: Mapping[str, object], folder: Path, origin: str, fetchers: Fetchers
) -> Control:
    """`model` is the Control that knows each kind of side. Relative paths start at `folder`."""
    return _with_calendar(_build(model, model, document, folder, origin, fetchers), document)


def build_policy(
    model: type[Control],
    document: Mapping[str, object],
    folder: Path,
    origin: str,
    fetchers: Fetchers,
    *,
    delivers: bool,
) -> Policy:
    """Leaves the sides unread, and the alerts and index too unless `delivers`: an auditor lacks their secrets."""
    unread = Control.model_fields.keys() - Policy.model_fields.keys() | (set() if delivers else {"alerts"})
    kept = {key: value for key, value in document.items() if key not in unread}
    if isinstance(output := kept.get("output"), dict):
        unread = {"mask_key"} if delivers else {"mask_key", "index"}
        kept["output"] = {key: value for key, value in output.items() if key not in unread}
    return _with_calendar(_build(Policy, model, kept, folder, origin, fetchers), document)


def _with_calendar(policy: _P, document: Mapping[str, object]) -> _P:
    policy._dated = bool(document.get("period"))
    if document.get("stream"):
        policy._streaming = "also" if policy._dated else "only"
    return policy


def _build(
    model: type[_P], whole: type[Control], document: Mapping[str, object], folder: Path, origin: str, fetchers: Fetchers
) -> _P:
    settings = {key: resolve(value, key, folder, fetchers) for key, value in document.items()}
    for *sections, name in _PATHS:
        holder, start = setting_at(settings, sections), folder_of(setting_at(document, [*sections, name]), folder)
        if isinstance(holder, dict) and isinstance(path := holder.get(name), str) and path and "://" not in path:
            holder[name] = str((start / Path(path).expanduser()).resolve())
    try:
        control = model.model_validate(settings, context={"folder": folder})
    except ValidationError as error:
        problems = dict.fromkeys(_explain(problem, settings, whole) for problem in error.errors())
        raise ControlError(f"{origin}: " + "\n".join(list(problems)[:20])) from None
    control._origin = shlex.quote(origin)
    return control


def _explain(problem: ErrorDetails, settings: Mapping[str, object], model: type[Control]) -> str:
    path = _written_path(problem["loc"], settings, keep_last=problem["type"] == "missing")
    message = str(problem["msg"]).removeprefix("Value error, ")
    if problem["type"] == "missing":
        message = "this setting is required: add it"
    elif problem["type"] == "union_tag_not_found":
        message = "give its `type`"
    elif problem["type"] in ("model_type", "model_attributes_type", "dict_type"):
        message = "it takes settings of the form `name: value`"
    elif problem["type"] == "too_long" and "actual_length" in (sizes := problem.get("ctx", {})):
        message = f"it has more than the {sizes['max_length']:,} entries that it may have: merge or remove some"
    elif problem["type"] == "extra_forbidden" and path[-1] == "query" and path[0] in ("source", "target"):
        message = (
            "this kind of side takes no query: filter its rows with `where`, and work columns out with `source_sql`"
        )
    elif problem["type"] == "extra_forbidden":
        close = difflib.get_close_matches(path[-1], _known_keys(model) - {path[-1]}, n=1)
        message = "unknown key: " + (f"did you mean `{close[0]}`?" if close else "remove it, or move it")
    return f"{'.'.join(path)}: {message}" if path else message


def _written_path(location: tuple[str | int, ...], node: object, *, keep_last: bool) -> list[str]:
    """Pydantic's location without the names of union members, which the author never wrote."""
    path = []
    for position, step in enumerate(location, 1):
        if (isinstance(node, dict) and step in node) or (isinstance(node, list) and isinstance(step, int)):
            node = node[step]  # type: ignore[index]
            path.append(str(step))
        elif keep_last and position == len(location):
            path.append(str(step))
    return path


def _known_keys(model: type[Control]) -> set[str]:
    schema = model.model_json_schema()
    return {key for part in (schema, *schema["$defs"].values()) for key in part.get("properties", ())}
