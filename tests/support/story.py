"""A control's history, told in memory: no database, no store and no Spark."""

from datetime import UTC, date, datetime, timedelta

import pyarrow as pa

from tieout.evidence.records.check import RowCheck
from tieout.evidence.records.drift import StreamSummary
from tieout.evidence.records.entry import Entries, Entry
from tieout.evidence.records.run import Amounts, Books, RunSummary
from tieout.evidence.signing import HmacKey, Signer
from tieout.history.items import Selection, items
from tieout.history.status import statuses
from tieout.model.calendar import Calendar
from tieout.model.period import stamp
from tieout.tables.discrepancies import SCHEMA
from tieout.tables.reading import STORED_COLUMNS

FIRST, LAST = date(2026, 8, 10), date(2026, 8, 12)


def wrong(key, day="2026-08-10", kind="value_mismatch", **columns):
    """A row of a discrepancy file."""
    row = {"period": day, "key": key, "class": kind, "cause": "unknown", "day": day, "differing_columns": []}
    return row | {"source_count": 1, "target_count": 1} | columns


class Story:
    """Each entry is a minute after the one before."""

    def __init__(self, **calendar):
        self.calendar, self.entries = Calendar(**calendar), Entries()
        self.now = datetime(2026, 10, 2, tzinfo=UTC)
        self._rows, self._keys = {}, {}

    def add(self, body, by="runner"):
        self.now += timedelta(minutes=1)
        place = {"control_id": "CTL-1", "sequence": len(self.entries) + 1, "previous": None, "once": None}
        place |= {"timestamp": stamp(self.now), "retention_years": None, "kind": body.entry_kind.value}
        self.entries.add(Signer(HmacKey("k", b"k"), by, attested=False).sign(Entry, body=body.document(), **place))

    def run(self, period, status="pass", *, found=(), keys=None, mode="all", total="100", **fields):
        """Adds a run that lists the rows `found`, and returns its id."""
        run_id = f"RECON-20261002-{len(self.entries.runs) + 1:03}"
        self._rows[run_id], self._keys[run_id] = list(found), tuple((key,) for key in keys or ())
        amounts = Amounts(currency=None, source=total, target=total, delta=0, unexplained=0, late=0)
        books = Books(source_rows=9, target_rows=9, late_rows=0, amounts=[amounts], row_check=RowCheck(mode=mode))
        classes = [row["class"] for row in found]
        summary = dict.fromkeys(RunSummary.model_fields) | {
            "run_id": run_id,
            "kind": "daily" if len(period) == len("2026-08-10") else "full",
            "period": period,
            "status": status,
            "provisional": False,
            "only": {"keys": len(keys)} if keys else None,
            "control_sha256": "",
            "manifest": {"path": "", "sha256": "", "bytes": 0, "version_id": None},
        }
        if status != "error":
            summary |= {"books": books, "tolerated": {"rows": 0, "amount_delta": None}}
            summary["discrepancies"] = {kind: classes.count(kind) for kind in classes}
        summary |= fields
        self.add(RunSummary(**summary | {"partial": summary["only"] is not None}))
        return run_id

    def interval(self, start, status="pass", length=timedelta(hours=1)):
        """Adds a stream's summary."""
        start = datetime.fromisoformat(f"2026-{start}Z")
        about = dict.fromkeys(("source_system", "target_system", "topic", "control_sha256", "code_version"), "")
        about |= {name: {} for name in ("problems", "counts", "highest", "at_end", "stream")}
        self.add(StreamSummary(from_=start, to=start + length, next_by=start + 3 * length, status=status, **about))

    def discrepancies(self, run_id, columns=None):
        yield pa.Table.from_pylist(self._rows[run_id], SCHEMA).select(columns or STORED_COLUMNS)

    def keys(self, run_id):
        return self._keys[run_id]

    def lines(self, first=FIRST, last=LAST):
        return {line.period: line for line in statuses(self.calendar, self.entries, self.now, first, last)}

    def states(self, first=FIRST, last=LAST):
        return [line.status for line in self.lines(first, last).values()]

    def items(self, **wanted):
        return list(items(self.calendar, self.entries, self, self.now, Selection(**wanted)))

    def item_states(self):
        return {item.key: item.state for item in self.items()}
