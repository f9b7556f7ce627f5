"""Runs each tool as a whole process, and returns its time, PostgreSQL's CPU time, and the keys it found."""

import json
import os
import re
import subprocess
import sys
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
from data import COLUMNS, DATABASES
from deltalake import DeltaTable

from tieout.demo.servers import OFFLINE, Postgres
from tieout.runtime.programs import cache_folder, java_home
from tieout.runtime.spark import find_spark

PEERS = ("reladiff[postgresql]==0.6.0", "datacompy==1.1.0", "psycopg2-binary")
_CONTROL = """
control_id: BENCH
source: {{type: postgres, url: "${{SOURCE_URL}}", table: {source}}}
target: {{type: postgres, url: "${{TARGET_URL}}", table: {target}}}
key: [payout_id]
period: created_at
amount: amount
segments: [country_code]
output: {{delta: delta, evidence: evidence}}
signing: {{key_id: bench, key: "{key}"}}
"""


@dataclass
class Timing:
    seconds: float
    database_seconds: float
    keys: set[int] | None
    result: dict = field(default_factory=dict)


class Bench:
    def __init__(self, server: Postgres, scratch: Path) -> None:
        self.server, self.scratch = server, scratch
        self.environment = os.environ | OFFLINE | {f"{name.upper()}_URL": server.url(name) for name in DATABASES}
        jars = os.pathsep.join(map(str, find_spark().jars({"delta", "postgres"})))
        self.environment |= {"PEER_JARS": jars, "PEER_MEMORY": "4g", "TIEOUT_MEMORY": "4g"}
        self.environment |= {"SPARK_LOCAL_IP": "127.0.0.1", "JAVA_HOME": str(java_home())}
        self._postmaster = server.sql("postgres", "SELECT pg_read_file('postmaster.pid')")[0][0].split()[0]

    def _database_seconds(self) -> float:
        """Of all its sessions that have ended. Linux only."""
        time.sleep(0.3)
        fields = Path(f"/proc/{self._postmaster}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    def _timed(self, work: Callable[[], str]) -> tuple[Timing, str]:
        before, started = self._database_seconds(), time.monotonic()
        output = work()
        seconds = time.monotonic() - started
        return Timing(seconds, self._database_seconds() - before, None), output

    def _run(self, *command: object, allowed: tuple[int, ...] = (0,), **extra: str) -> str:
        environment = self.environment | extra
        done = subprocess.run(
            [*map(str, command)], cwd=self.scratch, env=environment, capture_output=True, text=True, check=False
        )
        if done.returncode not in allowed:
            sys.exit(f"{command[:3]} exited {done.returncode}:\n{done.stderr[-3000:]}")
        return done.stdout

    def _folder(self) -> Path:
        folder = self.scratch / uuid.uuid4().hex
        folder.mkdir()
        return folder

    def tieout(self, source: str, target: str, command: str, *options: str) -> Timing:
        control = self._folder() / "control.yaml"
        control.write_text(_CONTROL.format(source=source, target=target, key=uuid.uuid4().hex))
        arguments = (sys.executable, "-m", "tieout", command, control, "--json", *options)
        timing, output = self._timed(lambda: self._run(*arguments, allowed=(0, 3)))
        timing.keys, timing.result = _keys(control.parent / "delta" / "discrepancies", "key"), json.loads(output)
        return timing

    def plain(self, source: str, target: str, first: int, last: int, *condition: str) -> Timing:
        output = self._folder() / "keys"
        job = Path(__file__).with_name("spark_peers.py")
        timing, _ = self._timed(
            lambda: self._run(sys.executable, job, "plain", source, target, output, first, last, *condition)
        )
        timing.keys = _keys(output, "payout_id")
        return timing

    def datacompy(self, table: str, rows: int) -> Timing:
        """With the same Spark as the others, and the memory that it needs to cache both sides."""
        output, home = self._folder() / "keys", find_spark().home
        spark = {"SPARK_HOME": str(home), "PEER_MEMORY": "10g"}
        spark["PYTHONPATH"] = os.pathsep.join(map(str, (home / "python" / "lib").glob("*.zip")))
        command = (
            peers() / "python",
            Path(__file__).with_name("spark_peers.py"),
            "datacompy",
            table,
            table,
            output,
            1,
            rows,
        )
        timing, _ = self._timed(lambda: self._run(*command, **spark))
        timing.keys = set(map(int, output.read_text().split()))
        return timing

    def reladiff(self, table: str) -> Timing:
        sides = [part for name in DATABASES for part in (self.server.url(name), table)]
        columns = [part for name in COLUMNS[1:] for part in ("-c", name)]
        command = (peers() / "reladiff", *sides, "-k", COLUMNS[0], *columns, "--threads", os.cpu_count(), "--json")
        timing, output = self._timed(lambda: self._run(*command))
        timing.keys = set(map(int, re.findall(r'\["[-+]",\s*\["?(\d+)', output)))  # it wraps its JSON lines
        return timing

    def copy(self, table: str) -> Timing:
        """The floor for any tool that reads the rows: binary COPY of both sides at once, to nowhere."""

        def one(database: str) -> str:
            statement = f"COPY {table} TO STDOUT (FORMAT binary)"
            return self._run(
                self.server.programs / "psql", self.server.url(database), "-o", os.devnull, "-c", statement
            )

        with ThreadPoolExecutor() as pool:
            return self._timed(lambda: "".join(pool.map(one, DATABASES)))[0]


def peers() -> Path:
    """The programs of an environment that holds the peers and not tieout."""
    folder = cache_folder() / "benchmark-peers"
    if not (folder / "bin" / "reladiff").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin" / "pip", "install", "--quiet", *PEERS], check=True)
    return folder / "bin"


def _keys(table: Path, column: str) -> set[int]:
    return set(pa.table(DeltaTable(table).scan([column]))[column].cast(pa.int64()).to_pylist())
