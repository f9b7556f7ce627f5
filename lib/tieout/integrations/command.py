"""Starts the `tieout` command for an orchestrator, and reads its result. It needs only the standard library."""

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

_WRONG_CONTROL, _FAILED = 2, 3
_FIGURES = ("control_id", "run_id", "period", "status", "source_rows", "target_rows", "discrepancies", "evidence")


@dataclass(frozen=True)
class Outcome:
    code: int
    runs: Sequence[Mapping[str, Any]]  # as `--json` prints them

    @property
    def could_not_finish(self) -> bool:
        """Tell whether another try may end differently. A day that has not closed yet will have, later."""
        too_early = self.code == 0 and any(run.get("provisional") for run in self.runs)
        return too_early or self.code not in (0, _WRONG_CONTROL, _FAILED)

    @property
    def has_a_verdict(self) -> bool:
        return not self.could_not_finish and self.code != _WRONG_CONTROL

    @property
    def problems(self) -> list[str]:
        """Say why this is not a pass that counts. The list is empty if it is one."""
        found = [f"{run.get('control_id', 'tieout')}: {why}" for run in self.runs if (why := _problem(run))]
        if not (found or self.code or self.runs):
            return ["tieout's result could not be read: `program` must print nothing else on standard output"]
        return found or ([f"tieout exited with the code {self.code}: see its log"] if self.code else [])

    @property
    def figures(self) -> list[dict[str, Any]]:
        """Return each run's ids and counts, and no value of any row."""
        return [{name: run.get(name) for name in _FIGURES} for run in self.runs]


def _problem(run: Mapping[str, Any]) -> str | None:
    if run.get("status") != "pass":
        return str(run.get("error") or run.get("headline") or "it failed")
    if change := run.get("unapproved_change"):
        return f"it passed under the change {change}, which awaits approval: see `tieout changes`"
    if change := run.get("unapproved_project_change"):
        return f"the project's change {change} awaits approval: see `tieout changes`"
    return f"{run['period']} has not closed yet" if run.get("provisional") else None


@dataclass
class Command:
    program: Sequence[str]
    arguments: Sequence[str]
    environment: Mapping[str, str]  # beside the caller's own
    _process: "subprocess.Popen[str] | None" = None

    def run(self) -> Outcome:
        """Wait for the command. Its log goes to the caller's standard error."""
        words, environment = [*self.program, *self.arguments, "--json"], {**os.environ, **self.environment}
        with subprocess.Popen(words, env=environment, stdout=subprocess.PIPE, encoding="utf-8") as self._process:
            try:
                printed = self._process.communicate()[0]
            finally:
                self.stop()
        try:
            document = json.loads(printed)
        except ValueError:
            document = []
        return Outcome(self._process.returncode, document if isinstance(document, list) else [document])

    def stop(self) -> None:
        """Ask the command to end its queries and to record that it could not finish."""
        if self._process:
            self._process.terminate()
