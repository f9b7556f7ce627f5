"""Joins a run's sealed extracts again, with no database, and compares the outcome with what was sealed."""

import shutil
from collections import defaultdict
from collections.abc import Iterable
from typing import IO

import pyarrow.compute as pc

from tieout.control.control import Policy
from tieout.diff.comparison import REPEATED
from tieout.diff.discrepancies import KeptCells
from tieout.diff.engine import Engine, Extract, Match
from tieout.diff.layout import Layout
from tieout.diff.repeats import with_repeats
from tieout.diff.staged import as_in_flight, staged_keys
from tieout.engines.choice import Engines
from tieout.errors import ControlError
from tieout.evidence.reader import EvidenceReader
from tieout.evidence.records.run import VerdictManifest
from tieout.model.discrepancy import Class
from tieout.model.plan import Role
from tieout.model.record import Record
from tieout.model.scope import key_text
from tieout.model.verdict import EngineName, Status
from tieout.run.jars import jar_names, jar_sets
from tieout.runtime.location import Location
from tieout.runtime.spark import LazySpark
from tieout.tables.cells import without_cells
from tieout.tables.discrepancies import SHARED_COLUMNS, DiscrepancyTable
from tieout.tables.reading import batches, content_digest
from tieout.tables.sealed import SealedContents
from tieout.tables.work_area import JoinFindings, WorkArea, rows_in


class ReplayResult(Record):
    run_id: str
    engine: str
    status: Status
    sealed_sha256: str
    replayed_sha256: str
    rows: int
    discrepancies: int


def replay(policy: Policy, evidence: EvidenceReader, run_id: str, asked: EngineName) -> ReplayResult:
    manifest = evidence.manifest(run_id)
    if not (isinstance(manifest, VerdictManifest) and manifest.files_in("extracts")):
        fix = "give `output.extracts: true` for later runs"
        if manifest.control.get("matching"):
            fix = f"a control with `matching` cannot be replayed. To see its matches: tieout matches --run {run_id}"
        raise ControlError(f"{run_id} sealed no extracts: {fix}")
    output, layout = Location(policy.output.delta), Layout.from_stored(manifest.layout)
    work = WorkArea(output, policy.control_id)
    spark = LazySpark(jar_sets(jar_names({"output": {"delta": output.uri}})))
    spark.reach(output)
    engine, table = Engines(asked, spark).current, DiscrepancyTable(work.own, policy.control_id)
    try:
        chunks: dict[str, set[str]] = defaultdict(set)
        for pointer in manifest.files_in("extracts"):
            chunk, name, file = pointer.path.split("/")[-3:]
            chunks[chunk].add(name)
            with evidence.file(pointer) as original, (work.own / chunk / name / file).create() as copy:
                shutil.copyfileobj(original, copy)
        with spark.borrowed():
            staged = [_stage(engine, layout, work.own / chunk, names) for chunk, names in chunks.items()]
            if flying := _in_flight(evidence, run_id):
                staged = [_as_sealed(each, layout, flying, work.new_folder()) for each in staged]
            table.ensure()
            files = engine.append(table, layout, staged, run_id, manifest.period, KeptCells())
            again = _digest((file.open() for file in files), layout)
    finally:
        work.clear(work.own)
    sealed = _digest(SealedContents(evidence).discrepancy_files(manifest), layout)
    return ReplayResult(
        run_id=run_id,
        engine=engine.name,
        status=Status.passing_if(again == sealed),
        sealed_sha256=sealed,
        replayed_sha256=again,
        rows=sum(each.rows_fetched for each in staged),
        discrepancies=sum(each.tallies["kept"] for each in staged),
    )


def _digest(files: Iterable[IO[bytes]], layout: Layout) -> str:
    """Hash the discrepancies, without the cells that the evidence has only as a digest: their salts cannot be made
    again."""
    return content_digest((without_cells(table, layout.plan.clear_names) for table in batches(files)), SHARED_COLUMNS)


def _in_flight(evidence: EvidenceReader, run_id: str) -> set[str]:
    """The extracts show that these keys differed. That they then arrived is the run's own word."""
    rows = (
        row
        for table in SealedContents(evidence).discrepancies(run_id, ["key", "class"])
        for row in table.filter(pc.equal(table["class"], Class.IN_FLIGHT)).to_pylist()
    )
    return {row["key"] for row in rows}


def _as_sealed(staged: JoinFindings, layout: Layout, flying: set[str], folder: Location) -> JoinFindings:
    keys = {each.key for each in staged_keys(staged, layout) if each.key and key_text(each.key) in flying}
    return as_in_flight(staged, layout, keys, folder) if keys else staged


def _stage(engine: Engine, layout: Layout, folder: Location, names: set[str]) -> JoinFindings:
    def extract(name: str) -> Extract:
        return Extract(folder / name, rows_in(folder / name))

    def elsewhere(role: Role, _: Location) -> Extract | None:
        return extract(name) if (name := f"{role}-elsewhere") in names else None

    staged = engine.match(Match(layout, (extract("source"), extract("target")), folder, elsewhere=elsewhere))
    if f"source-{REPEATED}" not in names:
        return staged
    repeated = extract(f"source-{REPEATED}"), extract(f"target-{REPEATED}")
    return with_repeats(staged, engine.match(Match(layout, repeated, folder / REPEATED)), layout, folder / "merged")
