"""The life of a discrepancy across runs: open, resolved or accepted. It is worked out from the sealed rows.

An item is resolved only by a later run that compared its key and did not list it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from tieout.control.control import Policy
from tieout.errors import ControlError, EvidenceError
from tieout.evidence import canonical
from tieout.evidence.store import digest_of
from tieout.evidence.vault import Library, Vault
from tieout.model.bridge import LATE
from tieout.model.formats import Document
from tieout.model.numbers import money
from tieout.model.period import Period, now
from tieout.model.scope import key_text
from tieout.run.manifest import KEYS_FILE
from tieout.tables.discrepancies import SCHEMA
from tieout.tables.reading import batches

CLASSES = (
    "missing_in_target",
    "missing_in_source",
    "value_mismatch",
    "duplicate_key",
    "null_key",
    "period_shift",
    LATE,
)
FIELDS = (
    *SCHEMA.names,
    "state",
    "first_seen",
    "age_days",
    "closed_by",
    "accepted_by",
    "accepted_until",
    "accepted_because",
)
_TRACKED = ["key", "class", "day", "segment"]
# Their rows may lie on several days, of which the table names one, so a run of that day cannot show them mended.
SPREAD = ("duplicate_key", "null_key", "period_shift")
_SPREAD = pa.array(SPREAD)


def sealed_file(library: Library, pointer: Document) -> IO[bytes]:
    file = library.archive.open(pointer["path"], pointer["version_id"])
    if digest_of(file)[0] != pointer["sha256"]:
        file.close()
        raise EvidenceError(f"{pointer['path']} is not what was sealed: see `tieout verify`")
    file.seek(0)
    return file


def sealed_rows(library: Library, manifest: Document) -> Iterator[IO[bytes]]:
    return (sealed_file(library, pointer) for pointer in manifest["files"] if "/discrepancies/" in pointer["path"])


def keys_of(library: Library, manifest: Document) -> list[list[str]] | None:
    """The keys to which a partial run was limited."""
    for pointer in manifest["files"]:
        if pointer["path"].endswith(f"/{KEYS_FILE}"):
            with sealed_file(library, pointer) as file:
                return list(canonical.decode(file.read())["keys"])
    return None


@dataclass
class _Listing:
    """One run's discrepancies, in their stored order, and what became of each."""

    run: Document
    period: Period | None
    table: Any  # the tracked columns, with `first_seen`, and `closed_by` and `closed_as` once a later run has spoken

    @property
    def live(self) -> Any:
        return pc.and_(pc.is_null(self.table["closed_by"]), pc.not_equal(self.table["class"], LATE))

    def put(self, name: str, mask: Any, value: Any) -> None:
        self.table = self.table.set_column(
            self.table.column_names.index(name), name, pc.if_else(mask, value, self.table[name])
        )


def _history(policy: Policy, library: Library, runs: list[Document]) -> list[_Listing]:
    listings: list[_Listing] = []
    pending: list[_Listing] = []
    for run in runs:
        if run["status"] == "error" or not (run["discrepancies"] or pending):
            continue
        period = Period.parse(run["period"], policy.timezone)
        current = _load(library, run, period) if run["discrepancies"] else None
        for earlier in pending:
            _follow(earlier, current, _covered(earlier, run, period, library), run)
        listings += [current] if current else []
        pending = [each for each in (*pending, current) if each and pc.any(each.live).as_py()]
    return listings


def _load(library: Library, run: Document, period: Period | None) -> _Listing:
    table = pa.concat_tables(batches(sealed_rows(library, library.manifest(run["run_id"])), _TRACKED))
    for name, value in (("first_seen", run["timestamp"]), ("closed_by", None), ("closed_as", None)):
        table = table.append_column(name, pa.repeat(pa.scalar(value, pa.string()), table.num_rows))
    return _Listing(run, period, table)


def _covered(earlier: _Listing, run: Document, period: Period | None, library: Library) -> Any:
    """Which of the earlier items the run has looked at."""
    table, only = earlier.table, run["only"] or {}
    nothing = pa.repeat(False, table.num_rows)
    if run["books"]["row_check"]["mode"] != "all":
        return nothing
    whole = period is None or (
        earlier.period and period.start <= earlier.period.start and earlier.period.end <= period.end
    )
    covered = earlier.live
    days = only.get("days")
    if not whole:
        if period is None or period.hour is not None:
            return nothing
        days = days or [day.isoformat() for day in period.days()]
    if days:
        on_the_day = pc.is_in(table["day"], pa.array(days))
        one_day = whole and earlier.period and earlier.period.is_day
        covered = pc.and_(covered, on_the_day if one_day else pc.and_not(on_the_day, pc.is_in(table["class"], _SPREAD)))
    if "segment" in only:
        covered = pc.and_(
            covered,
            pc.and_not(pc.is_in(table["segment"], pa.array([only["segment"]])), pc.is_in(table["class"], _SPREAD)),
        )
    if "keys" in only and pc.any(covered).as_py():
        keys = [key_text(tuple(key)) for key in keys_of(library, library.manifest(run["run_id"])) or ()]
        covered = pc.and_(covered, pc.is_in(table["key"], pa.array(keys, pa.string())))
    return covered


def _follow(earlier: _Listing, current: _Listing | None, covered: Any, run: Document) -> None:
    again = pa.repeat(False, earlier.table.num_rows)
    if current and pc.any(covered).as_py():
        again = pc.and_(
            covered, pc.is_in(earlier.table["key"], current.table.filter(current.live)["key"].combine_chunks())
        )
        carried = earlier.table.filter(again)
        since = carried["first_seen"].take(pc.index_in(current.table["key"], carried["key"].combine_chunks()))
        current.put("first_seen", pc.fill_null(pc.less(since, current.table["first_seen"]), False), since)
    earlier.put("closed_as", covered, pc.if_else(again, "listed_again", "resolved"))
    earlier.put("closed_by", covered, run["run_id"])


def _acceptances(library: Library, today: date) -> dict[tuple[str, str | None], Document]:
    return {
        (entry["body"]["key"], day): entry
        for entry in library.chain.of_kind("acceptance")
        if date.fromisoformat(entry["body"]["until"]) >= today
        for day in entry["body"]["days"]
    }


def _is_accepted(entry: Document | None, row: Document) -> bool:
    """What was accepted is that difference, not whatever the key may show later."""
    return entry is not None and _signature(row) in entry["body"]["differences"]


def _signature(row: Document) -> str:
    shown = {name: row[name] for name in ("class", "source_row", "target_row", "source_count", "target_count")}
    return canonical.sha256(canonical.encode(shown))


def items(
    policy: Policy,
    library: Library,
    run_id: str | None = None,
    equal: Document | None = None,
    runs: list[Document] | None = None,
    *,
    live: bool = False,
) -> Iterator[Document]:
    """One run's discrepancies; or else each one that any run found, as its latest run shows it.

    `equal` keeps the rows with those values in those columns, and `live` those that are open or accepted.
    """
    moment = now()
    accepted = _acceptances(library, moment.date())
    if run_id:
        library.manifest(run_id)
    for listing in _history(policy, library, library.runs() if runs is None else runs):
        if run_id not in (None, listing.run["run_id"]) or (live and not pc.any(listing.live).as_py()):
            continue
        offset = 0
        for table in batches(sealed_rows(library, library.manifest(listing.run["run_id"])), rows=8192):
            fates = listing.table.slice(offset, table.num_rows)
            offset += table.num_rows
            for name in ("first_seen", "closed_by", "closed_as"):
                table = table.append_column(name, fates[name])
            if live:
                table = table.filter(listing.live.slice(offset - table.num_rows, table.num_rows))
            elif not run_id:
                table = table.filter(pc.fill_null(pc.not_equal(table["closed_as"], "listed_again"), True))
            for name, value in (equal or {}).items():
                table = table.filter(pc.equal(table[name], value))
            for row in table.to_pylist():
                yield _item(row, listing.run, library.control_id, accepted, moment)


def _item(row: Document, run: Document, control_id: str, accepted: dict[Any, Document], moment: datetime) -> Document:
    closed_as, closed_by = row.pop("closed_as"), row.pop("closed_by")
    row |= {name: row[name] and dict(row[name]) for name in ("source_row", "target_row")}
    acceptance = accepted.get((row["key"], row["day"]))
    state = "logged" if row["class"] == LATE else closed_as or ("accepted" if _is_accepted(acceptance, row) else "open")
    terms = acceptance if state == "accepted" and acceptance else {"body": {}}
    age = (moment - datetime.fromisoformat(row["first_seen"])).days
    return {"run_id": run["run_id"], "control_id": control_id} | row | {
        "amount_delta": None if row["amount_delta"] is None else money(row["amount_delta"]),
        "state": state,
        "age_days": age if state in ("open", "accepted") else None,
        "closed_by": closed_by,
        "accepted_by": terms.get("signed_by"),
        "accepted_until": terms["body"].get("until"),
        "accepted_because": terms["body"].get("reason"),
    }  # fmt: skip


def accept(policy: Policy, vault: Vault, key: str, reason: str, until: date) -> list[Document]:
    """Records that a key's open differences are known and borne. No verdict changes."""
    if until < now().date():
        raise ControlError(f"--until {until} is in the past: an acceptance needs a date on which it expires")
    found = [item for item in items(policy, vault, equal={"key": key}) if item["state"] in ("open", "accepted")]
    if not found:
        raise ControlError(f"no open discrepancy has the key {key!r}: `tieout discrepancies` lists them")
    body = {
        "key": key,
        "reason": reason,
        "until": until.isoformat(),
        "days": sorted({item["day"] for item in found}, key=str),
    }
    vault.note("acceptance", body | {"differences": sorted({_signature(item) for item in found})})
    return [item for item in items(policy, vault, equal={"key": key}) if item["state"] == "accepted"]
