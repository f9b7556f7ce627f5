"""Two tables, a control, a clock, and tieout's commands on them. Each command is a new process, as far as it knows."""

import io
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta
from itertools import count
from unittest.mock import patch

from support.simulation.kinds import MONTH_CAP, SUM_CAP, TOLERANCE
from support.simulation.month import Accountant
from support.simulation.oracle import FILTERED, UNDATED, UNSHOWN, Oracle, Row, Sight
from tieout.audit.repair import write_repair
from tieout.delivery.history import history_of
from tieout.diff import pair
from tieout.errors import ControlError
from tieout.evidence.records.follow_up import Sweep
from tieout.history.items import Selection, items
from tieout.history.status import statuses
from tieout.model.environment import Environment
from tieout.model.verdict import EngineName, RunKind
from tieout.run.attempt import Attempt
from tieout.run.loading import control_from
from tieout.run.request import Request
from tieout.runtime.duck import LazyDuck
from tieout.runtime.evidence import open_evidence
from tieout.runtime.spark import LazySpark
from tieout.schedule.rerun import rerun
from tieout.schedule.runner import Runner

FIRST = date(2026, 8, 30)
WAIVED_UNTIL = FIRST + timedelta(days=4)
ROLES = ("source", "target")
_DUCK = LazyDuck()


class Killed(BaseException):
    """No handler of the product's catches it, and after it the process stores nothing more."""


@dataclass
class Process:
    interrupt_at: str | None = None  # the end of a path. Just before it stores that, `meanwhile` happens
    meanwhile: object = None
    sights: list = field(default_factory=list)
    is_dead: bool = False
    has_read: bool = False
    seals_a_recheck: bool = False  # which may be one that another command has left, and so come before any other read


class World:
    def __init__(self, memory, folder, kind):
        self.memory, self.folder, self.kind = memory, folder, kind
        self.oracle = Oracle(kind, FIRST if kind.balances else date.min)
        self.accountant = Accountant(self, f"{FIRST:%Y-%m}")
        self.rows, self.stamps = {role: [] for role in ROLES}, {}
        self.stamped = set()  # the keys whose last change was a stamped one
        self.arrivals = {role: {} for role in ROLES}  # by key
        self.lenient, self.by_hand = frozenset(["sample"] * kind.samples), frozenset()
        self.oracle.allowed |= self.lenient
        self.closed, self._seconds, self._ticks = FIRST - timedelta(days=1), count(), count(1)
        self.found_after = {}  # for each run, the tick at which its command began
        self.lenient_in = {}  # and that command's leniencies
        self._processes, self._controls, self._history = [], {}, {}
        memory.before_writing = self._before_writing
        columns = "id INT, day DATE, amount DECIMAL(9, 2), payee TEXT, updated_at TIMESTAMPTZ, arrived_at TIMESTAMPTZ"
        for role in ROLES:
            memory.server.sql(role, f"CREATE OR REPLACE TABLE payouts ({columns})")
        self.edit(self.lenient)

    def now(self):
        """Each look at the clock is a second after the one before, on the morning after the last closed day."""
        return datetime.combine(self.closed + timedelta(days=1), time(5), UTC) + timedelta(seconds=next(self._seconds))

    def days(self):
        return [FIRST + timedelta(days=n) for n in range((self.closed - FIRST).days + 1)]

    def put(self, role, rows, *, on_time=False):
        old, new = Counter(self.rows[role]), Counter(rows)
        changed = {row.id for row in (old - new) + (new - old)}
        stamped = changed & {row.id for row in rows} if role == "source" else set()
        self.stamped = self.stamped - changed | stamped
        self.stamps |= dict.fromkeys(stamped, now := self.now())
        arrived = changed if self.kind.restamps else changed - {row.id for row in old}
        self.arrivals[role] |= dict.fromkeys(arrived, datetime.combine(self.closed, time(12), UTC) if on_time else now)
        self.rows[role] = list(rows)
        if role == "source" and self.kind.files:
            lines = (f"{row.id},{row.day or ''},{row.amount}.00,{row.payee}\n" for row in rows)
            (self.folder / "source.csv").write_text("".join(["id,day,amount,payee\n", *lines]))
            return
        if role == "source" and self.kind.summary:
            rows = [row._replace(amount=part) for row in rows for part in (1, row.amount - 1)]
        stamps = self.stamps if role == "source" else {}
        values = [(*row, stamps.get(row.id), self.arrivals[role][row.id]) for row in rows]
        listed = ", ".join(f"({', '.join('NULL' if v is None else repr(str(v)) for v in row)})" for row in values)
        self.memory.server.sql(role, "TRUNCATE payouts" + (f"; INSERT INTO payouts VALUES {listed}" if rows else ""))

    def edit(self, lenient):
        self.lenient = frozenset(lenient)
        balance = "SUM(amount) OVER (ORDER BY day NULLS LAST, rowid) AS balance"
        where = f"WHERE id <> {UNSHOWN}" if "view" in lenient else ""
        for role in ROLES:
            self.memory.server.sql(role, f"CREATE OR REPLACE VIEW shown AS SELECT *, {balance} FROM payouts {where}")

    @property
    def control(self):
        if self.lenient not in self._controls:
            self._controls[self.lenient] = control_from(self._settings(), self.folder)
        return self._controls[self.lenient]

    def _settings(self):
        kind, lenient = self.kind, self.lenient
        sides = {role: self.memory.server.tables(role).side("shown") for role in ROLES}
        if kind.files:
            sides["source"] = {"type": "csv", "path": "source.csv"}
        if "where" in lenient:
            key = repr(str(FILTERED) if kind.matching else FILTERED)  # under `matching`, a file's key is text
            sides = {role: side | {"where": f"id <> {key}"} for role, side in sides.items()}
        sides |= {role: sides[role] | {"arrived_at": "arrived_at"} for role in kind.arrivals}
        settings = sides | {
            "control_id": "CTL-1",
            "key": ["id"],
            "columns": dict.fromkeys(["id", "day", "amount"] + ["payee"] * ("columns" not in lenient)),
            "period": "day",
            "amount": "amount",
            "starts_on": FIRST,
            "allow_empty": True,
            "output": {"delta": "delta", "evidence": "evidence"},
            "signing": {"key_id": "test", "key": "0123456789abcdef" * 2},
        }
        if kind.matching:
            settings["matching"] = [{"name": "single", "same": ["payee"], "days": [0, 2]}]
        if kind.balances:
            settings["balances"] = {"opening": "0"}
        if kind.summary:
            settings |= {"source": sides["source"] | {"summarize": True}, "key": ["id", "day"]}
            settings["columns"] = {"id": None, "day": None, "amount": {"aggregate": "sum"}}
        if kind.stamps:
            settings |= {"source": sides["source"] | {"updated_at": "updated_at"}, "recheck_rows": 0}
        if kind.repeats:
            settings["repeats"] = "count"
        if kind.samples:
            settings |= {"row_check": {"sample": 3} if "sample" in lenient else "all", "recheck_days": 30}
        thresholds = {"rows": 1} if "threshold" in lenient else {}
        if kind.tolerance:
            settings["columns"]["amount"] = {"tolerance": str(TOLERANCE)}
            thresholds |= {"sum": "100%", "sum_cap": SUM_CAP, "month_to_date": MONTH_CAP}
        if "waiver" in lenient and "columns" not in lenient:
            waiver = {"name": "payee", "reason": "known", "until": WAIVED_UNTIL, "columns": ["payee"], "max_rows": 99}
            settings["waivers"] = [waiver | {"max_amount": "0"}]
        return settings | {"thresholds": thresholds}

    def evidence(self, signer="runner"):
        return open_evidence(self.control, signer, self.now)

    def history(self):
        """Read it anew whenever the control has changed, or anything has been stored."""
        state = self.lenient, sum(map(len, self.memory.stores.values()))
        if state not in self._history:
            self._history = {state: history_of(self.control, self.evidence())}
        return self._history[state]

    def lines(self):
        return {line.period: line for line in statuses(self.history(), self.now())}

    def items(self):
        return list(items(self.history(), self.now(), Selection()))

    def run(self, label, kind=None, process=None, **asked):
        """Run a period, and tell the oracle the least that it must have read. With `asked`, it is a re-run."""
        process, control, lenient, began = process or Process(), self.control, self.lenient, next(self._ticks)
        period, stamped = control.calendar.period(label), set(self.stamped)
        kind = kind or (RunKind.DAILY if period and period.is_day else RunKind.FULL)
        runner = Runner(control, LazySpark(), Environment(self.now), engine=EngineName.EMBEDDED, duck=_DUCK)
        result, swept = None, len(self.history().entries.of(Sweep))
        lines = self.lines()
        passed = {day for day, line in lines.items() if line.status == "passed"} if "sample" in lenient else ()
        left = {day for day, line in lines.items() if self._is_left_alone(line)}
        with self._running(process):
            if "rerun_of" in asked:
                request = Request(RunKind.RERUN, None, rerun_of=asked["rerun_of"], reason="mended")
                request = replace(request, is_emptied=asked.get("emptied", False))
                result = rerun(runner, request, whole=asked["whole"], keys=[], segment=None)
            else:
                result = runner.run(Request(kind, period))
        for run in self.history().entries.runs:
            self.found_after.setdefault(run.run_id, began if not self._processes else 0)
            self.lenient_in.setdefault(run.run_id, lenient)
        if result and "--emptied" in (result.error or ""):  # the file has lost all the rows of a day at one of its ends
            return result
        assert not result or result.status != "error", result.error
        for balance in result.balances or () if result else ():
            self.oracle.check_balance(balance, process.sights)
        for sweep in self.history().entries.of(Sweep)[swept:]:
            self.oracle.check_journal(sweep.body, began)
        # A re-run of what was wrong reads its whole period if no row of that period was listed.
        is_whole = asked.get("whole", True) or (result and not result.partial)
        if process.sights and (result or process.has_read) and is_whole:
            looks_back = bool(result and kind is RunKind.DAILY and period and period.first <= self.closed and not asked)
            # Only a run that this one has overtaken may pass such a day with older rows than this one could see.
            unread = left if self._processes else set()
            whole = self._days_read_whole(process.sights[0], label, period, looks_back, unread)
            met = self._days_met(process, whole, looks_back, stamped, left) if result else whole
            self.oracle.has_read(process.sights, met)
            if looks_back and passed:  # a look-back compares every row
                unsampled = [replace(sight, lenient=sight.lenient - {"sample"}) for sight in process.sights]
                self.oracle.has_read(unsampled, passed - {label, UNDATED})
            if result:
                # The oracle takes one approval for all, so a filter may still be waiting for its own.
                waiting = {"where", "view"} if self.history().versions.unapproved else set()
                self.accountant.has_read(process.sights, whole, self.oracle.allowed - waiting)
        return result

    def _is_left_alone(self, line):
        """A look-back need not read a day that has no verdict. Nor one that has failed, except under `matching`."""
        return not line.latest_run or (line.status == "failed" and not self.kind.matching)

    def _days_read_whole(self, sight, label, period, looks_back, unread):
        every_day = set(map(str, self.days()))
        days = set(map(str, period.days())) & every_day if period else set() if label == UNDATED else every_day
        if looks_back and not self.kind.stamps:
            # A day of which the file no longer has any row is taken for one whose own file was put away.
            days |= (every_day & {row.label for row in sight.source} if self.kind.files else every_day) - unread
        return days | {UNDATED}

    def _days_met(self, process, whole, looks_back, stamped, left):
        """Add the other days on which the wrong keys that it has read have a row."""
        sight, days = process.sights[0], set(whole)
        is_keyed = not (self.kind.matching or "sample" in sight.lenient)
        if is_keyed and len({(each.source, each.target) for each in process.sights}) == 1:
            keys = sight.wrong_keys()
            # A row that has moved to a day whose run is still to come is left to that run.
            found = keys.keys() & stamped if looks_back and self.kind.stamps else set()
            found -= {row.id for row in sight.source if row.id in found and row.day and self._is_to_come(row.day)}
            days |= {day for key in found for day in keys[key]}
            compared = (whole | days - left) - {UNDATED}
            days |= {day for own in keys.values() if own & compared for day in own}
        return days

    def _is_to_come(self, day):
        if day > self.closed:
            return day <= self.closed + timedelta(days=2)  # a run looks as far as tomorrow
        return day >= FIRST and not self.lines()[str(day)].latest_run

    def repair(self, run_id):
        script = io.StringIO()
        with suppress(ControlError):
            write_repair(self.control, self.evidence(), run_id, script, "repair.sql")
        for statement in script.getvalue().replace('"shown"', "payouts").split(";\n"):
            statement = "\n".join(line for line in statement.splitlines() if not line.startswith("--"))
            if statement.startswith(("INSERT", "UPDATE", "DELETE")):
                self.memory.server.sql("target", statement)
        rows = self.memory.server.sql("target", "SELECT id, day, amount::INT, COALESCE(payee, 'none') FROM payouts")
        self.put("target", [Row(*row) for row in rows])

    @contextmanager
    def _running(self, process):
        def planned(control, sides):
            rows, lenient = map(tuple, self.rows.values()), lenient_then - {"view"} | self.lenient & {"view"}
            accepted, arrivals = frozenset(self.oracle.accepted_rows), dict(self.arrivals["target"])
            lenient |= {"waiver"} if accepted else set()  # which ends on the same day
            sight = Sight(next(self._ticks), *rows, lenient, self.closed, self.by_hand, self.kind, accepted, arrivals)
            process.sights.append(sight)
            self.oracle.sights.append(sight)
            return _PLANNED(control, sides)

        def claim(attempt, findings):
            process.seals_a_recheck = attempt.request.is_recheck
            return _CLAIM(attempt, findings)

        lenient_then = self.lenient
        self._processes.append(process)
        try:
            with patch.object(pair, "_planned", planned), patch.object(Attempt, "claim", claim), suppress(Killed):
                yield
        finally:
            self._processes.pop()

    def _before_writing(self, path):
        process = self._processes[-1] if self._processes else Process()
        if process.is_dead:
            raise Killed
        if process.interrupt_at and path.endswith(process.interrupt_at):
            process.interrupt_at, self._processes = None, [*self._processes, Process()]
            try:
                process.is_dead = process.meanwhile() == "kill"
            finally:
                self._processes.pop()
            if process.is_dead:
                # It has read its own period if it was no recheck that it was about to seal.
                process.has_read = len(process.sights) == 1 and not process.seals_a_recheck
                raise Killed


_PLANNED, _CLAIM = pair._planned, Attempt.claim
