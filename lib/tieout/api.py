"""The Python API, for notebooks and jobs. Import its names from `tieout`."""

import html
import os
import secrets
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pyarrow as pa

from tieout.audit.run_pages import RunPages
from tieout.connectors.frames import as_given
from tieout.control.control import Control
from tieout.control.project import is_project
from tieout.errors import ControlError, EvidenceError, RunError, TieoutError
from tieout.evidence.records.run import STAND_IN, incident_id_of
from tieout.model.calendar import Calendar
from tieout.model.period import now
from tieout.model.plan import ROLES, Role
from tieout.model.verdict import EngineName, RunKind, Status, Strategy
from tieout.project.members import Project, project_from
from tieout.project.overview import overview_of
from tieout.project.page import overview_page
from tieout.project.runs import ProjectRun
from tieout.project.stopped import StoppedControl
from tieout.report.result import RunResult
from tieout.run.loading import control_from, read_control_file, spark_for
from tieout.run.request import Request
from tieout.runtime.evidence import open_evidence
from tieout.runtime.location import Location
from tieout.runtime.spark import LazySpark, active_session
from tieout.runtime.temporary import keep_to_tmpdir
from tieout.schedule.runner import Runner
from tieout.tables.discrepancies import SHARED_COLUMNS, STORED_SCHEMA, DiscrepancyTable
from tieout.tables.reading import working_rows

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from tieout.connectors.viewed import Given


@dataclass(frozen=True)
class Result:
    """A sealed run. It is true only if the run passed, and no change awaits approval."""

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
    _control: Control = field(repr=False)
    _spark: LazySpark = field(repr=False)
    _has_a_file: bool = field(default=False, repr=False)  # which a command can name

    @property
    def control_id(self) -> str:
        return self._result.control_id

    @property
    def unapproved_change(self) -> str | None:
        """The change of the control, or of its project, that awaits a second person's approval."""
        return self._result.unapproved_change or self._result.unapproved_project_change

    def __bool__(self) -> bool:
        return self.status == "pass" and not self.unapproved_change

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`, the signed checks included."""
        return self._result.document()

    def discrepancy_rows(self) -> "DataFrame":
        """The run's rows of the Delta table. It needs Spark, whichever engine ran."""
        control, spark = self._control, self._spark
        with spark.borrowed():
            table = spark.session.read.format("delta").load(
                (Location(control.output.delta) / "discrepancies").for_spark
            )
            return table.where((table["control_id"] == control.control_id) & (table["run_id"] == self.run_id))

    def to_arrow(self) -> pa.Table:
        """Return the run's discrepancies, one to a row, as the Delta table has them. It needs no Spark."""
        files = DiscrepancyTable(Location(self._control.output.delta), self.control_id).files().get(self.run_id, ())
        tables = working_rows((file.open() for file in files), SHARED_COLUMNS)
        rows = pa.concat_tables([STORED_SCHEMA.empty_table().select(SHARED_COLUMNS), *tables])
        if len(rows) != (sealed := sum(self.discrepancies.values())):
            raise EvidenceError(
                f"{self.run_id} found {sealed:,} discrepancies, but the Delta table has {len(rows):,} of it"
            )
        return rows

    def report_html(self) -> str:
        """Return the run's page. If it passed, but another day that it checked again failed, return that one's."""
        evidence, incident = open_evidence(self._control), self._result.incident_id
        shown = next((run for run in self._result.rechecks or () if incident_id_of(run) == incident), self.run_id)
        return RunPages(self._control, evidence, commands=self._has_a_file).page(shown)

    def _repr_html_(self) -> str:
        return _framed(self.report_html())


@dataclass(frozen=True)
class ProjectResult:
    """The runs of a project's controls. It is true only if every one of them passed."""

    results: Mapping[str, Result]  # by control id
    errors: Mapping[str, TieoutError]  # why each other control has no verdict
    _outcomes: Sequence[RunResult | StoppedControl] = field(repr=False)
    _project: Project = field(repr=False)

    @property
    def status(self) -> Literal["pass", "fail", "error"]:
        return (
            "error" if self.errors else "fail" if "fail" in {each.status for each in self.results.values()} else "pass"
        )

    def __bool__(self) -> bool:
        return self.status == "pass" and all(self.results.values())

    def to_dict(self) -> list[dict[str, Any]]:
        """What the command prints with `--json`."""
        return [outcome.document() for outcome in self._outcomes]

    def report_html(self) -> str:
        """The overview, as of now. It has no links, since it is in no folder."""
        return overview_page(overview_of(self._project, now))

    def _repr_html_(self) -> str:
        return _framed(self.report_html())


def _framed(page: str) -> str:
    """Put the page in a frame, so that its styles and the notebook's stay apart."""
    style = "width: 100%; height: 720px; border: 0; background: #fff"
    return f'<iframe srcdoc="{html.escape(page)}" sandbox="allow-scripts" style="{style}"></iframe>'


def reconcile(
    control: str | os.PathLike[str] | Mapping[str, Any],
    *,
    source: object = None,
    target: object = None,
    period: str | date | None = None,
    strategy: Literal["auto", "rows", "fingerprint"] = "auto",
    spark: "SparkSession | None" = None,
    engine: Literal["auto", "embedded", "spark"] | None = None,
    select: str | Sequence[str] = (),
) -> Result | ProjectResult:
    """Run a control, given as a file or as its settings, and seal the result.

    A project runs its controls, or those with an id or a tag in `select`, and gives a ProjectResult.

    `source` and `target` are Spark, pandas, Polars or Arrow tables that take the place of the control's sides. The
    evidence says so, and such a run never marks a day as passed.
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
    frames = {
        role: as_given(role, frame) for role, frame in zip(ROLES, (source, target), strict=True) if frame is not None
    }
    settings, folder, origin = _written(control)
    session = (
        spark
        or next((f.sparkSession for f in frames.values() if not isinstance(f, pa.Table)), None)
        or active_session()
    )
    span = None if period is None else Calendar().period(str(period))
    request = Request(RunKind.DAILY if span and span.first == span.last else RunKind.FULL, span, Strategy(strategy))
    if is_project(settings):
        if frames:
            raise ControlError("a DataFrame can take the place of one control's side, and not of a project's")
        project = project_from(settings, folder, origin, [select] if isinstance(select, str) else select)
        return _run_project(project, request, project.spark(session), EngineName(asked))
    if select:
        raise ControlError(f"select: {origin} is one control, and no project")
    loaded = control_from(_with_stand_ins(settings, frames), folder, origin)
    runner = Runner(loaded, spark_for(loaded, session), frames=frames, engine=EngineName(asked))
    result = _result(runner.run(_in_zone(request, loaded)), loaded, runner.spark)
    return replace(result, _has_a_file=not isinstance(control, Mapping))


def _in_zone(request: Request, control: Control) -> Request:
    return replace(request, period=request.period and control.calendar.period(request.period.label))


def _run_project(project: Project, request: Request, spark: LazySpark, engine: EngineName) -> ProjectResult:
    controls: dict[str, Control] = {}

    def work(runner: Runner) -> list[RunResult]:
        control = controls[runner.control.control_id] = runner.control
        return [runner.run(_in_zone(request, control) if control.period else replace(request, period=None))]

    outcomes = ProjectRun(project, spark, request.kind, engine=engine).run(work)
    results, errors = {}, {}
    for each in outcomes:
        if isinstance(each, StoppedControl):
            errors[each.control_id] = each.error if isinstance(each.error, TieoutError) else RunError(each.cause)
        elif each.status is Status.ERROR:
            errors[each.control_id] = RunError(each.error)
        else:
            results[each.control_id] = _result(each, controls[each.control_id], spark)
    return ProjectResult(results, errors, outcomes, project)


def _result(result: RunResult, control: Control, spark: LazySpark) -> Result:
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
        _control=control,
        _spark=spark,
    )


def _written(given: str | os.PathLike[str] | Mapping[str, Any]) -> tuple[dict[str, Any], Path, str]:
    """The settings, the folder at which their relative paths start, and their name."""
    keep_to_tmpdir()
    if not isinstance(given, Mapping):
        return *read_control_file(os.fspath(given)), os.fspath(given)
    if is_project(given):
        return dict(given), Path.cwd(), "project"
    settings = {"control_id": "adhoc", **given}
    if "output" not in settings and "signing" not in settings:
        scratch = tempfile.mkdtemp(prefix="tieout-")
        settings["output"] = {"delta": f"{scratch}/delta", "evidence": f"{scratch}/evidence"}
        settings["signing"] = {"key_id": "throwaway", "key": secrets.token_hex(32)}
    return settings, Path.cwd(), "control"


def _with_stand_ins(settings: Mapping[str, object], frames: Mapping[Role, "Given"]) -> dict[str, object]:
    changed = dict(settings)
    for role in frames:
        named = side if isinstance(side := settings.get(role), Mapping) else {}
        kept = {name: named[name] for name in ("where", "timezone", "arrived_at", "updated_at") if name in named}
        changed[role] = kept | STAND_IN
    return changed
