"""One AWS login for the process: boto3's clients, what it found for the other libraries, and its failures."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import boto3
import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoRegionError
from botocore.utils import IMDSRegionProvider

from tieout.errors import RunError

CONNECTIONS = 16
_CONFIG = Config(
    retries={"mode": "standard", "max_attempts": 3},
    connect_timeout=10,
    max_pool_connections=CONNECTIONS,
    request_checksum_calculation="when_required",
)
_GLOBAL_SERVICES = ("s3", "sts")


@dataclass(frozen=True)
class S3Access:
    """What boto3 found, for the libraries that would otherwise each search in their own way."""

    region: str
    endpoint: str | None
    found_in: str  # botocore's name for the source, such as env, sso or iam-role
    access_key: str
    secret_key: str = field(repr=False)
    token: str | None = field(repr=False)


class _Login:
    def __init__(self) -> None:
        self._core = botocore.session.get_session()
        # botocore alone among AWS's SDKs overlooks AWS_REGION.
        region = os.environ.get("AWS_DEFAULT_REGION") or os.environ.get("AWS_REGION") or None
        self._session = boto3.Session(botocore_session=self._core, region_name=region)
        self._turn = threading.RLock()  # a session is not safe for threads, though its clients are
        self._clients: dict[tuple[str, str | None], Any] = {}
        self._bucket_regions: dict[str, str] = {}

    @cached_property
    def _region(self) -> str | None:
        """An EC2 instance, as on EMR, is told its region only by its metadata service."""
        return self._session.region_name or IMDSRegionProvider(self._core).provide()

    def client(self, service: str, region: str | None) -> Any:
        with self._turn:
            if (service, region) not in self._clients:
                chosen = region or (None if service in _GLOBAL_SERVICES else self._region)
                self._clients[service, region] = self._session.client(service, chosen, config=_CONFIG)  # type: ignore[call-overload]
            return self._clients[service, region]

    def s3_access(self, bucket: str) -> S3Access:
        with self._turn, translated("find AWS credentials"):
            found = self._session.get_credentials()
            if found is None:
                raise RunError("no AWS credentials: set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
            keys = found.get_frozen_credentials()  # which renews a role's in time
        s3 = client("s3")
        if bucket not in self._bucket_regions:
            with translated(f"open the bucket {bucket}"):
                headers = s3.head_bucket(Bucket=bucket)["ResponseMetadata"]["HTTPHeaders"]
            self._bucket_regions[bucket] = headers.get("x-amz-bucket-region") or s3.meta.region_name or "us-east-1"
        endpoint = None if s3.meta.endpoint_url.endswith(".amazonaws.com") else s3.meta.endpoint_url
        secrets = keys.access_key or "", keys.secret_key or "", keys.token
        return S3Access(self._bucket_regions[bucket], endpoint, found.method, *secrets)


@lru_cache(maxsize=1)
def _login_for(_settings: frozenset[tuple[str, str]]) -> _Login:
    return _Login()


def _login() -> _Login:
    """A notebook may change its AWS settings between two runs."""
    return _login_for(frozenset((name, value) for name, value in os.environ.items() if name.startswith("AWS_")))


def client(service: str, region: str | None = None) -> Any:
    with translated(f"reach {service}"):
        return _login().client(service, region)


def s3_access(bucket: str) -> S3Access:
    with translated("find AWS credentials"):
        return _login().s3_access(bucket)


@contextmanager
def translated(action: str) -> Iterator[None]:
    try:
        yield
    except NoRegionError:
        raise RunError(f"could not {action}: no AWS region is known: set AWS_REGION, or give an ARN") from None
    except (BotoCoreError, ClientError) as error:
        raise RunError(f"could not {action}: {error}") from error


def code_of(error: ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


def region_of(name: str) -> str | None:
    """The region inside an ARN."""
    return name.split(":")[3] if name.startswith("arn:") and name.count(":") > 4 else None


def caller_arn() -> str:
    with translated("ask STS who is signing"):
        return str(client("sts").get_caller_identity()["Arn"])


def on_aws(service: str, region: str | None = None) -> bool:
    """Whether there is an STS to ask: not when the service is another maker's server."""
    if "AWS_ENDPOINT_URL_STS" in os.environ:
        return True
    return bool(client(service, region).meta.endpoint_url.endswith(".amazonaws.com"))
