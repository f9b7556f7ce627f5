"""A class-data archive for the local JVM, which then maps Spark's classes and need not load them one by one.

The first JVM that writes to Delta lists the classes that it loads. The next start makes the archive from that list,
and every later one uses it. A JVM ignores an archive that does not fit it, so this can cost time but no result.
"""

import hashlib
import logging
import os
import subprocess
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tieout.runtime.programs import cache_folder

log = logging.getLogger(__name__)
_LOADED_BY_A_WHOLE_RUN = "org/apache/spark/sql/delta/commands/WriteIntoDelta"
_KEPT_ARCHIVES = 3  # of about 200 MB each


def archive_options(java_home: Path, jars: Sequence[Path]) -> str:
    """The Java options for a JVM whose class path starts with these jars."""
    from filelock import FileLock, Timeout

    java = java_home / "bin" / "java"
    files = repr([(str(file), (stat := file.stat()).st_size, stat.st_mtime_ns) for file in (java, *jars)])
    folder = cache_folder() / "class-archives" / hashlib.sha256(files.encode()).hexdigest()[:16]
    archive = folder / "classes.jsa"
    folder.mkdir(parents=True, exist_ok=True)
    if not archive.exists() and not (folder / "failed").exists():
        with suppress(Timeout), FileLock(folder / "lock", timeout=0):  # if another process makes it, start without
            if not archive.exists() and not _made(java, jars, archive):
                return f'"-XX:DumpLoadedClassList={folder / uuid.uuid4().hex}.list"'
    return f'-Xshare:auto -Xlog:cds=off "-XX:SharedArchiveFile={archive}"' if archive.exists() else ""


def _made(java: Path, jars: Sequence[Path], archive: Path) -> bool:
    """Makes the archive, or notes that this Java cannot. Returns False if there is no list to make it from yet."""
    folder = archive.parent
    lists = sorted(folder.glob("*.list"), key=lambda file: file.stat().st_mtime)
    whole = [text for file in lists if _LOADED_BY_A_WHOLE_RUN in (text := file.read_text(errors="replace"))]
    for file in lists if whole else lists[:-4]:  # the latest may belong to JVMs that are still running
        file.unlink()
    if not whole:
        return False
    log.info("making a class-data archive, once, so that Spark starts faster")
    (classes := folder / "classes").write_text(max(whole, key=len).rpartition("\n")[0])  # its last line may be cut
    draft, path = folder / "draft", os.pathsep.join(map(str, jars))
    dump = [
        str(java),
        "-Xshare:dump",
        f"-XX:SharedClassListFile={classes}",
        f"-XX:SharedArchiveFile={draft}",
        "-cp",
        path,
    ]
    if subprocess.run(dump, capture_output=True, env={}, check=False).returncode:
        (folder / "failed").touch()
        return True
    draft.replace(archive)
    for old in sorted(folder.parent.glob("*/classes.jsa"), key=lambda file: file.stat().st_mtime)[:-_KEPT_ARCHIVES]:
        old.unlink()
    return True
