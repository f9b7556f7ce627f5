"""Joins a run's sealed extracts again, with no database, and compares the outcome with what was sealed."""

import shutil
from collections import defaultdict

from pydantic import TypeAdapter
from pyspark.sql import DataFrame

from tieout.control.control import Policy
from tieout.diff.layout import SIDES, Layout
from tieout.diff.spark_engine import Joiner, table_rows
from tieout.errors import ControlError
from tieout.evidence.vault import Library
from tieout.history.items import sealed_file, sealed_rows
from tieout.model.formats import Document
from tieout.model.plan import ROLES
from tieout.runtime.location import Location
from tieout.runtime.spark import Engine
from tieout.tables.reading import content_digest
from tieout.tables.work_area import Staged, WorkArea, rows_in


def replay(policy: Policy, library: Library, engine: Engine, run_id: str) -> Document:
    manifest = library.manifest(run_id)
    extracts = [pointer for pointer in manifest["files"] if "/extracts/" in pointer["path"]]
    if not extracts:
        raise ControlError(f"{run_id} sealed no extracts: give `output.extracts: true` for later runs")
    output = Location(policy.output.delta)
    work = WorkArea(output, policy.control_id)
    layout = TypeAdapter(Layout).validate_python(manifest["layout"])
    engine.require(output.spark_settings())
    try:
        chunks: dict[str, set[str]] = defaultdict(set)
        for pointer in extracts:
            chunk, name, file = pointer["path"].split("/")[-3:]
            chunks[chunk].add(name)
            with sealed_file(library, pointer) as original, (work.own / chunk / name / file).create() as copy:
                shutil.copyfileobj(original, copy)
        with engine.borrowed():
            staged = [
                _stage(Joiner(engine.spark, layout, None), work.own / chunk, names) for chunk, names in chunks.items()
            ]
            labels = {name: manifest[name] for name in ("run_id", "control_id", "period")}
            table_rows(engine.spark, layout, staged, labels).write.parquet((work.own / "found").for_spark)
        again = content_digest(file.open() for file in (work.own / "found").parquet_files())
    finally:
        work.clear(work.own)
    sealed = content_digest(sealed_rows(library, manifest))
    counts = {
        "rows": sum(each.rows_fetched for each in staged),
        "discrepancies": sum(each.tallies["kept"] for each in staged),
    }
    return {
        "run_id": run_id,
        "status": "pass" if again == sealed else "fail",
        "sealed_sha256": sealed,
        "replayed_sha256": again,
    } | counts


def _stage(joiner: Joiner, folder: Location, names: set[str]) -> Staged:
    def read(name: str) -> DataFrame:
        return joiner.spark.read.parquet((folder / name).for_spark)

    def elsewhere(side: str, _: Location) -> DataFrame | None:
        name = f"{ROLES[SIDES.index(side)]}-elsewhere"
        return read(name) if name in names else None

    counts = rows_in(folder / "source"), rows_in(folder / "target")
    return joiner.stage([read(role) for role in ROLES], counts, (False, False), folder, elsewhere)
