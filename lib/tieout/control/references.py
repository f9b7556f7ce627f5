"""`${NAME}` and `${scheme:name}` inside a control's values.

They are replaced after the YAML is parsed, so a value can never change the control's structure.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Self

from pydantic import SecretStr

from tieout.errors import ControlError
from tieout.model import secrets

Fetchers = Mapping[str, Callable[[str], str]]
_EXPIRING = ("source.token", "target.token", "output.index.token")
_REFERENCE = re.compile(r"\$(\$?)\{([^{}]*)\}")


class Inherited(str):
    """A text that a control has from its project. A relative path in it starts at the project's folder."""

    __slots__ = ("folder",)
    folder: Path

    def __new__(cls, text: str, folder: Path) -> Self:
        made = super().__new__(cls, text)
        made.folder = text.folder if isinstance(text, Inherited) else folder
        return made


def folder_of(value: object, otherwise: Path) -> Path:
    return value.folder if isinstance(value, Inherited) else otherwise


class RenewableSecret(SecretStr):
    """A secret that expires, and so is fetched again for each use."""

    def __init__(self, fetch: Callable[[], str]) -> None:
        super().__init__(fetch())
        self.fetch = fetch


def latest(secret: SecretStr) -> str:
    return secret.fetch() if isinstance(secret, RenewableSecret) else secret.get_secret_value()


def references_in(value: object) -> Iterator[str]:
    """What stands inside each `${…}`."""
    if isinstance(value, str):
        yield from (match[2] for match in _REFERENCE.finditer(value) if not match[1])
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from references_in(item)


def escaped(text: str) -> str:
    """Escape a text for a control, so that nothing in it is taken for a `${…}` reference."""
    return text.replace("${", "$${")


def files_in(value: object, folder: Path) -> Iterator[Path]:
    """The file that each `${file:…}` names."""
    if isinstance(value, str):
        names = (name.removeprefix("file:") for name in references_in(value) if name.startswith("file:"))
        yield from (folder_of(value, folder) / name for name in names)
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from files_in(item, folder)


def setting_at(settings: object, path: Iterable[str]) -> object:
    for name in path:
        settings = settings.get(name) if isinstance(settings, Mapping) else None
    return settings


def resolve(value: object, where: str, folder: Path, fetchers: Fetchers) -> object:
    if isinstance(value, dict):
        return {key: resolve(item, f"{where}.{key}", folder, fetchers) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [resolve(item, where, folder, fetchers) for item in value]
    if not isinstance(value, str):
        return value
    folder = folder_of(value, folder)

    def replacement(match: re.Match[str]) -> str:
        return f"${{{match[2]}}}" if match[1] else _fetch(match[2], where, folder, fetchers)

    fetched = any(":" in reference for reference in references_in(value))
    replaced = partial(_REFERENCE.sub, replacement, str(value))
    resolved = RenewableSecret(replaced) if where in _EXPIRING and fetched else replaced()
    return Inherited(resolved, folder) if isinstance(value, Inherited) and type(resolved) is str else resolved


def read_text(path: str) -> str:
    return Path(path).read_text(encoding="utf-8")


def _fetch(reference: str, where: str, folder: Path, fetchers: Fetchers) -> str:
    scheme, colon, name = reference.partition(":")
    if not colon:
        if not os.environ.get(reference):
            raise ControlError(f"{where}: the environment variable {reference} is not set: export it")
        return os.environ[reference]
    if scheme == "file":
        try:
            path = str(folder / name)
            found = (fetchers.get("file") or read_text)(path).rstrip("\r\n")
        except (OSError, UnicodeError) as error:
            raise ControlError(f"{where}: cannot read the file {name} ({type(error).__name__})") from None
    elif scheme in fetchers:
        found = fetchers[scheme](name)
    else:
        known = ", ".join(f"${{{other}:…}}" for other in dict.fromkeys(("file", *fetchers)))
        raise ControlError(f"{where}: unknown kind of reference {scheme!r}: use ${{NAME}}, {known}")
    secrets.remember(found)
    return found
