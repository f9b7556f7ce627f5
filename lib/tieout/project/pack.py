"""A project's audit pack: its own chain, and inside it a whole pack for each control."""

import json
import shutil
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from tieout.audit.pack import REPORT, SUMMARY, make_pack
from tieout.audit.verify import parse_head
from tieout.audit.verify_pack import (
    authority_in,
    check_badge,
    check_head,
    keyring_of,
    older_rules,
    older_rules_note,
    verify_pack,
)
from tieout.control.control import Policy
from tieout.errors import ControlError, EvidenceError
from tieout.evidence.pack import Pack, write_pack
from tieout.evidence.reader import EvidenceReader
from tieout.evidence.records.entry import Entries
from tieout.evidence.records.pack_index import PackIndex, PackScope
from tieout.evidence.verify import Level, Verification, verify
from tieout.history.project_quarter import PackedControl, ProjectSummary, belongs_to, packed, project_summary
from tieout.history.quarter_summary import QuarterSummary
from tieout.history.roster import ListedControl, Roster, weakened_by
from tieout.model.environment import Clock
from tieout.model.formats import RULES_VERSION
from tieout.model.period import Period
from tieout.model.record import Record
from tieout.model.verdict import Validity
from tieout.project.members import Project
from tieout.project.roster import RosterKeeper
from tieout.project.stopped import StoppedControl
from tieout.report.pages import render
from tieout.runtime.evidence import open_evidence

_FOLDER = "controls/"


class MadeProjectPack(Record):
    file: str
    checkpoint: str
    controls: tuple[PackedControl, ...]
    to_do: tuple[str, ...]


def make_project_pack(
    project: Project, label: str, out: Path, by: str | None, clock: Clock, *, with_values: bool = False
) -> tuple[MadeProjectPack, list[StoppedControl]]:
    """A control that cannot be packed is named in the pack, which is then not complete."""
    keeper, quarter, moment = RosterKeeper(project, by, clock), Period.audited(label, "UTC"), clock()
    roster, own = keeper.roster, keeper.evidence
    if roster.identity is None:
        raise ControlError(f"{project.origin} has no run yet: start with `tieout daily {project.in_commands}`")
    wanted: dict[str, Callable[[], Policy]] = {member.name: member.policy for member in project.selected}
    former = [name for name in keeper.former() if belongs_to(roster, name, quarter) and not project.select]
    wanted |= {name: partial(keeper.policy_of_former, name) for name in former}
    controls, stopped, present = {}, [], list[ListedControl]()
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".tieout-") as scratch:
        pages: dict[str, bytes | Path] = {}
        for name, load in wanted.items():
            try:
                policy, file = load(), Path(scratch, f"{len(pages)}.zip")
                evidence = open_evidence(policy, by, clock)
                make_pack(
                    policy, evidence, Period.audited(label, policy.timezone), file, moment, with_values=with_values
                )
                present += [] if name in former else [keeper.present(policy, evidence)]
                controls[name], pages[f"{_FOLDER}{name}.zip"] = packed(_summary_in(file), roster), file
            except Exception as error:
                stopped.append(StoppedControl(name, error))
        unlisted = {member.name for member in project.members} - controls.keys() - roster.listings.keys()
        left_out = [f"{name} is not in this pack." for name in sorted(unlisted)]
        unsealed = (weakened_by(change) for change in keeper.unsealed(present))
        left_out += [f"{name} {what}, with no approval." for change in unsealed for name, what in change.items()]
        root, head = timestamp.root if (timestamp := keeper.policy.signing.timestamp) else None, str(own.chain.head)
        summary = project_summary(roster, quarter, controls, left_out, has_root=root is not None)
        pages[SUMMARY] = json.dumps(summary.document(), indent=1, ensure_ascii=False).encode()
        pages[REPORT] = render("project-pack.html", q=summary, name=project.name, head=head, made_at=moment).encode()
        scope = PackScope(
            control_id=own.control_id,
            quarter=quarter.label,
            checkpoint=head,
            as_of=moment,
            timezone="UTC",
            close_out_seconds=0,
            starts_on=None,
            rules=RULES_VERSION,
            timestamp_root=root,
            controls=tuple(sorted(controls)),
        )
        chain = {pointer.path: own.chain.listing[pointer.path] for pointer in own.chain.pointers}
        write_pack(out, own.store, chain, pages, own.signer, scope)
    return MadeProjectPack(file=str(out), checkpoint=head, controls=summary.controls, to_do=summary.to_do), stopped


def verify_any_pack(
    file: Path, key_files: Sequence[Path], kept_head: str | None, root: str | None = None
) -> Verification:
    """Checks a control's pack, or a project's with each pack inside it."""
    keyring = keyring_of(key_files)
    try:
        pack = Pack(file)
        index = pack.index(keyring)
    except EvidenceError:
        index = None
    if index is None or index.controls is None:
        return verify_pack(file, key_files, kept_head, root)
    result = verify(pack, keyring, index.control_id, parse_head(kept_head), authority=authority_in(index, root))
    check_head(result, index)
    if result.status is Validity.VALID:
        entries = EvidenceReader(pack, keyring, index.control_id).entries
        result.attempt(
            SUMMARY,
            partial(
                _check_controls,
                result,
                pack,
                index,
                entries,
                partial(verify_pack, key_files=key_files, kept_head=None, root=root),
            ),
        )
    return result


def _check_controls(
    result: Verification, pack: Pack, index: PackIndex, entries: Entries, verify_inner: Callable[[Path], Verification]
) -> None:
    controls, roster = {}, Roster(entries)
    for name in index.controls or ():
        with tempfile.NamedTemporaryFile() as copy, pack.member(member := f"{_FOLDER}{name}.zip") as content:
            shutil.copyfileobj(content, copy)
            copy.flush()
            inner = verify_inner(Path(copy.name))
            for finding in inner.findings:
                result.add(finding.level, f"{member}: {finding.path.replace(copy.name, 'pack.json')}", finding.problem)
            result.entries, result.objects = result.entries + inner.entries, result.objects + inner.objects
            result.manifests |= {f"{name}/{run_id}": manifest for run_id, manifest in inner.manifests.items()}
            if inner.status is Validity.VALID:
                summary = _summary_in(Path(copy.name))
                if (summary.control_id, summary.quarter) != (name, index.quarter):
                    raise EvidenceError(f"{member} is of another control or quarter")
                controls[name] = packed(summary, roster)
                result.proves = list(dict.fromkeys([*result.proves, *inner.proves]))
    if result.status is not Validity.VALID:
        return
    with pack.member(SUMMARY) as stated_file:
        stated = ProjectSummary.model_validate_json(stated_file.read())
        quarter, has_root = Period.audited(index.quarter, "UTC"), index.timestamp_root is not None
        summary_ = project_summary(roster, quarter, controls, stated.left_out, has_root=has_root)
        if (rules := older_rules(index, entries)) is not None:
            today = f", by which {summary_.to_do[0]}" if summary_.to_do and not stated.to_do else ""
            result.add(Level.NOTICE, "pack.json", older_rules_note(rules) + today)
            return
        if stated.document() != summary_.document():
            raise EvidenceError("it does not follow from the evidence")
    check_badge(pack, summary_)
    result.assurance = summary_.assurance


def _summary_in(file: Path) -> QuarterSummary:
    with Pack(file).member(SUMMARY) as content:
        return QuarterSummary.model_validate_json(content.read())
