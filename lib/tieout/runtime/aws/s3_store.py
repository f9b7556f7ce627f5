"""Evidence in S3, under Object Lock in COMPLIANCE mode.

A lock protects one version, and a newer version or a delete marker can hide it. So the first version
of a path is the record, and everything is found through ListObjectVersions.
"""

import base64
import tempfile
import uuid
from datetime import datetime, timedelta
from http import HTTPStatus
from typing import IO

from botocore.exceptions import ClientError
from tenacity import retry, retry_if_exception, stop_after_attempt, wait_exponential

from tieout.errors import ControlError, EvidenceError, RunError
from tieout.evidence.retention import years_after
from tieout.evidence.store import Lock, Store, StoredObject, digest_of
from tieout.model.period import now
from tieout.runtime.aws.session import CONNECTIONS, client, code_of, translated

_MAX_OBJECT_BYTES = 5 * 1024**3
_IN_MEMORY = 32 << 20
_NO_LOCK = ("ObjectLockConfigurationNotFoundError", "NoSuchObjectLockConfiguration", "InvalidRequest")


def _lost_a_race(error: BaseException) -> bool:
    return isinstance(error, ClientError) and code_of(error) == "ConditionalRequestConflict"


class S3Store(Store):
    readers = CONNECTIONS

    def __init__(self, location: str, retention_years: int) -> None:
        self.location = location
        self.retention_years = self._years = retention_years
        self._bucket, _, prefix = location.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix}/"
        self._s3 = client("s3")

    def preflight(self) -> None:
        with translated(f"read the Object Lock settings of the bucket {self._bucket}"):
            try:
                settings = self._s3.get_object_lock_configuration(Bucket=self._bucket)["ObjectLockConfiguration"]
            except ClientError as error:
                if code_of(error) == "NoSuchBucket":
                    raise ControlError(f"output.evidence: there is no bucket {self._bucket}: create it") from None
                if code_of(error) not in _NO_LOCK:
                    raise
                settings = {}
        if settings.get("ObjectLockEnabled") != "Enabled":
            raise ControlError(
                f"output.evidence: the bucket {self._bucket} has no Object Lock, so evidence there could be "
                "changed: use one created with --object-lock-enabled-for-bucket"
            )

    def try_write(self) -> str:
        """Begins an upload in parts, which needs the rights of a locked put and is no object until it is done."""
        path = f"runs/trial-{uuid.uuid4().hex}"
        address = self._address(path, None)
        with translated(f"write to {self.location} with a COMPLIANCE lock"):
            lock = {"ObjectLockMode": "COMPLIANCE", "ObjectLockRetainUntilDate": years_after(now(), self._years)}
            upload = self._s3.create_multipart_upload(**address, **lock)["UploadId"]
        with translated(f"abort the empty upload {self.location}/{path}"):
            self._s3.abort_multipart_upload(**address, UploadId=upload)
        # A run reads each object and its lock back. S3 says "no such key" only to those who might.
        for read in (self._s3.get_object, self._s3.get_object_retention):
            with translated(f"read objects and their locks in {self.location} (with s3:ListBucket)"):
                try:
                    read(**address)
                except ClientError as error:
                    if error.response["ResponseMetadata"]["HTTPStatusCode"] != HTTPStatus.NOT_FOUND:
                        raise
        return f"an upload with a lock of {self._years} years was begun and aborted, which leaves no object"

    def listing(self, prefix: str = "") -> dict[str, StoredObject]:
        versions: dict[str, list[str]] = {}
        marked: set[str] = set()
        with translated(f"list {self.location}"):
            pages = self._s3.get_paginator("list_object_versions")
            for page in pages.paginate(Bucket=self._bucket, Prefix=self._prefix + prefix):
                for version in page.get("Versions", ()):  # newest first
                    versions.setdefault(version["Key"], []).append(version["VersionId"])
                marked.update(marker["Key"] for marker in page.get("DeleteMarkers", ()))
        return {
            key.removeprefix(self._prefix): StoredObject(
                ids[-1], "a delete marker" if key in marked else "a newer version" if len(ids) > 1 else None
            )
            for key, ids in versions.items()
        }

    def open(self, path: str, version_id: str | None = None) -> IO[bytes]:
        copy = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115 - the caller closes it
        with translated(f"read {self.location}/{path}"):
            try:
                body = self._s3.get_object(**self._address(path, version_id))["Body"]
            except ClientError as error:
                if code_of(error) in ("NoSuchKey", "NoSuchVersion"):
                    raise EvidenceError("it is missing") from None
                raise
            for block in body.iter_chunks(1 << 20):
                copy.write(block)
        copy.seek(0)
        return copy

    def lock(self, path: str, version_id: str | None) -> Lock:
        # HEAD omits the lock when the caller may not read it, which would look like no lock at all.
        with translated(f"read the lock of {self.location}/{path}"):
            try:
                retention = self._s3.get_object_retention(**self._address(path, version_id))["Retention"]
            except ClientError as error:
                if code_of(error) not in _NO_LOCK:
                    raise
                retention = {}
        return Lock(retention.get("Mode"), retention.get("RetainUntilDate"))

    def _create(self, path: str, body: IO[bytes], sha256: str, size: int) -> StoredObject | None:
        if size > _MAX_OBJECT_BYTES:
            raise RunError(f"{path} is over 5 GiB, the most that one put takes: lower `chunk_rows`")
        # If-None-Match succeeds over a delete marker.
        if path in self.listing(path):
            return None
        until = years_after(now(), self._years).replace(microsecond=0) + timedelta(seconds=1)
        with translated(f"write {self.location}/{path}"):
            try:
                version = self._put(path, body, sha256, until)
            except ClientError as error:
                if code_of(error) == "PreconditionFailed":
                    return self._own_retry(path, sha256, size)
                raise
        lock = self.lock(path, version)
        if not version or lock.mode != "COMPLIANCE" or lock.until is None or lock.until < until:
            raise RunError(f"{self.location}/{path} was stored without the COMPLIANCE lock that was asked for")
        return StoredObject(version)

    @retry(retry=retry_if_exception(_lost_a_race), stop=stop_after_attempt(5), wait=wait_exponential(0.1), reraise=True)
    def _put(self, path: str, body: IO[bytes], sha256: str, until: datetime) -> str | None:
        """Writes a locked object if the path is free, and returns its version."""
        body.seek(0)
        version: str | None = self._s3.put_object(
            **self._address(path, None),
            Body=body,
            IfNoneMatch="*",
            ChecksumSHA256=base64.b64encode(bytes.fromhex(sha256)).decode(),
            ContentType="application/json" if path.endswith(".json") else "application/octet-stream",
            ObjectLockMode="COMPLIANCE",
            ObjectLockRetainUntilDate=until,
        ).get("VersionId")
        return version

    def _own_retry(self, path: str, sha256: str, size: int) -> StoredObject | None:
        """The object that holds the path, if it is this very one: boto3 repeats a put whose answer was lost."""
        first = self.listing(path).get(path)
        if first is None:
            return None
        with self.open(path, first.version_id) as stored:
            return first if digest_of(stored) == (sha256, size) else None

    def _address(self, path: str, version_id: str | None) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + path} | ({"VersionId": version_id} if version_id else {})
