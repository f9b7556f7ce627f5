"""The settings of a side in any other database."""

from datetime import timedelta
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, SecretStr, ValidationInfo, field_serializer, field_validator, model_validator

from tieout.connectors.urls import anchored, user_in, without_login
from tieout.control.references import folder_of
from tieout.control.sides import Capabilities, TableOrQuery
from tieout.control.values import Duration, Names, Secret, Text


class SqlConfig(TableOrQuery):
    capabilities = Capabilities(
        address=("url", "jdbc_url"), neutral=("user", "password", "max_connections", "statement_timeout")
    )

    type: Literal["sql"]
    url: SecretStr | None = None
    """SQLAlchemy's, such as sqlite:///app.db or mssql+pyodbc://user:password@host/database."""
    jdbc_url: SecretStr | None = None
    """For Spark's executors, such as jdbc:sqlserver://host;databaseName=app."""
    user: Text | None = None
    password: Secret | None = None
    jars: Names | None = None
    """The Maven coordinates of the JDBC driver, as group:artifact:version, where tieout does not know them."""
    max_connections: int = Field(default=6, ge=2, le=256)
    """With `jdbc_url`: the most sessions open at once."""
    statement_timeout: Duration = timedelta(minutes=30)
    """With `jdbc_url`."""

    @field_validator("url", "jdbc_url", mode="before")
    @classmethod
    def _anchored(cls, url: object, info: ValidationInfo) -> object:
        folder = folder_of(url, (info.context or {}).get("folder", Path()))
        return anchored(url.strip(), folder) if isinstance(url, str) else url

    @field_validator("url", "jdbc_url")
    @classmethod
    def _well_formed(cls, url: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        if url is None:
            return None
        text = url.get_secret_value().strip()
        without_login(text)
        if text.startswith("jdbc:") != (info.field_name == "jdbc_url") or not (
            text.startswith("jdbc:") or "://" in text
        ):
            raise ValueError("write `url` as dialect+driver://user:password@host/database, and `jdbc_url` as jdbc:…")
        return SecretStr(text)

    @field_validator("jars")
    @classmethod
    def _are_coordinates(cls, jars: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if any(each.count(":") != 2 for each in jars or ()):
            raise ValueError("write each as group:artifact:version")
        return jars

    @model_validator(mode="after")
    def _has_a_url(self) -> Self:
        if not (self.url or self.jdbc_url):
            raise ValueError("give `url`, `jdbc_url`, or both")
        return self

    @field_serializer("url", "jdbc_url")
    def _without_login(self, url: SecretStr | None) -> str | None:
        return without_login(url.get_secret_value()) if url else None

    @property
    def address(self) -> str:
        """Return one address for both engines. It names both URLs, since they could lead to different databases."""
        return " and ".join(without_login(url.get_secret_value()) for url in (self.url, self.jdbc_url) if url)

    @property
    def login_name(self) -> str | None:
        users = (user_in(url.get_secret_value()) for url in (self.url, self.jdbc_url) if url)
        return self.user or " and ".join(dict.fromkeys(filter(None, users))) or None

    @property
    def session_limit(self) -> tuple[str, int] | None:
        return (f"{self.user}@{self.address}", self.max_connections) if self.jdbc_url else None
