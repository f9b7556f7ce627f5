"""An operator for Airflow 3."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal

from airflow.sdk import BaseOperator
from airflow.sdk.exceptions import AirflowFailException

from tieout.integrations.command import Command


class TieoutOperator(BaseOperator):  # type: ignore[misc]
    """Run a control or a project. The task succeeds only on a pass that counts.

    A run that could not finish is retried, and all of its tries give one verdict. A failed check or a wrong control
    fails the task at once. Clear the task after a fix, and it compares the data again.

    With no `options`, `daily` checks the day before the DAG run's, in the DAG's time zone. `program` starts tieout,
    as ["/opt/tieout/spark-submit.sh"] does. The task's XCom is a list with the ids and counts of each run.
    """

    template_fields = ("control", "options", "env")

    def __init__(
        self,
        *,
        control: str,
        command: Literal["daily", "full"] = "daily",
        options: Sequence[str] = (),
        engine: Literal["embedded", "spark", "auto"] = "embedded",
        program: Sequence[str] = ("tieout",),
        env: Mapping[str, str] | None = None,
        **arguments: Any,
    ) -> None:
        super().__init__(**arguments)
        self.control, self.command, self.options = control, command, options
        self.engine, self.program, self.env = engine, program, env
        self._running: Command | None = None

    def execute(self, context: Mapping[str, Any]) -> list[dict[str, Any]]:
        task, options = context["ti"], list(map(str, self.options))
        if self.command == "daily" and not any(each.startswith(("--date", "--from", "--hour")) for each in options):
            moment = context["dag_run"].data_interval_end or context["dag_run"].run_after
            options += ["--date", str(moment.astimezone(self.dag.timezone).date() - timedelta(days=1))]
        # Clearing a task raises its `max_tries`, so it then gets a new verdict.
        token = f"{task.dag_id}/{task.task_id}/{task.run_id}/{task.map_index}/{task.max_tries}"
        arguments = [self.command, self.control, *options, "--engine", self.engine, "--attempt", token]
        self._running = Command(self.program, arguments, self.env or {})
        outcome = self._running.run()
        if outcome.problems:
            raise (RuntimeError if outcome.could_not_finish else AirflowFailException)("\n".join(outcome.problems))
        return outcome.figures

    def on_kill(self) -> None:
        if self._running:
            self._running.stop()
