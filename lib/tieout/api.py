"""The Python API, for notebooks and jobs. Import its names from `tieout`."""

import os
import secrets
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from tieout.audit.reports import run_page_of
from tieout.control.control import Control
from tieout.errors import ControlError, RunError
from tieout.evidence.records.run import STAND_IN
from tieout.model.plan import ROLES, Role
from tieout.model.verdict import EngineName, RunKind, Status, Strategy
from tieout.report.result import RunResult
from tieout.run.loading import control_from, read_control_file, spark_for
from tieout.run.request import Request
from tieout.run.runner import Runner
from tieout.runtime.location import Location
from tieout.runtime.spark import active_session

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession


@dataclass(frozen=True)
class Result:
    """A sealed run. It is true only if the run passed."""

    run_id: str
    period: str
    status: Literal["pass", "fail"]
    headline: str | None
    source_rows: int
    target_rows: int
    amount_delta: Decimal | None
    discrepancies: Mapping[str, int]
    engine: str
    _result: RunResult = field(repr=False)
    _runner: Runner = field(repr=False)

    def __bool__(self) -> bool:
        return self.status == "pass"

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`, the signed checks included."""
        return self._result.document()

    def discrepancy_rows(self) -> "DataFrame":
        """The run's rows of the Delta table. It needs Spark, whichever engine ran."""
        control, spark = self._runner.control, self._runner.spark
        with spark.borrowed():
            table = spark.session.read.format("delta").load(
                (Location(control.output.delta) / "discrepancies").for_spark
            )
            return table.where((table["control_id"] == control.control_id) & (table["run_id"] == self.run_id))

    def report_html(self) -> str:
        return run_page_of(self._runner.evidence, self.run_id)


def reconcile(
    control: str | os.PathLike[str] | Mapping[str, Any],
    *,
    source: "DataFrame | None" = None,
    target: "DataFrame | None" = None,
    period: str | date | None = None,
    strategy: Literal["auto", "rows", "fingerprint"] = "auto",
    spark: "SparkSession | None" = None,
    engine: Literal["auto", "embedded", "spark"] | None = None,
) -> Result:
    """Runs a control, given as a file or as its settings, and seals the result.

    `source` and `target` take the place of the control's sides; the run is sealed as that, and passes no day.
    `period` is a day or an hour ("2026-08-14T13"),
    which gets the daily checks; a quarter ("2026Q3"); a range ("2026-08-01..2026-08-14"); or None for every row.
    Settings that name no `output` and no `signing` get a temporary folder and a throwaway key, for a quick look
    in local mode.

    `engine` is by default TIEOUT_ENGINE, or else "auto": the caller's Spark session if there is one, whose settings
    are left as they were. Raises ControlError for wrong settings, and RunError when there is no verdict.
    """
    if strategy not in ("auto", "rows", "fingerprint"):
        raise ControlError(f"strategy: {strategy!r} is none of auto, rows and fingerprint")
    asked = engine or os.environ.get("TIEOUT_ENGINE") or EngineName.AUTO
    if asked not in list(EngineName):
        raise ControlError(f"engine: {asked!r} is none of auto, embedded and spark")
    frames: dict[Role, DataFrame] = {
        role: frame for role, frame in zip(ROLES, (source, target), strict=True) if frame is not None
    }
    loaded = _control(control, frames)
    session = spark or next((frame.sparkSession for frame in frames.values()), None) or active_session()
    runner = Runner(loaded, spark_for(loaded, session), frames=frames, engine=EngineName(asked))
    span = None if period is None else loaded.calendar.period(str(period))
    kind = RunKind.DAILY if span and span.first == span.last else RunKind.FULL
    result = runner.run(Request(kind, span, Strategy(strategy)))
    if result.status is Status.ERROR or result.source_rows is None or result.target_rows is None:
        raise RunError(result.error)
    return Result(
        run_id=result.run_id,
        period=result.period,
        status="pass" if result.status is Status.PASS else "fail",
        headline=result.headline,
        source_rows=result.source_rows,
        target_rows=result.target_rows,
        amount_delta=result.amount_delta,
        discrepancies={class_.value: count for class_, count in result.discrepancies.items()},
        engine=result.engine,
        _result=result,
        _runner=runner,
    )


def _control(given: str | os.PathLike[str] | Mapping[str, object], frames: Mapping[Role, "DataFrame"]) -> Control:
    settings: dict[str, object]
    if isinstance(given, Mapping):
        settings, folder, origin = {"control_id": "adhoc", **given}, Path.cwd(), "control"
        if "output" not in settings and "signing" not in settings:
            scratch = tempfile.mkdtemp(prefix="tieout-")
            settings["output"] = {"delta": f"{scratch}/delta", "evidence": f"{scratch}/evidence"}
            settings["signing"] = {"key_id": "throwaway", "key": secrets.token_hex(32)}
    else:
        origin = os.fspath(given)
        written, folder = read_control_file(origin)
        settings = dict(written)
    for role in frames:
        named = side if isinstance(side := settings.get(role), Mapping) else {}
        kept = {name: named[name] for name in ("where", "timezone", "arrived_at", "updated_at") if name in named}
        settings[role] = kept | STAND_IN
    return control_from(settings, folder, origin)
