"""Reads a sample of both sides, and works out how they correspond. It tries each way to read an unclear file."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

from tieout.connectors.connector import OpenChoiceError, Opening
from tieout.connectors.registry import open_side
from tieout.connectors.relation import Relation
from tieout.control.control import Control
from tieout.diff.engine import Engine
from tieout.diff.pair import shared_identity
from tieout.errors import ControlError, NeedsSparkError
from tieout.model.plan import NATURAL_KIND, ROLES, Family, Role
from tieout.onboarding import columns, proposals
from tieout.onboarding.amounts import split_amounts
from tieout.onboarding.conventions import FAR_FUTURE, Conventions, conventions_of
from tieout.onboarding.dates import change_stamps, why_not_daily
from tieout.onboarding.keys import Key, key_of
from tieout.onboarding.proposals import ProposedColumn, ProposedShape, Row
from tieout.onboarding.rules import matching_of
from tieout.onboarding.samples import first_rows
from tieout.onboarding.sensitive import why_to_mask
from tieout.onboarding.summaries import summary_of
from tieout.run.loading import control_from
from tieout.runtime.spark import LazySpark
from tieout.sql.schema import WantedTypes, loosely

_Settings = Mapping[Role, Mapping[str, object]]
_MOST_TRIES, _MOST_FOOTER_ROWS = 40, 3
_AS = {Family.INTEGER: "decimal", Family.DECIMAL: "decimal", Family.DATE: "date"}
_AS |= {Family.TIMESTAMP: "timestamp", Family.INSTANT: "timestamp"}
_MASKABLE = (Family.TEXT, Family.INTEGER, Family.DECIMAL, Family.UUID, Family.BINARY)
_OUTPUTS = {"output": {"delta": "delta", "evidence": "evidence"}, "signing": {"key_id": "init", "key": "0" * 64}}


@dataclass(frozen=True)
class Profile:
    settings: _Settings  # that the sides need, beyond their addresses
    key: Key
    entries: list[ProposedColumn]
    roles: dict[str, ProposedColumn]
    left: dict[Role, list[str]]  # the columns that are not compared
    shared: str | None  # the system that both sides are in
    conventions: Conventions
    sensitive: Mapping[str, str]  # why each of those entries should be masked
    shape: ProposedShape | None = None  # unless the sides hold the same rows
    not_daily: str | None = None  # why most days of its period would have no row to compare
    stamps: Mapping[str, bool] = field(default_factory=dict)  # the source's possible `updated_at`: is each indexed?

    @property
    def agreement(self) -> float:
        return len(self.key.pairs) * sum(entry.agreeing for entry in self.entries)

    @property
    def key_entries(self) -> list[ProposedColumn]:
        return self.shape.key if self.shape else [entry for entry in self.entries if entry.source in self.key.columns]


@dataclass
class TableProfiler:
    sides: _Settings
    folder: Path
    spark: LazySpark
    engine: Engine
    today: date
    key: Sequence[str]
    likely_key: Sequence[str] = ()
    unconfirmed: bool = False  # nobody will read its guesses before they are used
    any_shape: bool = False  # it may propose `matching` or `summarize`
    is_a_copy: bool = False  # the target is known to be meant as a copy of the source, row for row
    _tried: list[_Settings] = field(default_factory=list)
    _role: Role = "source"  # whose files are being read

    def best(self, further: _Settings | None = None) -> Profile:
        further = further or {role: {} for role in ROLES}
        self._tried.append(further)
        try:
            return self._profile(further)
        except OpenChoiceError as error:
            profiles, role = [], self._role
            for choice in error.choices:
                own = {name: value for name, value in {**further[role], **choice}.items() if value is not None}
                many = int(str(own.get("footer_rows", 0))) > _MOST_FOOTER_ROWS
                if not (many or {**further, role: own} in self._tried or len(self._tried) >= _MOST_TRIES):
                    try:
                        profiles.append(self.best({**further, role: own}))
                    except NeedsSparkError:
                        raise
                    except ControlError:
                        continue
            if not profiles:
                raise
            return max(profiles, key=lambda profile: profile.agreement)

    def _profile(self, further: _Settings) -> Profile:
        """Once more if the target turns out to keep rows that the source has deleted or replaced."""
        found = self._look(further)
        if isinstance(found, Profile):
            return found
        where = f"({given}) AND ({found})" if (given := self.sides["target"].get("where")) else found
        return self._profile({**further, "target": {**further["target"], "where": where}})

    def _look(self, further: _Settings) -> Profile | str:
        """The profile, or else the condition that the target needs first."""
        draft = draft_of({role: {**self.sides[role], **further[role]} for role in ROLES}, self.folder)
        sides = [
            open_side(draft.side(r), Opening(r, self.spark, expected=self.key, duck=self.engine.duck)) for r in ROLES
        ]
        with ExitStack() as stack:
            for side in sides:
                self._role = side.role
                stack.callback(side.snapshot.release)
                side.pin()
                if side.snapshot.suggested.keys() - further[side.role].keys():
                    raise OpenChoiceError(f"--{side.role} cannot be read", [side.snapshot.suggested])
            source, target = (side.relation for side in sides)
            dialect = target.snapshot.users_syntax or target.dialect
            conventions = conventions_of(
                source.schema, target.schema, dialect, self.today if self.unconfirmed else FAR_FUTURE
            )
            if conventions.where and "where" not in further["target"]:
                return conventions.where
            both_untyped = not (source.schema.can_query or target.schema.can_query)
            for own, other in ((source, target), (target, source)):
                self._role = own.role
                own.settle(_as_the_other_has_them(own, other))
            profile = self._of_any_shape(source, target, further, shared_identity((sides[0], sides[1])), conventions)
            for entry in profile.entries if both_untyped else ():  # a run would take their cells for text
                if entry.source and (kind := _AS.get(source.schema.columns[entry.source].family)):
                    entry.options.setdefault("as", kind)
            return profile

    def _of_any_shape(
        self, source: Relation, target: Relation, further: _Settings, shared: str | None, conventions: Conventions
    ) -> Profile:
        """Look for another shape where no key pairs the rows up. A bank's statements seldom share one with a ledger."""
        keyed: Profile | ControlError
        try:
            keyed = self._compared(source, target, further, shared, conventions)
        except NeedsSparkError:
            raise
        except ControlError as error:
            keyed = error
        is_paired = isinstance(keyed, Profile) and keyed.key.pairs and not keyed.key.repeats
        may_differ = self.any_shape and not self.key
        shape = summary_of(source, target) if may_differ and not is_paired else None
        if (
            may_differ
            and not shape
            and (source.snapshot.stated or not (isinstance(keyed, Profile) and keyed.key.pairs))
        ):
            shape = matching_of(source, target)
        if shape:
            used = {name for entry in shape.entries for name in entry.columns("target")}
            left: dict[Role, list[str]] = {"target": [name for name in target.schema.columns if name not in used]}
            settings: _Settings = {**further, "source": {**further["source"], **shape.source_settings}}
            return Profile(settings, Key({}, ()), shape.entries, shape.roles, left, shared, conventions, {}, shape)
        if isinstance(keyed, ControlError):
            raise keyed
        return keyed

    def _compared(
        self, source: Relation, target: Relation, further: _Settings, shared: str | None, conventions: Conventions
    ) -> Profile:
        for side in (source, target):
            side.schema = replace(side.schema, repeated=())  # each of those is offered under its numbered name
        data = {name: own for name, own in target.schema.columns.items() if name not in conventions.own_columns}
        target.schema = replace(target.schema, columns=data)
        sample, schemas = first_rows(source), {side.role: side.schema for side in (source, target)}
        key = key_of(
            source, target, self.key, sample, self.likely_key, by_name=self.unconfirmed, is_a_copy=self.is_a_copy
        )
        entries = columns.entries(source.schema, target.schema, key.columns, key.pairs)
        marks = split_amounts(entries, schemas, key.columns, key.pairs)
        used = {role: {name for entry in entries for name in entry.columns(role)} for role in ROLES}
        roles = proposals.roles(entries, source.schema, [] if key.repeats else list(key.columns), sample)
        has_days = "period" in roles and not self.unconfirmed and not source.snapshot.inventory
        return Profile(
            {role: {**further[role], **marks[role]} for role in ROLES},
            key,
            entries,
            roles,
            {role: [name for name in schemas[role].columns if name not in used[role]] for role in ROLES},
            shared,
            conventions,
            dict(_sensitive(entries, key, sample)),
            not_daily=why_not_daily(source, roles["period"].source, self.today, in_a_project=not self.any_shape)
            if has_days
            else None,
            stamps=dict(change_stamps(source)),
        )


def draft_of(sides: _Settings, folder: Path) -> Control:
    """A control that has nothing real but its sides."""
    return control_from({"control_id": "init", "key": "none", **_OUTPUTS, **sides}, folder, "init")  # type: ignore[dict-item]


def _sensitive(entries: Sequence[ProposedColumn], key: Key, sample: Sequence[Row]) -> Iterator[tuple[str, str]]:
    """A float or JSON cannot be masked, and a date or a flag is no secret."""
    for entry in entries:
        if all(each.family in _MASKABLE for each in entry.types) and entry.options.get("as") not in ("float", "json"):
            values = [row.get(entry.source) for row in sample]
            if why := why_to_mask(entry.source, values, is_key=entry.source in key.columns):
                yield entry.name, why


def _as_the_other_has_them(own: Relation, other: Relation) -> WantedTypes:
    theirs = {loosely(name): NATURAL_KIND.get(column.family) for name, column in other.schema.columns.items()}
    return WantedTypes(
        {name: kind for name in own.schema.columns if (kind := theirs.get(loosely(name)))}, guess_the_rest=True
    )
