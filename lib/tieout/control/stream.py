"""The `stream` section of a control."""

import re
from datetime import timedelta
from typing import Literal, Self

from pydantic import Field, SecretStr, field_serializer, field_validator, model_validator

from tieout.control.outputs import Place
from tieout.control.values import Duration, Section, Text
from tieout.model import secrets

_SECRET_SETTING = re.compile(r"password|secret|jaas|\.key$|token", re.IGNORECASE)


class StreamConfig(Section):
    bootstrap_servers: Text
    """host:port, with commas between several."""
    topic: str = Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")
    """Debezium's topic for the source's table."""
    group_id: Text | None = None
    """A consumer group that nothing else uses; by default tieout- and the control's id."""
    kafka: dict[Text, SecretStr] = Field(default_factory=dict)
    """Consumer settings, such as security.protocol and sasl.jaas.config."""
    start: Literal["latest", "earliest"] = "latest"
    """Where to begin without a checkpoint. The first sweep covers what came before."""
    checkpoint: Place | None = None
    """By default _stream/CONTROL_ID under `output.delta`."""
    decimals: Literal["string", "precise"] | None = None
    """Debezium's decimal.handling.mode. Only a numeric(p, 0) in events with no schema needs it."""
    trigger: Duration = timedelta(seconds=60)
    grace: Duration = timedelta(minutes=5)
    """How far the target may lag before a difference is drift."""
    sweep: Duration = timedelta(hours=1)
    """How often every key is compared directly."""
    summary: Duration = timedelta(hours=1)
    """How often a summary is sealed."""
    silence: Duration = timedelta(minutes=15)
    """A topic with no event for this long is reported."""
    max_events: int = Field(default=1_000_000, ge=100, le=10_000_000)
    """The most events that one trigger reads."""

    @field_validator("kafka")
    @classmethod
    def _consumer_settings(cls, settings: dict[str, SecretStr]) -> dict[str, SecretStr]:
        settings = {name.removeprefix("kafka."): value for name, value in settings.items()}
        if own := settings.keys() & {"bootstrap.servers", "group.id", "auto.offset.reset", "enable.auto.commit"}:
            raise ValueError(f"remove {min(own)}: `bootstrap_servers`, `group_id` and `start` decide that")
        for name, value in settings.items():
            if _SECRET_SETTING.search(name):
                text = value.get_secret_value()
                for secret in (text, *re.findall(r"""(?i)(?:password|secret)\s*=\s*["']([^"']+)""", text)):
                    secrets.remember(secret)
        return settings

    @field_serializer("kafka")
    def _without_secrets(self, settings: dict[str, SecretStr]) -> dict[str, str]:
        return {
            name: secrets.HIDDEN if _SECRET_SETTING.search(name) else value.get_secret_value()
            for name, value in settings.items()
        }

    @model_validator(mode="after")
    def _paced(self) -> Self:
        if self.trigger < timedelta(seconds=1):
            raise ValueError("`trigger` is at least 1s")
        for name in ("grace", "sweep", "summary", "silence"):
            if getattr(self, name) < self.trigger:
                raise ValueError(f"`{name}` is shorter than `trigger`, so it could not be kept: raise it")
        return self
