"""The URLs of SQLAlchemy and of JDBC. Each driver has a form of its own, and most can hold a password."""

import os
import re
from pathlib import Path
from urllib.parse import unquote, unquote_plus

from tieout.errors import ControlError
from tieout.model import secrets

_SECRET = "pass|pwd|secret|token|key|credential|signature|authorization"
_OPTION = re.compile(
    rf"(?<=[?&;:,=(])(?:[\w.-]*(?P<secret>{_SECRET})[\w.-]*|user(?:name|_?id)?|uid)=(?P<value>\{{[^}}]*\}}|[^&;]*)[&;]?",
    re.IGNORECASE,
)
# A user or a password may have an @ of its own. One after the host's end belongs to an option.
_LOGIN = re.compile(r"(?<=://)(?P<user>[^:/?;@]*(@[^:/?;@]*(?=@))*)(:(?P<secret>[^@]*(@[^@/?]*(?=@))*))?@")
# Here a colon and digits are a port, and an @ further on belongs to an option. Oracle writes user/password@host.
_JDBC_LOGIN = re.compile(r"(?<=://)[^:/?;]*(:(?!\d+[/;?:])(?P<secret>.*))?@|(?<=:thin:)[^/@]+/(?P<oracle>.*)(?=@)")
_SERVER = re.compile(r"(?:postgres(?:ql)?|mysql|mariadb)(?:\+\w+)?://([^/?;\s]+?)(?::(?:5432|3306))?/([^/?;\s]+)")
_FILE = re.compile(r"((?:sqlite|duckdb)(?:\+\w+)?:///|jdbc:(?:sqlite|duckdb):)(?!:|file:)([^?]+)(.*)")


def product_name(url: str) -> str:
    return re.split("[+:]", url.removeprefix("jdbc:"))[0].lower()


def without_login(url: str) -> str:
    """Return the URL as the evidence may hold it. Each secret that it had is kept out of later messages too."""
    kept, found = _split(url)
    for secret in found:
        secrets.remember(secret)
        secrets.remember(unquote(secret))
    return kept


def has_secret(url: str) -> bool:
    return bool(_split(url)[1])


def _split(url: str) -> tuple[str, list[str]]:
    """Return the URL without its user and its secrets, and those secrets."""
    pattern = _JDBC_LOGIN if url.startswith("jdbc:") else _LOGIN
    login = found.groupdict() if (found := pattern.search(url)) else {}
    address, mark, options = pattern.sub("", url, 1).partition("odbc_connect=")
    url = address + mark + unquote_plus(options)
    values = [each["value"].strip("{}") for each in _OPTION.finditer(url) if each["secret"]]
    return _OPTION.sub("", url).rstrip("?&"), list(filter(None, [login.get("secret"), login.get("oracle"), *values]))


def split_password(url: str) -> tuple[str, str | None]:
    """Take out a password that stands before the host of a SQLAlchemy URL."""
    found = _LOGIN.search(url)
    if url.startswith("jdbc:") or not (found and found["secret"]):
        return url, None
    secrets.remember(unquote(found["secret"]))
    return f"{url[: found.start()]}{found['user']}@{url[found.end() :]}", unquote(found["secret"])


def anchored(url: str, folder: Path, relative_to: Path | None = None) -> str:
    """Make the path in the URL of a database file start at the folder."""
    if not (found := _FILE.fullmatch(url)):
        return url
    path = (folder / found[2]).resolve()
    return f"{found[1]}{os.path.relpath(path, relative_to) if relative_to else path}{found[3]}"


def require_file(url: str) -> None:
    """SQLite and DuckDB would make a new, empty database."""
    if (found := _FILE.fullmatch(url)) and not Path(found[2]).is_file():
        raise ControlError(f"there is no database file at {found[2]}: a relative path starts at the control's folder")


def is_secret(name: str) -> bool:
    return bool(re.search(f"{_SECRET}|^header[.]", name, re.IGNORECASE))


def user_in(url: str) -> str | None:
    found = _LOGIN.search(url) if not url.startswith("jdbc:") else None
    named = re.search(
        r"(?:[?&;](?:user(?:name|_?id)?|uid)=|:thin:(?=[^@]*/))([^&;/]*)", unquote_plus(url), re.IGNORECASE
    )
    return found["user"] if found else named[1] if named else None


def databases_in(address: str) -> set[str]:
    """Name the PostgreSQL or MySQL databases of a side's address, whichever driver reaches them."""
    return {f"{host.lower().replace('localhost', '127.0.0.1')}/{name}" for host, name in _SERVER.findall(address)}
