"""Throwaway servers on loopback, as root or not."""

import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg2

from tieout.connectors.connection import Row
from tieout.errors import RunError
from tieout.runtime.programs import installed

_NOBODY = 65534
_OLDEST_POSTGRES = 14
_START_SECONDS = 120
# Keeps cloud clients from probing metadata addresses or sending telemetry.
OFFLINE = {"AWS_EC2_METADATA_DISABLED": "true", "SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true"}


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def serving(
    command: Sequence[str | Path], folder: Path, ready: Callable[[], object], stop: int, **options: Any
) -> Iterator[None]:
    """Runs the server until the block ends. `ready` raises for as long as it is not."""
    log = folder / "server.log"
    with log.open("wb") as output:
        server = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, cwd=folder, **options
        )
    try:
        deadline = time.monotonic() + _START_SECONDS
        while True:
            try:
                ready()
                break
            except Exception:
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RunError(
                        f"{Path(command[0]).name} did not start: {log.read_text(errors='replace')[-1500:]}"
                    ) from None
                time.sleep(0.1)
        yield
    finally:
        server.send_signal(stop)
        server.wait()


@dataclass(frozen=True)
class Postgres:
    port: int
    password: str
    programs: Path

    def url(self, database: str) -> str:
        return f"postgresql://tieout:{self.password}@127.0.0.1:{self.port}/{database}"

    def sql(self, database: str, statement: str, parameters: Sequence[object] | None = None) -> list[Row]:
        with closing(psycopg2.connect(self.url(database), options="-c TimeZone=UTC")) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(statement, parameters)
            return cursor.fetchall() if cursor.description else []


def as_server_user() -> dict[str, Any]:
    """PostgreSQL refuses to run as root."""
    return {"user": _NOBODY, "group": _NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


def _postgres_programs() -> Path:
    on_path = shutil.which("initdb")
    folders = [
        *([Path(on_path).resolve().parent] if on_path else []),
        *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True),
    ]
    for folder in folders:
        try:
            version = subprocess.check_output(
                [folder / "postgres", "--version"], text=True, cwd="/", **as_server_user()
            )
        except (OSError, subprocess.CalledProcessError):
            continue
        if (major := re.search(r"\d+", version)) and int(major[0]) >= _OLDEST_POSTGRES:
            return folder
    return postgres_18()


def postgres_18() -> Path:
    shared = None
    if os.geteuid() == 0:  # root's cache is closed to the server's user
        shared = Path("/var/cache/tieout")
        shared.mkdir(mode=0o755, parents=True, exist_ok=True)
    return installed("postgresql", "18", shared) / "bin"


@contextmanager
def throwaway_postgres(
    settings: Mapping[str, str] | None = None, *, programs: Path | None = None, primary: Postgres | None = None
) -> Iterator[Postgres]:
    """Start a server; or with `primary`, a standby that streams from that one."""
    password, programs = (primary.password, primary.programs) if primary else (secrets.token_hex(16), programs)
    server = Postgres(free_port(), password, programs or _postgres_programs())
    user = as_server_user()
    with tempfile.TemporaryDirectory(prefix="tieout-postgres-", dir="/tmp" if user else None) as name:
        folder = Path(name)
        (folder / "password").write_text(server.password)
        for path in (folder, folder / "password") if user else ():
            os.chown(path, _NOBODY, _NOBODY)
        create = [f"{server.programs}/initdb", "-D", "data", "-U", "tieout", "--pwfile=password", "-A", "scram-sha-256"]
        create += ["-E", "UTF8", "--locale=C"]
        if primary:
            create = [
                f"{server.programs}/pg_basebackup",
                "-D",
                "data",
                "-R",
                "-c",
                "fast",
                "-d",
                primary.url("postgres"),
            ]
        done = subprocess.run(
            [*create, "--no-sync"],
            cwd=folder,
            capture_output=True,
            text=True,
            check=False,
            **user,
        )
        if done.returncode:
            raise RunError(f"{Path(create[0]).name} failed: {done.stderr}")
        chosen = {
            "port": server.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            "fsync": "off",
            **(settings or {}),
        }
        command = [
            f"{server.programs}/postgres",
            "-D",
            "data",
            *(f"--{name}={value}" for name, value in chosen.items()),
        ]
        with serving(command, folder, lambda: server.sql("postgres", "SELECT 1"), signal.SIGQUIT, **user):
            yield server
