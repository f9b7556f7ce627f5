"""A PostgreSQL address, from a libpq or JDBC URL, with the password held apart."""

from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from tieout.model import secrets

_FORM = "postgresql://user:password@host:5432/database"
TLS_FILES = ("sslrootcert", "sslcert", "sslkey")
_TLS_OPTIONS = ("sslmode", *TLS_FILES)


@dataclass(frozen=True)
class PostgresAddress:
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
        return f"postgresql://{host}:{self.port}/{quote(self.database, safe='')}"


def parse_postgres_url(url: str) -> PostgresAddress:
    """No error repeats any part of the URL: a mistyped one may hold its password anywhere."""
    try:
        parts = urlsplit(url.strip().removeprefix("jdbc:"))
        port = parts.port or 5432
    except ValueError:
        raise ValueError(f"write it as {_FORM}, with / ? # @ in the password percent-encoded") from None
    database = unquote(parts.path.removeprefix("/"))
    if parts.scheme not in ("postgresql", "postgres") or not parts.hostname or not database:
        raise ValueError(f"write it as {_FORM}, or as a jdbc:postgresql: URL")
    if parts.fragment or "@" in parts.path:
        raise ValueError("percent-encode / ? # and @ in the password, or give it as `password`")
    if "," in parts.hostname:
        raise ValueError("name one host: a snapshot belongs to one instance")
    # libpq keeps a plus sign where JDBC reads a space.
    query = parts.query if url.startswith("jdbc:") else parts.query.replace("+", "%2B")
    options = dict(parse_qsl(query))
    user = options.pop("user", unquote(parts.username or "")) or None
    password = options.pop("password", unquote(parts.password or "")) or None
    secrets.remember(password or "")
    if options.pop("ssl", "false") == "true":
        options.setdefault("sslmode", "verify-full")
    if set(options) - set(_TLS_OPTIONS):
        raise ValueError(f"it may have only the options user, password, ssl, {', '.join(_TLS_OPTIONS)}")
    return PostgresAddress(parts.hostname, port, database, user, password, options)
