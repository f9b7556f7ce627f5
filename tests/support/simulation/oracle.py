"""What may be green, worked out from the two tables alone. It knows nothing of the chain or of staleness."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import pairwise
from typing import NamedTuple

from support.simulation.kinds import MONTH_CAP, SUM_CAP, TOLERANCE, Kind

UNDATED = "undated"
WINDOW = timedelta(days=2)  # under `matching`, a line may follow its payout by so long
FILTERED, UNSHOWN = 1, 2  # the keys that the control's `where`, and the sides' views, can leave out


class Row(NamedTuple):
    id: int
    day: date | None
    amount: int
    payee: str  # under `matching`, its reference

    @property
    def label(self):
        return str(self.day) if self.day else UNDATED


@dataclass(frozen=True)
class Sight:
    """The tables at a moment when some command pinned them, and the ways in which its control was lenient."""

    tick: int
    source: tuple[Row, ...]
    target: tuple[Row, ...]
    lenient: frozenset[str]
    closed: date
    by_hand: frozenset[str]  # the references that have been matched by hand
    kind: Kind
    accepted: frozenset[tuple[int, Row]]  # under `matching`: the rows that are accepted, each with its side's place
    arrivals: dict  # of the target's keys

    def shown(self):
        hidden = {key for key, how in ((FILTERED, "where"), (UNSHOWN, "view")) if how in self.lenient}
        return ([row for row in side if row.id not in hidden] for side in (self.source, self.target))

    def wrong_keys(self):
        """For sides that share a key: each wrong key, with the days on which it has a row."""
        rows = defaultdict(lambda: ([], []))
        if self.kind.summary:
            for at, side in enumerate(self.shown()):
                for row in side:
                    rows[row.id, row.label][at].append(row.amount)
            return {key: {key[1]} for key, (s, t) in rows.items() if not s or [sum(s)] != t or key[1] == UNDATED}
        for at, side in enumerate(self.shown()):
            for row in side:
                rows[row.id][at].append(row._replace(payee="") if self.lenient & {"columns", "waiver"} else row)
        if self.kind.repeats:
            counts = [map(Counter, sides) for sides in rows.values()]
            return {(row.id, row.label): {row.label} for s, t in counts for row in (s - t) + (t - s)}
        return {key: {row.label for row in s + t} for key, (s, t) in rows.items() if not self._agree(s, t)}

    def wrong_rows_of(self, key):
        """A key of `repeats`, or a summary's undated key, has an item for each wrong row."""
        source, target = (Counter(row for row in side if (row.id, row.label) == key) for side in self.shown())
        if self.kind.summary:
            return bool(source) + target.total() if key[1] == UNDATED else 1
        return max((source - target).total(), (target - source).total())

    def _agree(self, source, target):
        if not len(source) == len(target) == 1:
            return False
        (s,), (t,) = source, target
        return s == t._replace(amount=s.amount) and abs(s.amount - t.amount) <= TOLERANCE * self.kind.tolerance

    def _net(self, measure):
        """Return the target less the source, for each day."""
        net = Counter()
        for sign, side in zip((-1, 1), self.shown(), strict=True):
            for row in side:
                net[row.label] += sign * measure(row)
        return {day: own for day, own in net.items() if own}

    def _drifts(self):
        """The days whose small differences add up to too much, alone or with their month's."""
        net = self._net(lambda row: row.amount)
        yield from (frozenset([day]) for day, own in net.items() if abs(own) > SUM_CAP)
        for month in {day[:7] for day in net} - {UNDATED}:
            days = frozenset(day for day in net if day[:7] == month and day <= str(self.closed))
            if abs(sum(map(net.get, days))) > MONTH_CAP:
                yield days

    def faults(self):
        """Return sets of days. In each, one day at least is wrong."""
        if self.kind.matching:
            return set(self._unmatched())
        if "sample" in self.lenient:
            return {frozenset([day]) for day in self._net(lambda _: 1) | self._net(lambda row: row.amount)}
        keys = self.wrong_keys()
        days = {day for own in keys.values() for day in own}
        if "threshold" in self.lenient:
            days = {day for day in days if sum(day in own for own in keys.values()) > 1}
        return {frozenset([day]) for day in days} | set(self._drifts() if self.kind.tolerance else ())

    def _unmatched(self):
        lines, payouts = ([row for row in side if row.payee not in self.by_hand] for side in self.shown())

        accepted = self.accepted if "waiver" in self.lenient else ()

        def pair(line, payout):
            alike = (line.payee, line.amount) == (payout.payee, payout.amount)
            return alike and line.day and payout.day and timedelta() <= line.day - payout.day <= WINDOW

        def due(row, wait):
            return row.day is None or row.day + wait <= self.closed

        for line in lines:
            partners = [payout for payout in payouts if pair(line, payout)]
            rivals = [other for other in lines if other is line or any(pair(other, each) for each in partners)]
            theirs = [payout for payout in payouts if any(pair(rival, payout) for rival in rivals)]
            rivals = [rival for rival in rivals if (0, rival) not in accepted]
            if len(rivals) > len(theirs) and all(due(rival, timedelta()) for rival in rivals):
                yield frozenset(rival.label for rival in rivals)
        for payout in payouts:
            rivals = [line for line in lines if pair(line, payout)]
            alone = sum(other.payee == payout.payee or other.id == payout.id for other in payouts) == 1
            named = all(sum(other.id == line.id for other in lines) == 1 for line in rivals)
            # Of several lines that want the same payout, none gets it.
            if due(payout, WINDOW) and (not rivals or (len(rivals) > 1 and alone and named)):
                left = [(1, payout), *((0, rival) for rival in rivals)]
                yield from (frozenset([row.label]) for side, row in left if (side, row) not in accepted)


def key_of(item):
    """Of a summary, it has the day too."""
    parts = json.loads(item.key)
    return (int(parts[0]), parts[1] or UNDATED) if isinstance(parts, list) else parts


def _place(item):
    return int(item.key), item.day or UNDATED


def _difference(item, kind):
    """A late row's money counts in a run only if it came before that run's cut-off."""
    return item.key, item.day, item.class_, None if kind.arrivals else abs(item.amount_delta), item.differing_columns


class Oracle:
    def __init__(self, kind, start):
        self.kind, self.matching, self.start, self.sights = kind, kind.matching, start, []
        self.accepted_rows, self._accepted = set(), set()
        self.allowed = set()  # the leniencies that a second person has approved, or that needed none
        self._read_wrong = {}  # for each fault, the tick at which a command last read it
        self._compared = set()  # the faults and ticks of the reads that compared every row
        self._read_waived = {}  # the same of the faults that only a waiver allowed

    def has_read(self, sights, days):
        """A command has read these days, under one of these pins."""
        unwaived = [replace(sight, lenient=sight.lenient - {"waiver"}) for sight in sights]
        for known, own in ((self._read_wrong, sights), (self._read_waived, unwaived)):
            for fault in set.intersection(*(sight.faults() for sight in own)):
                if fault <= days:
                    known[fault] = max(sights[0].tick, known.get(fault, 0))
                    if "sample" not in sights[0].lenient:
                        self._compared.add((fault, sights[0].tick))

    def has_accepted(self, item, since):
        """`since` is the tick at which the command that found it began."""
        self._accepted.add(_difference(item, self.kind))
        if self.matching:
            self.allowed.add("waiver")
            sides = (enumerate((sight.source, sight.target)) for sight in self.sights if sight.tick > since)
            rows = ((at, row) for both in sides for at, side in both for row in side)
            self.accepted_rows |= {(at, row) for at, row in rows if (row.id, row.label) == _place(item)}

    def check_days(self, passed, closed, ended):
        """A day may be passed only if it was right at some pin since it was last read wrong. `ended` are the
        leniencies that have run out."""
        views = [replace(sight, lenient=sight.lenient & self.allowed - ended, closed=closed) for sight in self.sights]
        faults = [(sight.tick, sight.faults()) for sight in views]
        # A sample cannot show that a row which was read wrong is right again.
        unsampled = [(sight.tick, replace(sight, lenient=sight.lenient - {"sample"}).faults()) for sight in views]
        known = self._read_waived if ended else self._read_wrong
        for fault, since in ({frozenset([day]): 0 for day in passed} | known).items():
            seen = unsampled if (fault, since) in self._compared else faults
            # Once a month's drift is mended, another fault of one of its days counts only if a run has read that.
            stays = fault.issuperset if self.matching else fault.__eq__
            right = any(tick > since and not any(map(stays, own)) for tick, own in seen)
            assert right or not fault <= passed, f"false pass of {', '.join(sorted(fault))}"

    def check_journal(self, sweep, since):
        """An entry counts only right rows. If all of its day is right, it gives the target's total."""
        for entry in sweep.adjustments:
            allowed = []
            for sight in (sight for sight in self.sights if sight.tick > since):
                wrong, target = sight.wrong_keys(), list(sight.shown())[1]
                unwaived = replace(sight, lenient=sight.lenient - {"waiver"}).wrong_keys()  # it may have ended
                rows = [row for row in target if row.label == entry.period]
                arrived = [row for row in rows if sight.arrivals[row.id] <= sweep.until]
                is_total = entry.adjusted_value in (sum(row.amount for row in own) for own in (rows, arrived))
                right = sum(row.id not in wrong for row in rows)
                is_clean = not any(entry.period in days for days in unwaived.values())
                allowed.append(entry.late_event_count <= right and (is_total or not is_clean))
            assert any(allowed), f"false journal entry {entry}"

    def check_balance(self, balance, sights):
        """The books' balance is the sum of their rows. With no open item, it ties only if it is the bank's too."""
        sides = [[[row for row in side if row.day and row.day <= balance.as_of] for side in s.shown()] for s in sights]
        assert balance.books in (sum(row.amount for row in target) for _, target in sides), "a wrong balance"
        if not (balance.unexplained or balance.problems or balance.open_rows):
            assert any(sum(r.amount for r in s) == sum(r.amount for r in t) for s, t in sides), "a false tie"

    def check_item(self, item, since):
        """`since` is the tick at which the command that found it began."""
        later = [replace(sight, lenient=frozenset()) for sight in self.sights if sight.tick > since]
        key = _place(item) if self.kind.repeats else key_of(item)
        assert item.state != "accepted" or _difference(item, self.kind) in self._accepted, f"{key} falsely accepted"
        if isinstance(key, tuple):
            if item.state in ("removed", "resolved"):
                counts = [sight.wrong_rows_of(key) for sight in later]
                is_one_fewer = any(after < before for before, after in pairwise(counts))
                assert (
                    is_one_fewer
                    or any(key not in sight.wrong_keys() for sight in later)
                    or (
                        item.state == "removed"
                        and any(all((row.id, row.label) != key for row in sight.source) for sight in later)
                    )
                ), f"{key} falsely {item.state}"
            return
        if item.state == "removed":
            side = "target" if self.matching and not item.source_count else "source"
            kept = ([r.id for r in getattr(sight, side) if (r.day or date.max) >= self.start] for sight in later)
            least = 2 if item.class_ == "duplicate_key" and self.matching else max(1, item.source_count)
            assert any(keys.count(key) < least for keys in kept), f"{key} falsely removed"
        elif item.state == "resolved" and not self.matching:
            if "payee" not in item.differing_columns:
                later = [replace(sight, lenient=frozenset(self.allowed & {"columns"})) for sight in later]
            assert any(key not in sight.wrong_keys() for sight in later), f"{key} falsely resolved"
        elif item.state == "excluded":
            assert self.allowed, f"{key} falsely excluded"
