"""Finds Java, PostgreSQL and SeaweedFS on this machine, or installs conda-forge's build into the cache."""

import asyncio
import logging
import os
import re
import shutil
import subprocess
from pathlib import Path

from tieout.errors import RunError

log = logging.getLogger(__name__)
_JAVA_VERSIONS = (17, 21)


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tieout"
    folder = Path(os.environ.get("TIEOUT_CACHE") or default).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def installed(package: str, version: str, parent: Path | None = None) -> Path:
    """The prefix that holds the package."""
    from filelock import FileLock

    prefix = (parent or cache_folder()) / f"{package}-{version}"
    with FileLock(f"{prefix}.lock"):
        if not (prefix / ".complete").exists():
            log.info("installing %s %s from conda-forge into %s", package, version, prefix)
            try:
                asyncio.run(_install(f"{package} {version}.*", prefix))
            except Exception as error:
                raise RunError(f"could not install {package} {version}: install it yourself ({error})") from error
            (prefix / ".complete").touch()
    return prefix


async def _install(spec: str, prefix: Path) -> None:
    from rattler import VirtualPackage, install, solve

    records = await solve(["conda-forge"], [spec], virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=False)


def java_home() -> Path:
    """Find or install a Java that Spark runs on."""
    on_path = shutil.which("java")
    homes = [os.environ.get("JAVA_HOME"), on_path and Path(on_path).resolve().parents[1]]
    for home in (*homes, *sorted(Path("/usr/lib/jvm").glob("*"))):
        if home and _java_version(Path(home)) in _JAVA_VERSIONS:
            return Path(home)
    return installed("openjdk", "17") / "lib" / "jvm"


def _java_version(home: Path) -> int | None:
    try:
        release = home / "release"
        command = [str(home / "bin" / "java"), "--version"]
        text = release.read_text() if release.exists() else subprocess.check_output(command, text=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    match = re.search(r'(?:JAVA_VERSION="|^openjdk |^java )(\d+)', text, re.MULTILINE)
    return int(match[1]) if match and (home / "bin" / "java").exists() else None
