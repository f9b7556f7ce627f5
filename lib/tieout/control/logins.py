"""The logins to databases, which both a side and the evidence index can have."""

from dataclasses import replace
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, SecretStr, field_serializer, field_validator, model_validator

from tieout.control.server_url import ServerAddress, UrlForm, parse_server_url
from tieout.control.values import Secret, Section, Text


class ServerLogin(Section):
    url_form: ClassVar[UrlForm]

    url: SecretStr
    """Such as postgresql://user:password@host:5432/database, or a jdbc: URL."""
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
        parse_server_url(url.get_secret_value(), cls.url_form)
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
    def address(self) -> ServerAddress:
        address = parse_server_url(self.url.get_secret_value(), self.url_form)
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


class PostgresLogin(ServerLogin):
    url_form = UrlForm(("postgresql", "postgres"), 5432)

    type: Literal["postgres"]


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
