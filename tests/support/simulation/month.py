"""An accountant who closes the first month whenever tieout allows it, and what that signature must then mean."""

from collections import defaultdict

from tieout.history.closes import CloseState, Month
from tieout.model.period import Period


class Accountant:
    def __init__(self, world, label):
        self._world, self._period = world, Period.month(label, "UTC")
        self._reads = defaultdict(list)  # for each day: each read's tick, and the totals if they are sure
        self._signed = None  # the tick of each day's last read when the month was last prepared

    def has_read(self, sights, days, allowed):
        """A command has finished reading these days whole, under one of these pins."""
        for day in (day for day in map(str, self._period.days()) if day in days):
            seen = {_totals(sight, day) for sight in sights}
            if len(seen) == 1 and all(sight.lenient <= allowed for sight in sights):
                self._reads[day].append((sights[0].tick, *seen))
            else:
                self._reads[day].append((sights[0].tick, None))

    def month(self):
        return Month(self._world.history(), self._period, self._world.now())

    def check(self):
        """Hold a signed month against what was read, or else sign it if nothing is in the way. Say if it signed."""
        month = self.month()
        if month.close().state is CloseState.PREPARED:
            for day, reads in self._reads.items():
                since = {totals for tick, totals in reads if totals and tick >= self._signed.get(day, 0)}
                assert len(since) <= 1, f"false close: {day} has had the totals {since}"
        elif not any(month.obstacles()):
            self._world.evidence("accountant").append(month.to_be_signed())
            self._signed = {day: max(tick for tick, _ in reads) for day, reads in self._reads.items()}
            if self._world.kind.matching:  # any later run may have judged a day again, as a neighbour of its own
                self._signed = dict.fromkeys(self._signed, self._world.oracle.sights[-1].tick)
            return True
        return False


def _totals(sight, day):
    rows = [row.amount for row in next(sight.shown()) if row.label == day]
    return len(rows), sum(rows)
