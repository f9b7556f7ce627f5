"""Checks an audit pack with nothing but a key. A signature shows only who wrote a page, so what the pages say is
worked out again from the evidence."""

import io
import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from tieout.audit.pack import REPORT, SUMMARY, WORKBOOK, values_path
from tieout.audit.sheets import sheets
from tieout.audit.verify import parse_head
from tieout.errors import ControlError, EvidenceError
from tieout.evidence.pack import Pack, readable
from tieout.evidence.reader import EvidenceReader
from tieout.evidence.records.entry import Entries
from tieout.evidence.records.pack_index import PackIndex
from tieout.evidence.signing import AnonymousKeyring, EcdsaKey, HmacKey, Key
from tieout.evidence.timestamps import Authority
from tieout.evidence.verify import Level, Verification, verify
from tieout.history.history import History
from tieout.history.project_quarter import ProjectSummary
from tieout.history.quarter import belongs, quarter_summary
from tieout.history.quarter_summary import QuarterSummary
from tieout.model.formats import RULES_VERSION, Document
from tieout.model.period import Period
from tieout.model.verdict import Validity
from tieout.report.workbook import check_workbook
from tieout.tables.sealed import SealedContents
from tieout.tables.values import Values

_MAX_KEY_BYTES = 16_384
_NAMED = 5


def verify_pack(file: Path, key_files: Sequence[Path], kept_head: str | None, root: str | None = None) -> Verification:
    """`root` has the certificates that the auditor trusts for time stamps. By default, the pack's own."""
    keyring, kept = keyring_of(key_files), parse_head(kept_head)
    try:
        pack = Pack(file)
        index = pack.index(keyring)
    except EvidenceError as error:
        result = Verification(file.name)
        result.add(Level.INVALID, str(file), str(error))
        return result
    quarter = Period.audited(index.quarter, index.timezone)
    result = verify(pack, keyring, index.control_id, kept, partial(belongs, quarter=quarter), authority_in(index, root))
    check_head(result, index)
    if result.status is Validity.VALID:
        reader = EvidenceReader(pack, keyring, index.control_id)
        for path in pack.listing("runs/"):
            if path.split("/")[1] not in result.manifests:
                result.attempt(path, partial(_check_outsider, reader, path))
        _check_pages(result, pack, index, reader, quarter)
    return result


def authority_in(index: PackIndex, root: str | None = None) -> Authority | None:
    return Authority(roots) if (roots := root or index.timestamp_root) else None


def check_head(result: Verification, index: PackIndex) -> None:
    if str(result.head) != index.checkpoint:
        result.add(Level.INVALID, "evidence/chain", "the chain does not end where the pack's index says")


def keyring_of(key_files: Sequence[Path]) -> AnonymousKeyring:
    return AnonymousKeyring(map(_key, key_files))


def _key(file: Path) -> Key:
    with file.open("rb") as stream:
        content = stream.read(_MAX_KEY_BYTES).rstrip(b"\r\n")
    if not content:
        raise ControlError(f"--key: {file} is empty")
    # Never both: anyone could make an HMAC with a public key for its secret.
    return EcdsaKey(str(file), content) if b"-----BEGIN" in content else HmacKey(str(file), content)


def _check_outsider(reader: EvidenceReader, path: str) -> None:
    """Check a file of a run from another quarter. A pack may have only that run's manifest."""
    run_id = path.split("/")[1]
    if path != f"runs/{run_id}/manifest.json":
        raise EvidenceError("it belongs to no run of this quarter, so nothing here vouches for it")
    reader.manifest(run_id)


def _check_pages(result: Verification, pack: Pack, index: PackIndex, reader: EvidenceReader, quarter: Period) -> None:
    history = History(index.calendar, reader.entries, SealedContents(reader))

    def summary_of(stated: Document) -> QuarterSummary:
        settings, authority = (stated.get("description"), stated.get("thresholds", {})), authority_in(index)
        summary = quarter_summary(history, quarter, index.as_of, *settings, authority.name if authority else None)
        result.assurance, result.proves = summary.assurance, summary.proves
        return summary

    def by_other_rules(rules: int) -> None:
        """Note that the pack was made under other rules. Only the release that made it could work its pages out
        again."""
        stated, note = _stated(pack), older_rules_note(rules)
        try:
            note += _todays_view(stated, summary_of(stated))
        except EvidenceError:  # today's rules may ask for a manifest that those did not
            note += ", which cannot be applied to it: make it again"
        result.add(Level.NOTICE, "pack.json", note)

    def by_todays_rules() -> None:
        stated = _stated(pack)
        _require_same(stated, (summary := summary_of(stated)).document())
        result.attempt(REPORT, partial(check_badge, pack, summary))
        result.attempt(WORKBOOK, partial(workbook, summary))

    def workbook(summary: QuarterSummary) -> None:
        values = Values(reader, lambda run_id: map(pack.member, {values_path(run_id)} & index.pages.keys()))
        with pack.member(WORKBOOK) as file, readable():
            check_workbook(io.BytesIO(file.read()), sheets(reader, history, summary, quarter, index.as_of, values))

    def check() -> None:
        if (rules := older_rules(index, reader.entries)) is None:
            by_todays_rules()
        else:
            by_other_rules(rules)

    result.attempt(SUMMARY, check)


def older_rules(index: PackIndex, entries: Entries) -> int | None:
    """Return the version of the rules under which the pack was made, unless that is today's."""
    rules = index.rules or index.format
    if rules != RULES_VERSION and (any(entry.format > index.format for entry in entries) or index.format > rules):
        raise EvidenceError("it claims older rules than its own format, or its evidence, came with")
    return None if rules == RULES_VERSION else rules


def older_rules_note(rules: int) -> str:
    return f"it was made under version {rules} of the rules, and today's is {RULES_VERSION}"


def _todays_view(stated: Document, summary: QuarterSummary) -> str:
    """Say where today's rules would judge a day or the quarter otherwise."""
    then = {line["period"]: line["status"] for line in (*stated["days"], *stated["longer_runs"])}
    lines = (*summary.days, *summary.longer_runs)
    said = [f"{line.period} is {line.status}" for line in lines if then.get(line.period) != line.status]
    if summary.to_do and stated.get("to_do") == []:
        said.append(f"the quarter needs attention ({summary.to_do[0]})")
    if not said:
        return ", by which each day has the same status"
    return f", by which {'; '.join(said[:_NAMED])}{'; and more' if len(said) > _NAMED else ''}"


def _stated(pack: Pack) -> Document:
    with pack.member(SUMMARY) as file:
        stated: Document = json.load(file)
    return stated


def _require_same(stated: Document, worked_out: Document) -> None:
    if wrong := [name for name, value in worked_out.items() if stated.get(name) != value]:
        raise EvidenceError(f"its {', '.join(wrong)} do not follow from the evidence")


def check_badge(pack: Pack, summary: QuarterSummary | ProjectSummary) -> None:
    with pack.member(REPORT) as file:
        page, caveat = file.read(), summary.assurance.caveat
    if f'id="badge">{summary.badge}<'.encode() not in page:
        raise EvidenceError(f'the badge of {REPORT} is not "{summary.badge}", which follows from the evidence')
    if caveat and f'id="caveat">{caveat}<'.encode() not in page:
        raise EvidenceError(f'{REPORT} does not say "{caveat}", which follows from the evidence')
