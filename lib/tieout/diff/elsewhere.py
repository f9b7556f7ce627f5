"""Looks in other periods for the keys that a side lacks in this one."""

from dataclasses import dataclass, field
from itertools import islice

from tieout.diff.layout import Layout
from tieout.diff.read import Read
from tieout.model.period import ONE_DAY, Period
from tieout.model.plan import ROLES, Role
from tieout.model.scope import MAX_KEYS, During, Key, KeyRange, Outside, Scope, SharesKey, key_batches, opposite
from tieout.runtime.location import Location
from tieout.sql import statements
from tieout.tables.work_area import keys_of_class

MAX_LOOKED_UP_KEYS = 50_000
NEARBY_DAYS = 7
PARTLY_SEARCHED = "looked for only"  # `tieout repair` finds this in sealed notes, so it must never be reworded


@dataclass
class OtherPeriods:
    layout: Layout
    reads: tuple[Read, Read]
    days: During | Outside
    span: KeyRange | None
    rows: int = 0  # that it has asked for
    notes: list[str] = field(default_factory=list)
    repeated: set[Key] = field(default_factory=set)  # the keys that it found more than once

    def __call__(self, role: Role, staged: Location) -> Read | None:
        own, scopes = self.reads[ROLES.index(role)], self._scopes(role, staged)
        count = sum(own.relation.count(own.reading, scope) for scope in scopes)
        self.rows += count
        for scope in scopes if count and not own.unique else ():
            twice = SharesKey(scope, repeated=True)
            self.repeated.update(own.relation.snapshot.query(statements.keys(own.reading, (*scope, twice), MAX_KEYS)))
        return own.instead(scopes, count) if count else None

    def _scopes(self, role: Role, staged: Location) -> list[Scope]:
        other = "t" if role == "source" else "s"
        columns = [self.layout.name(other, column) for column in self.layout.plan.key]
        keys = list(islice(keys_of_class(staged, f"missing_in_{role}", columns), MAX_LOOKED_UP_KEYS + 1))
        if len(keys) <= MAX_LOOKED_UP_KEYS:
            return [(opposite(self.days), batch) for batch in key_batches(keys)]
        self.notes.append(
            f"the {role} lacks more than {MAX_LOOKED_UP_KEYS:,} keys, so they were {PARTLY_SEARCHED} "
            f"{NEARBY_DAYS} days around the period"
        )
        if isinstance(self.days, Outside):
            return []
        margin = NEARBY_DAYS * ONE_DAY
        nearby = (
            Period.between(period.first - margin, period.last + margin, period.zone) for period in self.days.periods
        )
        return [(During(tuple(nearby)), opposite(self.days), *filter(None, [self.span]))]
