"""`tieout repair`: a script that makes the target's rows what the source's were in one run. tieout never runs it."""

from collections import Counter
from typing import TextIO

from tieout.audit.signoff import items_of
from tieout.connectors.registry import capabilities_of, repair_target_of
from tieout.control.control import Policy
from tieout.diff.elsewhere import PARTLY_SEARCHED
from tieout.diff.repeats import PARTLY_LISTED
from tieout.errors import ControlError
from tieout.evidence.records.coverage import ControlVersion
from tieout.evidence.records.run import VerdictManifest
from tieout.evidence.writer import EvidenceWriter
from tieout.history.items import Item, Selection
from tieout.model.discrepancy import NO_FAILURES, ItemState
from tieout.model.key_mask import KeyMask
from tieout.model.record import Record
from tieout.sql.repair import CannotRepairError, RepairWriter
from tieout.sql.user_sql import enclosed

_LISTED = 1000


class UnrepairedRow(Record):
    key: str | None
    why: str


class Repair(Record):
    file: str
    statements: dict[str, int]  # by their first word
    unmended: int
    listed: tuple[UnrepairedRow, ...]  # the first of those. The script has them all


def write_repair(
    policy: Policy, evidence: EvidenceWriter, run_id: str, script: TextIO, name: str, mask: KeyMask | None = None
) -> Repair:
    manifest = evidence.manifest(run_id)
    version = manifest.version
    if not isinstance(manifest, VerdictManifest) or version is None:
        raise ControlError(f"{run_id} found nothing in the control's own target: give a run that failed")
    if manifest.matching:
        raise ControlError("under `matching` the target is not a copy of the source, so no script can fix it")
    target, plan = version.section("target"), manifest.plan
    if target.get("summarize"):
        raise ControlError("the target is detail, and no script can tell which of its rows is wrong: see --detail")
    repair_target = repair_target_of(target)
    where = enclosed(str(target["where"]), repair_target.dialect, "target.where") if "where" in target else None
    writer, written, listed, unmended = RepairWriter(repair_target, plan, where), Counter[str](), [], 0
    # Such a key may have a row in a period that was not searched.
    unsure = any(PARTLY_SEARCHED in note for note in manifest.notes)
    may_repeat = any(PARTLY_LISTED in note for note in manifest.notes)
    in_files = capabilities_of(version.section("source")).files
    heading = [
        f"Fixes {manifest.target_system} as {policy.control_id} found it in {run_id}. Read it before you run it.",
        "A statement holds only while the cells that it names are as they were seen. Other columns get defaults.",
        f"Then: tieout rerun {policy.origin} {run_id} --all --reason repaired",
    ]
    script.writelines([*map(_comment, heading), *(f"{each};\n" for each in repair_target.opening)])
    for item in items_of(policy, evidence, Selection(run_id)):
        if item.class_ in NO_FAILURES or item.state in (ItemState.RESOLVED, ItemState.REMOVED, ItemState.EXCLUDED):
            continue
        try:
            _require_repairable(item, unsure=unsure, may_repeat=may_repeat, in_files=in_files)
            statement = writer.statement(_with_its_key(item, version, mask))
        except CannotRepairError as error:
            unmended += 1
            listed += [UnrepairedRow(key=item.key, why=str(error))] if unmended <= _LISTED else []
            script.write(_comment(f"Not fixed, the key {item.key}: {error}"))
        else:
            written[statement.partition(" ")[0].lower()] += 1
            script.write(f"{statement};\n")
    script.writelines(f"{each};\n" for each in repair_target.closing)
    return Repair(file=name, statements=dict(written), unmended=unmended, listed=tuple(listed))


def _with_its_key(item: Item, version: ControlVersion, mask: KeyMask | None) -> Item:
    """A statement must name its row by the key as the target has it."""
    masked = [version.uses["key"][at] for at in version.masked_key_parts]
    if not masked:
        return item
    if mask is None or mask.name != version.settings.get("key_mask"):
        raise CannotRepairError("the control no longer masks its key as it did in that run")
    sides = {"source_row": item.source_row, "target_row": item.target_row}
    keys = {
        side: row and row | {name: mask.unmasked_value(row[name]) for name in masked} for side, row in sides.items()
    }
    return item.model_copy(update=keys)


def _require_repairable(item: Item, *, unsure: bool, may_repeat: bool, in_files: bool) -> None:
    if item.state is ItemState.LISTED_AGAIN:
        raise CannotRepairError(f"{item.closed_by} has seen it since: repair from that run")
    if item.state is not ItemState.OPEN:
        raise CannotRepairError(f"it is {item.state}")
    if in_files and not item.source_row:
        raise CannotRepairError("the source is files, and another of them may have this key")
    if may_repeat:
        raise CannotRepairError("too many keys are also on other days to tell whether this one is: remove those first")
    if unsure and not (item.source_row and item.target_row):
        raise CannotRepairError("too many keys were missing to look for each in all other periods")


def _comment(text: str) -> str:
    """Data ends no comment, by a line break or in Spark by a backslash before one, and starts no template."""
    return "-- " + "".join(each if each.isprintable() and each not in "\\$&<{" else "?" for each in text) + "\n"
