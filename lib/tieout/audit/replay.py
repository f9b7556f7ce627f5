"""Joins a run's sealed extracts again, with no database, and compares the outcome with what was sealed."""

import shutil
from collections import defaultdict

from pyspark.sql import DataFrame

from tieout.control.control import Policy
from tieout.diff.joiner import Joiner, table_rows
from tieout.diff.layout import Layout
from tieout.errors import ControlError
from tieout.evidence.reader import EvidenceReader
from tieout.evidence.records.run import VerdictManifest
from tieout.model.plan import ROLES, Role
from tieout.model.record import Record
from tieout.model.verdict import Status
from tieout.run.jars import jar_names, jar_sets
from tieout.runtime.location import Location
from tieout.runtime.spark import LazySpark
from tieout.tables.reading import content_digest
from tieout.tables.sealed import SealedContents
from tieout.tables.work_area import Staged, WorkArea, rows_in


class Replayed(Record):
    run_id: str
    status: Status
    sealed_sha256: str
    replayed_sha256: str
    rows: int
    discrepancies: int


def replay(policy: Policy, evidence: EvidenceReader, run_id: str) -> Replayed:
    manifest = evidence.manifest(run_id)
    if not (isinstance(manifest, VerdictManifest) and manifest.files_in("extracts")):
        raise ControlError(f"{run_id} sealed no extracts: give `output.extracts: true` for later runs")
    output, layout = Location(policy.output.delta), Layout.from_stored(manifest.layout)
    work = WorkArea(output, policy.control_id)
    spark = LazySpark(jar_sets(jar_names({"output": {"delta": output.uri}})))
    spark.reach(output)
    try:
        chunks: dict[str, set[str]] = defaultdict(set)
        for pointer in manifest.files_in("extracts"):
            chunk, name, file = pointer.path.split("/")[-3:]
            chunks[chunk].add(name)
            with evidence.file(pointer) as original, (work.own / chunk / name / file).create() as copy:
                shutil.copyfileobj(original, copy)
        with spark.borrowed():
            joiner = Joiner(spark.session, layout, None)
            staged = [_stage(joiner, work.own / chunk, names) for chunk, names in chunks.items()]
            labels = {"run_id": run_id, "control_id": manifest.control_id, "period": manifest.period}
            table_rows(spark.session, layout, staged, labels).write.parquet((work.own / "found").for_spark)
        again = content_digest(file.open() for file in (work.own / "found").parquet_files())
    finally:
        work.clear(work.own)
    sealed = content_digest(SealedContents(evidence).discrepancy_files(manifest))
    return Replayed(
        run_id=run_id,
        status=Status.passing_if(again == sealed),
        sealed_sha256=sealed,
        replayed_sha256=again,
        rows=sum(each.rows_fetched for each in staged),
        discrepancies=sum(each.tallies["kept"] for each in staged),
    )


def _stage(joiner: Joiner, folder: Location, names: set[str]) -> Staged:
    def read(name: str) -> DataFrame:
        return joiner.spark.read.parquet((folder / name).for_spark)

    def elsewhere(role: Role, _: Location) -> DataFrame | None:
        name = f"{role}-elsewhere"
        return read(name) if name in names else None

    counts = rows_in(folder / "source"), rows_in(folder / "target")
    return joiner.stage([read(role) for role in ROLES], counts, (False, False), folder, elsewhere)
