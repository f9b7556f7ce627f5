"""The `source` and `target` sections of a control."""

from dataclasses import replace
from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import Field, SecretStr, field_serializer, field_validator, model_validator

from tieout.control.postgres_url import PostgresAddress, parse_postgres_url
from tieout.control.values import Duration, Names, Secret, Section, Text, Zone


class EventLog(Section):
    """A table, beside the side's own, that logs when each key arrived."""

    table: Text
    key: Names
    """Its key columns, in the order of the control's key."""
    column: Text
    """Its arrival time. A key's earliest entry counts."""


class SideOptions(Section):
    name: Text | None = None
    """What the evidence calls this system."""
    where: Text | None = None
    """A condition in the side's own SQL."""
    timezone: Zone = "UTC"
    """The zone of this side's zoneless timestamps."""
    arrived_at: Text | EventLog | None = None
    """When a row first reached this side: a column, or an event log."""
    updated_at: Text | None = None
    """The column that holds when a row last changed."""


class _TableOrQuery(SideOptions):
    table: Text | None = None
    query: Text | None = None

    @model_validator(mode="after")
    def _one_relation(self) -> Self:
        if (self.table is None) == (self.query is None):
            raise ValueError("give either `table` or `query`")
        return self


class PostgresLogin(Section):
    type: Literal["postgres"]
    url: SecretStr
    """postgresql://user:password@host:5432/database, or a jdbc: URL."""
    user: Text | None = None
    password: Secret | None = None
    sslmode: Literal["disable", "prefer", "require", "verify-ca", "verify-full"] | None = None
    sslrootcert: Text | None = None
    """The CA file. The executors need it too."""
    iam_auth: bool | None = None
    """Log in to RDS or Aurora with IAM tokens, made from the runner's AWS login."""

    @field_validator("url")
    @classmethod
    def _parses(cls, url: SecretStr) -> SecretStr:
        parse_postgres_url(url.get_secret_value())
        return url

    @model_validator(mode="after")
    def _one_login(self) -> Self:
        if self.iam_auth and (self.address.password or not self.address.user):
            raise ValueError("`iam_auth` needs a `user` and no password")
        return self

    @field_serializer("url")
    def _without_login(self, url: SecretStr) -> str:
        return self.address.url

    @property
    def address(self) -> PostgresAddress:
        address = parse_postgres_url(self.url.get_secret_value())
        tls = {"sslmode": self.sslmode, "sslrootcert": self.sslrootcert}
        # Left to itself, a driver would fall back to sending the token in clear.
        at_least = {"sslmode": "require"} if self.iam_auth else {}
        return replace(
            address,
            user=self.user or address.user,
            password=self.password.get_secret_value() if self.password else address.password,
            tls=at_least | address.tls | {name: value for name, value in tls.items() if value},
            iam_auth=bool(self.iam_auth),
        )


class PostgresConfig(PostgresLogin, _TableOrQuery):
    max_connections: int = Field(default=6, ge=2, le=256)
    """The most sessions open at once, with the one that holds the snapshot."""
    statement_timeout: Duration = timedelta(minutes=30)
    lock_timeout: Duration = timedelta(seconds=10)
    snapshot_timeout: Duration = timedelta(hours=6)
    """The longest that the snapshot is held."""
    catch_up_timeout: Duration | None = None
    """How long to wait for a standby that is behind; 30s by default."""


class SnowflakeLogin(Section):
    type: Literal["snowflake"]
    account: Text
    """The account identifier, such as myorg-myaccount."""
    user: Text
    private_key: Secret | None = None
    """The PEM text of a key pair's private key."""
    private_key_passphrase: Secret | None = None
    token: Secret | None = None
    """An OAuth access token. From a file or a secret, it is read again for each login."""
    password: Secret | None = None
    """A programmatic access token. Snowflake has ended sign-in with a person's password alone."""
    role: Text | None = None
    warehouse: Text | None = None
    database: Text
    schema_: Text = Field(default="PUBLIC", alias="schema")
    url: Annotated[str, Field(pattern=r"^https?://[\w.-]+(:\d+)?/?$")] | None = None
    """For PrivateLink and the like; by default it follows from `account`."""

    @model_validator(mode="after")
    def _one_login(self) -> Self:
        if sum(login is not None for login in (self.private_key, self.token, self.password)) != 1:
            raise ValueError("give exactly one of `private_key`, `token` (OAuth) and `password`")
        return self


class SnowflakeConfig(SnowflakeLogin, _TableOrQuery):
    statement_timeout: Duration = timedelta(minutes=30)


class DeltaConfig(SideOptions):
    type: Literal["delta"]
    path: Text
    version: int | None = Field(default=None, ge=0)
    """The version to read; by default the newest when the run starts."""


class ParquetConfig(SideOptions):
    type: Literal["parquet"]
    path: Text


class CatalogConfig(_TableOrQuery):
    type: Literal["table"]


class CsvConfig(SideOptions):
    """Each setting is detected from the file; give it where the file leaves it open."""

    type: Literal["csv"]
    path: Text
    encoding: Text | None = None
    delimiter: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    header_line: int | None = Field(default=None, ge=1)
    footer_rows: int | None = Field(default=None, ge=0, le=1000)
    """Rows at the end, such as totals, that are not data."""
    decimal_mark: Literal[".", ","] | None = None
    date_order: Literal["DMY", "MDY", "YMD"] | None = None
    null_values: tuple[str, ...] = ("",)
    """The cells that stand for NULL."""


SideConfig = Annotated[
    PostgresConfig | SnowflakeConfig | DeltaConfig | ParquetConfig | CatalogConfig | CsvConfig,
    Field(discriminator="type"),
]
