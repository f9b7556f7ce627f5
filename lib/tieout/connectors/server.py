"""What the database servers that are reached by a URL share: their settings, their login, and their part in `init`."""

from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlencode

from pydantic import Field

from tieout.connectors.connector import Address, Proposal
from tieout.control.logins import ServerLogin
from tieout.control.server_url import TLS_FILES, ServerAddress, UrlForm, parse_server_url
from tieout.control.sides import Capabilities, TableOrQuery
from tieout.control.values import Duration
from tieout.errors import ControlError
from tieout.runtime.parcel import here

_LOGIN = ("user", "password", "iam_auth", "sslmode", "sslrootcert")
_LIMITS = ("max_connections", "statement_timeout", "lock_timeout", "snapshot_timeout", "catch_up_timeout")


class ServerOptions(ServerLogin, TableOrQuery):
    capabilities = Capabilities(address=("url",), neutral=(*_LOGIN, *_LIMITS))

    max_connections: int = Field(default=6, ge=2, le=256)
    """The most sessions open at once, with the one that holds or watches the snapshot."""
    statement_timeout: Duration = timedelta(minutes=30)

    @property
    def session_limit(self) -> tuple[str, int]:
        return f"{self.address.user}@{self.address.url}", self.max_connections


class SnapshotOptions(ServerOptions):
    """The settings of a server on which a run holds a transaction open."""

    lock_timeout: Duration = timedelta(seconds=10)
    snapshot_timeout: Duration = timedelta(hours=6)
    """The longest that the snapshot is held."""
    catch_up_timeout: Duration | None = None
    """How long to wait for a replica that is behind; 30s by default."""

    @property
    def catch_up(self) -> timedelta:
        """A quiet PostgreSQL may send half a record, and the rest 15 seconds later."""
        return timedelta(seconds=30) if self.catch_up_timeout is None else self.catch_up_timeout


def password_of(address: ServerAddress) -> str | None:
    """Return the password, or a new IAM token. A token lasts 15 minutes, but counts only at the login."""
    if address.iam_auth:
        from tieout.runtime.aws.rds import login_token

        return login_token(address.host, address.port, str(address.user))
    return address.password


def tls_of(address: ServerAddress) -> dict[str, str]:
    return {name: str(here(Path(value))) if name in TLS_FILES else value for name, value in address.tls.items()}


def propose_server(name: str, form: UrlForm, address: Address) -> Proposal | None:
    if address.scheme not in form.schemes:
        return None
    settings: Mapping[str, object] = {"type": name, "url": address.variable, "table": address.table}
    try:
        parsed = parse_server_url(address.text, form)
    except ValueError as error:
        raise ControlError(f"--{address.role}: {error}") from None
    if address.variable:
        return Proposal(settings)
    url = parsed.url + (f"?{urlencode(parsed.tls)}" if parsed.tls else "")
    user = {"user": parsed.user} if parsed.user else {}
    return Proposal({"type": name, "url": url, **user, "table": address.table}, parsed.password)
