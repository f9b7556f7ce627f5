"""The sections of a control that say where results go, who signs them and who hears of them."""

from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from tieout.control.logins import PostgresLogin, SnowflakeLogin
from tieout.control.values import Duration, Secret, Section, Text, listed
from tieout.model.people import public_pem_of


def _place(path: str) -> str:
    path = path.replace("s3a://", "s3://", 1)
    if "://" in path and not path.startswith("s3://"):
        raise ValueError("give a folder or s3://bucket/prefix")
    return path.rstrip("/") or "/"


def _endpoint(url: str) -> str:
    if "@" in url or not url.startswith("https://"):
        raise ValueError("give an https:// address with no login in it")
    return url.rstrip("/")


Place = Annotated[Text, AfterValidator(_place)]
Endpoint = Annotated[Text, AfterValidator(_endpoint)]


class PostgresIndex(PostgresLogin):
    table: Text = "audit.evidence_index"


class SnowflakeIndex(SnowflakeLogin):
    table: Text = "audit.evidence_index"


class DeltaIndex(Section):
    type: Literal["delta"]
    path: Place


IndexConfig = Annotated[PostgresIndex | SnowflakeIndex | DeltaIndex, Field(discriminator="type")]


class Output(Section):
    delta: Place
    """A folder or s3://… for the Delta tables and for work in progress."""
    evidence: Place
    """s3://bucket/prefix with Object Lock, or a folder (recorded as not write-once)."""
    retention_years: int = Field(default=7, ge=1, le=100)
    rows: Literal["differing", "whole"] | None = None
    """What the Delta table keeps of a row that differs in value: by default only the cells that differ, beside its
    key, amounts, period, currency and segments."""
    extracts: bool = False
    """Seal both sides' rows too, so that the run can be replayed."""
    mask_key: Secret | None = None
    """The key of the hash that stands in for masked columns."""
    index: IndexConfig | None = None

    @property
    def mask_bytes(self) -> bytes | None:
        return self.mask_key.get_secret_value().encode() if self.mask_key else None

    @model_validator(mode="after")
    def _apart(self) -> Self:
        if self.evidence.startswith("s3://") and self.delta.split("/")[:3] == self.evidence.split("/")[:3]:
            raise ValueError("`delta` must be in another bucket than `evidence`: Delta deletes files")
        return self


class KeyConfig(Section):
    algorithm: Literal["HMAC-SHA256", "ECDSA-P256"] = "HMAC-SHA256"
    key_id: Text
    key: Secret | None = None
    """The HMAC secret, or an ECDSA private key as PEM text."""
    public_key: Text | None = None
    """An ECDSA public key as PEM text: enough to verify."""
    kms_key: Text | None = None
    """The ARN, id or alias of a key in AWS KMS."""

    @model_validator(mode="after")
    def _one_key(self) -> Self:
        if sum(key is not None for key in (self.key, self.public_key, self.kms_key)) != 1:
            raise ValueError("give exactly one of `key`, `kms_key` and `public_key`")
        if self.public_key and self.algorithm != "ECDSA-P256":
            raise ValueError("`public_key` needs `algorithm: ECDSA-P256`")
        return self


class TimestampConfig(Section):
    url: Text
    """The address of an RFC 3161 time-stamping authority."""
    root: Text
    """Its root certificate as PEM text. After a change of authority, keep the earlier roots in the same text."""
    timeout: Duration = timedelta(seconds=5)

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if "@" in self.url or not self.url.startswith(("http://", "https://")):
            raise ValueError("`url`: give an http:// or https:// address with no login in it")
        if "-----BEGIN CERTIFICATE-----" not in self.root or "PRIVATE KEY" in self.root:
            raise ValueError('`root`: give only certificates, in PEM form, such as "${file:tsa-root.pem}"')
        return self


class ApproverConfig(Section):
    name: Text
    public_key: Text | None = None
    """As PEM text, from `tieout keygen`. This person then signs with --sign-with."""

    @field_validator("public_key")
    @classmethod
    def _is_public(cls, pem: str) -> str:
        return public_pem_of(pem)


class Signing(KeyConfig):
    timestamp: TimestampConfig | None = None
    """An outside clock that dates the evidence."""
    keyring: tuple[KeyConfig, ...] = ()
    """Earlier keys, so that what they signed still verifies."""

    @model_validator(mode="after")
    def _distinct_ids(self) -> Self:
        ids = [self.key_id, *(key.key_id for key in self.keyring)]
        if len(set(ids)) != len(ids):
            raise ValueError("two keys have the same `key_id`: give each its own")
        return self


class PagerDutyConfig(Section):
    routing_key: Secret
    url: Endpoint = "https://events.pagerduty.com"
    timeout: Duration = timedelta(seconds=15)


class ServiceNowConfig(Section):
    url: Endpoint
    """https://INSTANCE.service-now.com"""
    user: Text
    password: Secret
    assignment_group: Text | None = None
    timeout: Duration = timedelta(seconds=15)


class OpenLineageConfig(Section):
    url: Text
    """The address of a server such as Marquez. Events go to its /api/v1/lineage."""
    api_key: Secret | None = None
    namespace: Text = "tieout"
    """The namespace of the job, whose name is the control's id."""
    timeout: Duration = timedelta(seconds=15)

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if "@" in self.url or "?" in self.url or not self.url.startswith(("http://", "https://")):
            raise ValueError("`url`: give an http:// or https:// address with no login and no query in it")
        return self


class Alerts(Section):
    pagerduty: PagerDutyConfig | None = None
    servicenow: ServiceNowConfig | None = None
    notify: Annotated[tuple[Secret, ...], BeforeValidator(listed)] | None = None
    """Apprise addresses, such as slack://…, that hear of failures and of recoveries."""
    checkpoint: Annotated[tuple[Secret, ...], BeforeValidator(listed)] | None = None
    """Apprise addresses outside the company, such as the auditor's, that get each day's checkpoint."""
    openlineage: OpenLineageConfig | None = None
    """A lineage server that gets one event for each run, with the checks as assertions."""
