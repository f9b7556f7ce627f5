"""A local path or an s3:// prefix."""

import contextlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO, TYPE_CHECKING, Self, cast

from pyarrow import fs

if TYPE_CHECKING:
    from tieout.runtime.aws.session import S3Access

# S3A's own search knows no profile, SSO, web identity or credential process. The SDK's is the same as boto3's.
_KNOWN_TO_S3A = ("env", "iam-role", "container-role")
_SDK_SEARCH = "software.amazon.awssdk.auth.credentials.DefaultCredentialsProvider"


@dataclass(frozen=True)
class Location:
    uri: str

    def __truediv__(self, name: str) -> Self:
        return type(self)(f"{self.uri}/{name}")

    @property
    def on_s3(self) -> bool:
        return self.uri.startswith(("s3://", "s3a://"))

    @property
    def path(self) -> str:
        return self.uri.partition("://")[2] if self.on_s3 else self.uri

    @property
    def name(self) -> str:
        return self.uri.rpartition("/")[2]

    @property
    def for_spark(self) -> str:
        # Without `file:`, a cluster would look in its default file system.
        return f"s3a://{self.path}" if self.on_s3 else f"file:{self.uri}"

    def access(self) -> "S3Access":
        """Found anew each time, because a role's credentials expire during a long run."""
        from tieout.runtime.aws.session import s3_access

        return s3_access(self.path.partition("/")[0])

    def spark_settings(self) -> dict[str, str]:
        """Never keys, which Spark shows in logs and could not renew: only where to look for them."""
        if not self.on_s3:
            return {}
        access, bucket = self.access(), f"fs.s3a.bucket.{self.path.partition('/')[0]}"
        settings = {f"{bucket}.endpoint.region": access.region}
        if access.endpoint:
            settings |= {f"{bucket}.endpoint": access.endpoint, f"{bucket}.path.style.access": "true"}
        if access.found_in not in _KNOWN_TO_S3A:
            settings[f"{bucket}.aws.credentials.provider"] = _SDK_SEARCH
        return settings

    def delta_options(self) -> dict[str, str] | None:
        if not self.on_s3:
            return None
        access = self.access()
        options = {
            "aws_region": access.region,
            "aws_access_key_id": access.access_key,
            "aws_secret_access_key": access.secret_key,
            "aws_session_token": access.token,
            "aws_endpoint_url": access.endpoint,
            "aws_allow_http": "true" if (access.endpoint or "").startswith("http:") else None,
        }
        return {name: value for name, value in options.items() if value}

    def filesystem(self) -> fs.FileSystem:
        if not self.on_s3:
            return fs.LocalFileSystem()
        return _s3(self.access())

    def open(self) -> IO[bytes]:
        """Open the file for reading, with seeks."""
        return cast("IO[bytes]", self.filesystem().open_input_file(self.path))

    def create(self) -> IO[bytes]:
        if not self.on_s3:
            Path(self.uri).parent.mkdir(parents=True, exist_ok=True)
        return cast("IO[bytes]", self.filesystem().open_output_stream(self.path, compression=None))

    def entries(self, *, recursive: bool = False) -> list[tuple[Self, fs.FileInfo]]:
        """What is inside a folder, by name; for a file, itself."""
        system = self.filesystem()
        own = system.get_file_info(self.path)
        selector = fs.FileSelector(self.path, allow_not_found=True, recursive=recursive)
        found = [own] if own.is_file else system.get_file_info(selector)
        scheme = "s3://" if self.on_s3 else ""
        return [(type(self)(scheme + info.path), info) for info in sorted(found, key=lambda info: info.path)]

    def parquet_files(self) -> list[Self]:
        return [place for place, info in self.entries(recursive=True) if info.is_file and info.extension == "parquet"]

    def delete(self) -> None:
        """Remove a file."""
        with contextlib.suppress(FileNotFoundError):
            self.filesystem().delete_file(self.path)

    def remove(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            self.filesystem().delete_dir(self.path)


@lru_cache(maxsize=8)
def _s3(access: "S3Access") -> fs.FileSystem:
    return fs.S3FileSystem(
        access_key=access.access_key,
        secret_key=access.secret_key,
        session_token=access.token,
        region=access.region,
        endpoint_override=access.endpoint,
    )
