"""A database server's address, from an ordinary or a JDBC URL, with the password held apart."""

from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from tieout.model import secrets

TLS_FILES = ("sslrootcert", "sslcert", "sslkey")
_TLS_OPTIONS = ("sslmode", *TLS_FILES)
SSL_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")


class UrlForm(NamedTuple):
    schemes: tuple[str, ...]  # the first is the usual one
    port: int


@dataclass(frozen=True)
class ServerAddress:
    scheme: str
    host: str
    port: int
    database: str
    user: str | None
    password: str | None = field(repr=False)
    tls: dict[str, str]
    iam_auth: bool = False

    @property
    def url(self) -> str:
        """The address with no login and no options."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}/{quote(self.database, safe='')}"


def parse_server_url(url: str, form: UrlForm) -> ServerAddress:
    """No error repeats any part of the URL: a mistyped one may hold its password anywhere."""
    scheme = form.schemes[0]
    example = f"{scheme}://user:password@host:{form.port}/database"
    try:
        parts = urlsplit(url.strip().removeprefix("jdbc:"))
        port = parts.port or form.port
    except ValueError:
        raise ValueError(f"write it as {example}, with / ? # @ in the password percent-encoded") from None
    database = unquote(parts.path.removeprefix("/"))
    if parts.scheme not in form.schemes or not parts.hostname or not database:
        raise ValueError(f"write it as {example}, or as a jdbc:{scheme}: URL")
    if parts.fragment or "@" in parts.path:
        raise ValueError("percent-encode / ? # and @ in the password, or give it as `password`")
    if "," in parts.hostname:
        raise ValueError("name one host: a snapshot belongs to one instance")
    # An ordinary URL keeps a plus sign where JDBC reads a space.
    query = parts.query if url.startswith("jdbc:") else parts.query.replace("+", "%2B")
    options = dict(parse_qsl(query))
    user = options.pop("user", unquote(parts.username or "")) or None
    password = options.pop("password", unquote(parts.password or "")) or None
    secrets.remember(password or "")
    if options.pop("ssl", "false") == "true":
        options.setdefault("sslmode", "verify-full")
    if set(options) - set(_TLS_OPTIONS):
        raise ValueError(f"it may have only the options user, password, ssl, {', '.join(_TLS_OPTIONS)}")
    if options.get("sslmode", "prefer") not in SSL_MODES:
        raise ValueError(f"its sslmode must be one of {', '.join(SSL_MODES)}")
    return ServerAddress(scheme, parts.hostname, port, database, user, password, options)


def tls_files_in(url: str) -> list[str]:
    """Return the certificates and keys that any server's URL names."""
    return [value for name, value in parse_qsl(url.partition("?")[2].replace("+", "%2B")) if name in TLS_FILES]
