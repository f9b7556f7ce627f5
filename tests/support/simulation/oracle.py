"""What may be green, worked out from the two tables alone. It knows nothing of the chain or of staleness."""

import json
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import NamedTuple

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
    summary: bool = False

    def shown(self):
        hidden = {key for key, how in ((FILTERED, "where"), (UNSHOWN, "view")) if how in self.lenient}
        return ([row for row in side if row.id not in hidden] for side in (self.source, self.target))

    def wrong_keys(self):
        """For sides that share a key: each wrong key, with the days on which it has a row."""
        rows = defaultdict(lambda: ([], []))
        if self.summary:
            for at, side in enumerate(self.shown()):
                for row in side:
                    rows[row.id, row.label][at].append(row.amount)
            return {key: {key[1]} for key, (s, t) in rows.items() if not s or [sum(s)] != t or key[1] == UNDATED}
        for at, side in enumerate(self.shown()):
            for row in side:
                rows[row.id][at].append(row._replace(payee="") if self.lenient & {"columns", "waiver"} else row)
        return {key: {row.label for row in s + t} for key, (s, t) in rows.items() if len(s) != 1 or s != t}

    def faults(self, matching):
        """Return sets of days. In each, one day at least is wrong."""
        if matching:
            return set(self._unmatched())
        keys = self.wrong_keys()
        days = {day for own in keys.values() for day in own}
        if "threshold" in self.lenient:
            days = {day for day in days if sum(day in own for own in keys.values()) > 1}
        return {frozenset([day]) for day in days}

    def _unmatched(self):
        lines, payouts = ([row for row in side if row.payee not in self.by_hand] for side in self.shown())

        def pair(line, payout):
            alike = (line.payee, line.amount) == (payout.payee, payout.amount)
            return alike and line.day and payout.day and timedelta() <= line.day - payout.day <= WINDOW

        def due(row, wait):
            return row.day is None or row.day + wait <= self.closed

        for line in lines:
            partners = [payout for payout in payouts if pair(line, payout)]
            rivals = [other for other in lines if other is line or any(pair(other, each) for each in partners)]
            theirs = [payout for payout in payouts if any(pair(rival, payout) for rival in rivals)]
            if len(rivals) > len(theirs) and all(due(rival, timedelta()) for rival in rivals):
                yield frozenset(rival.label for rival in rivals)
        for payout in payouts:
            rivals = [line for line in lines if pair(line, payout)]
            alone = sum(other.payee == payout.payee or other.id == payout.id for other in payouts) == 1
            named = all(sum(other.id == line.id for other in lines) == 1 for line in rivals)
            # Of several lines that want the same payout, none gets it.
            if due(payout, WINDOW) and (not rivals or (len(rivals) > 1 and alone and named)):
                yield from (frozenset([row.label]) for row in (payout, *rivals))


def key_of(item):
    """Of a summary, it has the day too."""
    parts = json.loads(item.key)
    return (int(parts[0]), parts[1] or UNDATED) if isinstance(parts, list) else parts


class Oracle:
    def __init__(self, matching, start):
        self.matching, self.start, self.sights = matching, start, []
        self.allowed = set()  # the leniencies that a second person has approved, or that needed none
        self._read_wrong = {}  # for each fault, the tick at which a command last read it
        self._read_waived = {}  # the same of the faults that only a waiver allowed

    def has_read(self, sights, days):
        """A command has read these days, under one of these pins."""
        unwaived = [replace(sight, lenient=sight.lenient - {"waiver"}) for sight in sights]
        for known, own in ((self._read_wrong, sights), (self._read_waived, unwaived)):
            for fault in set.intersection(*(sight.faults(self.matching) for sight in own)):
                if fault <= days:
                    known[fault] = max(sights[0].tick, known.get(fault, 0))

    def check_days(self, passed, closed, ended):
        """A day may be passed only if it was right at some pin since it was last read wrong. `ended` are the
        leniencies that have run out."""
        views = [replace(sight, lenient=sight.lenient & self.allowed - ended, closed=closed) for sight in self.sights]
        faults = [(sight.tick, sight.faults(self.matching)) for sight in views]
        known = self._read_waived if ended else self._read_wrong
        for fault, since in ({frozenset([day]): 0 for day in passed} | known).items():
            right = any(tick > since and not any(each <= fault for each in own) for tick, own in faults)
            assert right or not fault <= passed, f"false pass of {', '.join(sorted(fault))}"

    def check_balance(self, balance, sights):
        """The books' balance is the sum of their rows. With no open item, it ties only if it is the bank's too."""
        sides = [[[row for row in side if row.day and row.day <= balance.as_of] for side in s.shown()] for s in sights]
        assert balance.books in (sum(row.amount for row in target) for _, target in sides), "a wrong balance"
        if not (balance.unexplained or balance.problems or balance.open_rows):
            assert any(sum(r.amount for r in s) == sum(r.amount for r in t) for s, t in sides), "a false tie"

    def check_item(self, item, since):
        """`since` is the tick at which the command that found it began."""
        later = [replace(sight, lenient=frozenset()) for sight in self.sights if sight.tick > since]
        key = key_of(item)
        if isinstance(key, tuple):
            if item.state in ("removed", "resolved"):
                assert any(key not in sight.wrong_keys() for sight in later) or (
                    item.state == "removed"
                    and any(all((row.id, row.label) != key for row in sight.source) for sight in later)
                ), f"{key} falsely {item.state}"
            return
        if item.state == "removed":
            side = "target" if self.matching and not item.source_count else "source"
            kept = ([r.id for r in getattr(sight, side) if (r.day or date.max) >= self.start] for sight in later)
            assert any(key not in keys for keys in kept), f"{key} falsely removed"
        elif item.state == "resolved" and not self.matching:
            if "payee" not in item.differing_columns:
                later = [replace(sight, lenient=frozenset(self.allowed & {"columns"})) for sight in later]
            assert any(key not in sight.wrong_keys() for sight in later), f"{key} falsely resolved"
        elif item.state == "excluded":
            assert self.allowed, f"{key} falsely excluded"
