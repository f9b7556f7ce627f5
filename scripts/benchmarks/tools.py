"""How each tool is run on a pair of tables, and where it leaves the keys that it found."""

import json
import os
import re
import subprocess
import sys
import uuid
import zlib
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import yaml
from data import COLUMNS, DATABASES, ROWS_A_DAY, Tables
from deltalake import DeltaTable
from meter import Meter, Timing

from tieout.demo.servers import OFFLINE, Postgres
from tieout.run.jars import jar_sets
from tieout.runtime.programs import cache_folder, java_home
from tieout.runtime.spark import find_spark

PEERS = ("reladiff[postgresql,mysql]==0.6.0", "datacompy==1.1.0", "psycopg2-binary")
_HERE = Path(__file__).parent
_CLUSTER = (
    *(_HERE.parents[1] / "spark-submit.sh", "--master", "local-cluster[2,1,2048]", "--executor-memory", "2g"),
    *("--driver-memory", "1g", "--conf", "spark.ui.enabled=false", "--"),
)


class Bench:
    def __init__(self, server: Postgres, scratch: Path, tries: int = 1) -> None:
        self.tries = tries  # of each tool on each of the shapes
        self.server, self.scratch, self._meter = server, scratch, Meter(server)
        self.environment = os.environ | OFFLINE | {f"{name.upper()}_URL": server.url(name) for name in DATABASES}
        jars = os.pathsep.join(map(str, find_spark().jars(jar_sets({"delta", "postgres"}))))
        self.environment |= {"PEER_JARS": jars, "PEER_MEMORY": "4g", "TIEOUT_MEMORY": "4g"}
        self.environment |= {"SPARK_LOCAL_IP": "127.0.0.1", "JAVA_HOME": str(java_home())}
        self.environment |= {"SPARK_SCALA_VERSION": "2.13", "TIEOUT_PYTHON": sys.executable}
        self.environment.pop("PYTHONDONTWRITEBYTECODE", None)

    def tieout(
        self, tables: Tables, *options: str, target: dict | None = None, cluster: bool = False, **environment: str
    ) -> Timing:
        """A daily run if the tables name a day, and otherwise a full one. A `cluster` has two executor JVMs."""
        control = self._folder() / "control.yaml"
        control.write_text(yaml.safe_dump(_control(tables) | ({"target": target} if target else {})))
        command, *period = ("daily", "--date", tables.day) if tables.day else ("full",)
        program = _CLUSTER if cluster else (sys.executable, "-m", "tieout")
        timing = self._run(*program, command, control, "--json", *period, *options, **environment)
        timing.keys, timing.result = _keys(control.parent / "delta" / "discrepancies", "key"), json.loads(timing.output)
        self.last_control = control
        return timing

    def command(self, *arguments: object) -> Timing:
        return self._run(sys.executable, "-m", "tieout", *arguments)

    def plain(self, tables: Tables) -> Timing:
        output = self._folder() / "keys"
        timing = self._run(sys.executable, _HERE / "spark_peers.py", "plain", _job(tables, output))
        timing.keys = _keys(output, COLUMNS[0])
        return timing

    def duckdb(self, tables: Tables) -> Timing:
        output = self._folder() / "keys.parquet"
        timing = self._run(sys.executable, _HERE / "duckdb_peer.py", _job(tables, output))
        timing.keys = pq.read_table(output)[0].combine_chunks()
        return timing

    def datacompy(self, tables: Tables) -> Timing:
        """With the same Spark as the others, and the memory that it needs to cache both sides."""
        output, home = self._folder() / "keys", find_spark().home
        spark = {"SPARK_HOME": str(home), "PEER_MEMORY": "10g"}
        spark["PYTHONPATH"] = os.pathsep.join(map(str, (home / "python" / "lib").glob("*.zip")))
        timing = self._run(peers() / "python", _HERE / "spark_peers.py", "datacompy", _job(tables, output), **spark)
        timing.keys = pa.array(output.read_text().split()).unique()
        return timing

    def reladiff(self, tables: Tables) -> Timing:
        sides = (
            tables.source_url or self.server.url("source"),
            tables.source,
            self.server.url("target"),
            tables.target,
        )
        columns = [part for name in COLUMNS[1:] for part in ("-c", name)]
        timing = self._run(
            peers() / "reladiff", *sides, "-k", COLUMNS[0], *columns, "--threads", os.cpu_count(), "--json"
        )
        keys = re.findall(r'\["[-+]",\s*\["?(\d+)', timing.output)  # it wraps its JSON lines
        timing.keys = pa.array(keys).unique()
        return timing

    def copy(self, tables: Tables) -> Timing:
        """The floor for any tool that reads the rows: binary COPY of the sides in PostgreSQL, at once, to nowhere."""
        commands = [
            (
                *(self.server.programs / "psql", self.server.url(database), "-o", os.devnull, "-c"),
                f"COPY (SELECT * FROM {table} WHERE {_condition(tables)}) TO STDOUT (FORMAT binary)",
            )
            for database, table in zip(DATABASES, (tables.source, tables.target), strict=True)
            if isinstance(table, str)
        ]
        return self._meter.run(commands, self.scratch, self.environment)

    def _run(self, *command: object, **environment: str) -> Timing:
        return self._meter.run([command], self.scratch, self.environment | environment)

    def _folder(self) -> Path:
        folder = self.scratch / uuid.uuid4().hex
        folder.mkdir()
        return folder


def peers() -> Path:
    """The programs of an environment that holds the peers and not tieout."""
    folder = cache_folder() / f"benchmark-peers-{zlib.crc32(repr(PEERS).encode()):x}"
    if not (folder / "bin" / "reladiff").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin" / "pip", "install", "--quiet", *PEERS], check=True)
    return folder / "bin"


def _control(tables: Tables) -> dict:
    in_delta = isinstance(tables.target, Path)
    named = {
        "columns": {name: {} for name in COLUMNS} | {"amount": {"source_factor": "0.01"} if tables.cents else {}},
        "period": "created_at",
        "amount": "amount",
        "segments": ["country_code"],
    }
    return {
        "control_id": "BENCH",
        "source": {"type": "postgres", "url": "${SOURCE_URL}", "table": tables.source}
        | ({"type": "mysql", "url": tables.source_url} if tables.source_url else {}),
        "target": {"type": "delta", "path": str(tables.target)}
        if in_delta
        else {"type": "postgres", "url": "${TARGET_URL}", "table": tables.target},
        "key": [COLUMNS[0]],
        **({} if tables.key_only else named),
        "output": {"delta": "delta", "evidence": "evidence"},
        "signing": {"key_id": "bench", "key": uuid.uuid4().hex},
    }


def _condition(tables: Tables) -> str:
    start = f"timestamptz '{tables.day} 00:00Z'"
    return f"created_at >= {start} AND created_at < {start} + interval '1 day'" if tables.day else "TRUE"


def _job(tables: Tables, output: Path) -> str:
    """What the peers' scripts are told."""
    keys = (2 * ROWS_A_DAY + 1, 3 * ROWS_A_DAY) if tables.day else (1, tables.rows)
    return json.dumps(
        {"source": tables.source, "target": str(tables.target), "output": str(output), "cents": tables.cents}
        | {"where": _condition(tables), "keys": None if tables.uuids else keys}
    )


def _keys(table: Path, column: str) -> pa.Array:
    return pa.table(DeltaTable(table).scan([column]))[column].cast(pa.string()).combine_chunks()
