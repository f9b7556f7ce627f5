"""Writes controls and runs the real command line, in this process or in its own."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pytest
import yaml
from deltalake import DeltaTable

from support.tables import PostgresTables
from tieout.cli.app import run
from tieout.model.environment import Environment
from tieout.runtime.location import Location
from tieout.runtime.programs import java_home
from tieout.runtime.spark import find_spark

ROOT = Path(__file__).parents[2]
KEY = "0123456789abcdef-a-signing-key-for-tests"
STRATEGIES = ("rows", "fingerprint", "auto")
LIVE = pytest.param("live", marks=pytest.mark.live)
# Short jobs finish sooner without the optimising compiler and the bytecode verifier.
_QUICK = (
    "TieredStopAtLevel=1",
    "ReservedCodeCacheSize=512m",
    "+UnlockDiagnosticVMOptions",
    "-BytecodeVerificationRemote",
    "+UseTransparentHugePages",  # page faults are dear on a virtual machine
)
_SPAWN = "-Djdk.lang.Process.launchMechanism=VFORK"  # Hadoop runs chmod for each file, and this needs no helper
QUICK_JVM = {"JAVA_TOOL_OPTIONS": " ".join([*(f"-XX:{option}" for option in _QUICK), _SPAWN])}


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def __getitem__(self, name):
        return self.json[name]

    def check(self, metric):
        (found,) = (check for check in self["checks"] if check["metric_type"] == metric)
        return found


class Lab:
    def __init__(self, postgres, folder, capsys, memory=None):
        self.postgres, self.folder, self._capsys, self.memory = postgres, folder, capsys, memory
        self.source, self.target = PostgresTables(postgres, "source"), PostgresTables(postgres, "target")
        self.path = folder / "control.yaml"
        self.settings = {}
        self.environment = Environment()

    def sized(self, **sizes):
        self.environment = replace(self.environment, sizes=replace(self.environment.sizes, **sizes))
        return self

    def at(self, moment):
        """Stops tieout's clock at that moment. With None, it has the true time again."""
        self.environment = replace(self.environment, clock=(lambda: moment) if moment else Environment().clock)
        return self

    def control(self, source, target, **settings):
        self.settings = {"control_id": "CTL-1", "source": source, "target": target, "key": ["id"]}
        self.settings |= {
            "output": {"delta": "delta", "evidence": "evidence"},
            "signing": {"key_id": "test", "key": KEY},
        }
        return self.change(**settings)

    def change(self, **settings):
        self.settings |= settings
        self.path.write_text(yaml.safe_dump(self.settings, sort_keys=False))
        return self

    def command(self, *arguments):
        self._capsys.readouterr()
        code = run([str(argument) for argument in arguments], self.environment)
        return Outcome(code, *self._capsys.readouterr())

    def __call__(self, command, *arguments, expect=None):
        outcome = self.command(command, self.path, *arguments, "--json")
        assert expect in (None, outcome.code), outcome.err + outcome.out[:3000]
        return outcome

    def start(self, *command, **environment):
        """In its own process group, so that a test can kill it with all its children."""
        return subprocess.Popen(
            [*map(str, command)], env=os.environ | environment, cwd=self.folder, text=True,
            stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True,
        )  # fmt: skip

    def start_tieout(self, command, *arguments, **environment):
        return self.start(sys.executable, "-m", "tieout", command, self.path, *arguments, "--json", **environment)

    def rows(self, outcome):
        """The run's discrepancies, as delta-rs reads them."""
        location = Location(str(self.settings["output"]["delta"]))
        location = (location if location.on_s3 else Location(str(self.folder / location.uri))) / "discrepancies"
        table = DeltaTable(location.uri, storage_options=location.delta_options())
        rows = pa.table(table.scan(predicate=f"run_id = '{outcome['run_id']}'"))
        rows = rows.drop_columns("salt").to_pylist()
        return [row | {name: row[name] and dict(row[name]) for name in ("source_row", "target_row")} for row in rows]

    def classes(self, outcome):
        return sorted(((row["key"], row["class"]) for row in self.rows(outcome)), key=str)

    def our_sessions(self, condition="TRUE"):
        ours = f"application_name LIKE 'tieout-%' AND backend_type = 'client backend' AND {condition}"
        return [pid for (pid,) in self.postgres.sql("postgres", f"SELECT pid FROM pg_stat_activity WHERE {ours}")]

    @property
    def evidence(self):
        return self.folder / "evidence" / self.settings["control_id"]

    def verdicts(self):
        """The status of each run that is sealed."""
        return [json.loads(file.read_text())["status"] for file in sorted(self.evidence.glob("runs/*/manifest.json"))]

    def inputs(self, outcome, role="source"):
        """The run's sealed account of that side's files."""
        return json.loads((self.evidence / "runs" / outcome["run_id"] / "inputs.json").read_text())["sides"][role]

    def statements(self):
        """The SQL that the latest run has sealed."""
        return max(self.evidence.glob("runs/*/statements.sql")).read_text()

    def write(self, name, content):
        (file := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    def manifest(self, outcome):
        return json.loads((self.evidence / "runs" / outcome["run_id"] / "manifest.json").read_text())


def spark_environment():
    return {"SPARK_HOME": str(find_spark().home), "SPARK_LOCAL_IP": "127.0.0.1", "JAVA_HOME": str(java_home())}


def finished(process):
    """Its outcome. The test's own timeout ends the wait."""
    out, err = process.communicate()
    return Outcome(process.returncode, out, err)


def eventually(condition, seconds=240):
    """The default allows for a job that first makes the JVM's class archive, which can take two minutes."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value
