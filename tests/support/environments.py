"""Packages that must not share the tests' environment, and a browser. Each is installed once, into the cache."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from tieout.connectors.sql.products import JDBC_JARS
from tieout.runtime.programs import cache_folder
from tieout.runtime.spark import find_spark

H2 = "com.h2database:h2:2.3.232"
JARS = {"delta", "postgres", "snowflake", "s3", "kafka", "iceberg", JDBC_JARS["sqlite"], JDBC_JARS["mariadb"], H2}


def packages(*arguments):
    """A folder that holds what pip installs for these arguments."""
    folder = (
        cache_folder() / f"test-packages-{hashlib.sha256(repr((arguments, sys.version)).encode()).hexdigest()[:12]}"
    )
    with FileLock(f"{folder}.lock"):
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            subprocess.run(
                [
                    sys.executable,
                    "-m",
                    "pip",
                    "install",
                    "--quiet",
                    "--no-compile",
                    "--no-warn-conflicts",
                    "--target",
                    folder,
                    *arguments,
                ],
                check=True,
            )
            (folder / ".complete").touch()
    return folder


def served_snowflake_connector():
    """Snowflake's current builds are not on every mirror. These are, and link well enough to read."""
    return {"2.12": "3.0.0", "2.13": "2.10.0-spark_3.2"}[find_spark().scala]


def pinned(name):
    """A folder with the packages that the file NAME.txt lists. Run them with `python -S`, so that no others show."""
    return packages("--no-deps", *Path(__file__).with_name(f"{name}.txt").read_text().splitlines()[1:])


def apart(name, *arguments, **environment):
    """Run Python with only those packages and tieout's source. Return what it printed."""
    path = [str(pinned(name)), str(Path(__file__).parents[2] / "lib")]
    programs = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    start = f"import runpy, sys; sys.path[:0] = {path!r}; del sys.argv[0]; "
    start += "runpy.run_path(sys.argv[0], run_name='__main__')"
    done = subprocess.run(
        [sys.executable, "-S", "-c", start, *map(str, arguments)],
        env=os.environ | {"PATH": programs} | environment, capture_output=True, text=True, check=False,
    )  # fmt: skip
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def spark_3_5():
    return packages("--no-deps", "pyspark==3.5.10", "py4j==0.10.9.7")


def debian(*names):
    with FileLock(cache_folder() / "apt.lock"):
        subprocess.run(["apt-get", "update", "-qq"], check=True)
        subprocess.run(["apt-get", "install", "-y", "-qq", "--no-install-recommends", *names], check=True)


def pgbouncer():
    if found := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin"):
        return [found]
    folder, prefix = unpacked("pgbouncer")
    return [*prefix, folder / "usr" / "sbin" / "pgbouncer"]


def unpacked(package):
    """Unpack Debian's package into the cache, so that no service starts and no root is needed. Return its folder, and
    the words to put before one of its programs."""
    # Root's cache is closed to the server's user.
    folder = (Path("/var/cache/tieout") if os.geteuid() == 0 else cache_folder()) / package
    with FileLock(cache_folder() / "apt.lock"):
        if not (folder / ".complete").exists():
            (folder / "lists" / "partial").mkdir(parents=True, exist_ok=True)
            apt = ["apt-get", "-qq", "-o", f"Dir::State::Lists={folder}/lists", "-o", f"Dir::Cache={folder}"]
            subprocess.run([*apt, "update"], check=True)
            plan = subprocess.check_output([*apt, "install", "-s", "--no-install-recommends", package], text=True)
            libraries = re.findall(r"^Inst (lib\S+)", plan, re.M)
            subprocess.run([*apt, "download", package, *libraries], cwd=folder, check=True)
            for file in folder.glob("*.deb"):
                subprocess.run(["dpkg", "--extract", file, folder], check=True)
            (folder / ".complete").touch()
    return folder, ["env", f"LD_LIBRARY_PATH={os.pathsep.join(map(str, folder.glob('usr/lib/*-linux-*')))}"]


def chromium():
    """The machine's own; or else Debian's for root, and Playwright's for anyone else."""
    with FileLock(cache_folder() / "chromium.lock"):
        names = ("chromium", "chromium-browser", "google-chrome")
        if not any(map(shutil.which, names)):
            if os.geteuid() == 0 and shutil.which("apt-get"):
                debian("chromium", "fonts-dejavu-core")
            else:
                subprocess.run(
                    [Path(sys.executable).with_name("playwright"), "install", "--only-shell", "chromium"], check=True
                )
        return next(filter(None, map(shutil.which, names)), None)
