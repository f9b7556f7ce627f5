"""A private folder in the cluster's file system, through which spark-submit.sh and its driver pass files."""

import tempfile
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

# From the driver; EXIT comes last, and says that the others are whole.
LOG, LAST_LOG, RESULT, EXIT = "log", "last-log", "result", "exit"
# To the driver.
STOP = "stop"


class Mailbox:
    """`jvm` is py4j's view of a JVM that has Hadoop, and `hadoop` its configuration."""

    def __init__(self, jvm: Any, hadoop: Any, uri: str) -> None:
        self.uri = uri
        self._path = jvm.org.apache.hadoop.fs.Path
        self._system = self._path(uri).getFileSystem(hadoop)

    @classmethod
    def create(cls, jvm: Any, hadoop: Any, spark_settings: Mapping[str, str]) -> Self:
        """Beside Spark's own staging folders, which both ends are known to reach."""
        files = jvm.org.apache.hadoop.fs
        if staging := spark_settings.get("spark.yarn.stagingDir"):
            user = jvm.org.apache.hadoop.security.UserGroupInformation.getCurrentUser().getShortUserName()
            home = files.Path(staging, user)
        else:
            home = files.FileSystem.get(hadoop).getHomeDirectory()
        system = home.getFileSystem(hadoop)
        folder = system.makeQualified(files.Path(home, f".sparkStaging/tieout-{uuid.uuid4().hex}"))
        system.mkdirs(folder, files.permission.FsPermission("700"))
        return cls(jvm, hadoop, folder.toString())

    def _at(self, name: str) -> Any:
        return self._path(f"{self.uri}/{name}")

    def has(self, name: str) -> bool:
        return bool(self._system.exists(self._at(name)))

    def put(self, name: str, content: bytes) -> None:
        """Write a file that appears whole or not at all."""
        draft = self._at(f"{name}.draft")
        with tempfile.NamedTemporaryFile() as file:
            file.write(content)
            file.flush()
            self._system.copyFromLocalFile(False, True, self._path(f"file:{file.name}"), draft)
        self.remove(name)
        if not self._system.rename(draft, self._at(name)):
            raise OSError(f"could not write {self.uri}/{name}")

    def get(self, name: str) -> bytes | None:
        if not self.has(name):
            return None
        with tempfile.TemporaryDirectory() as folder:
            self._system.copyToLocalFile(False, self._at(name), self._path(f"file:{folder}/{name}"), True)
            return Path(folder, name).read_bytes()

    def remove(self, name: str = "") -> None:
        """Remove a file; or with no name, the mailbox itself."""
        self._system.delete(self._at(name), True)
