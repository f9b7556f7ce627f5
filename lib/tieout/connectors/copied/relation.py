"""The table or query of a database whose rows are copied: its columns, and which rows each of the engine's queries
needs."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from tieout.connectors.connector import Opening
from tieout.connectors.copied.copies import CopyRequest
from tieout.connectors.copied.driver import Driver, driver_errors
from tieout.connectors.copied.fields import Field
from tieout.connectors.copied.filters import BY_PERIOD, Filters, among
from tieout.connectors.copied.snapshot import CopiedSnapshot
from tieout.connectors.relation import Relation
from tieout.connectors.side import Side
from tieout.control.sides import TableOrQuery
from tieout.errors import ControlError
from tieout.model.cached import cached_property
from tieout.model.plan import MOMENTS, Family, Operand, Plan
from tieout.model.scope import Scope
from tieout.sql import statements
from tieout.sql.reading import Reading
from tieout.sql.schema import Schema
from tieout.sql.user_sql import columns_in, enclosed

_KEPT = "tieout_kept"  # 1 in the rows that the side's `where` keeps


def copied_side(settings: TableOrQuery, opening: Opening, driver: Driver, login: str | None = None) -> Side:
    """Give `login` where it may decide which table a name stands for, as a user's own schema does."""
    snapshot = CopiedSnapshot(settings, opening, driver, login)
    relation = CopiedRelation(settings, snapshot.view.dialect, snapshot)
    return Side(f"{driver.address}/{settings.table or '(query)'}", snapshot.view, snapshot, relation)


@dataclass(frozen=True, kw_only=True)
class _Reading(Reading):
    copy_for: Callable[["_Reading", Scope], str]
    limit: int = 0

    def relation_for(self, scope: Scope) -> str:
        return self.copy_for(self, scope)


@dataclass(frozen=True, kw_only=True)
class _Schema(Schema):
    fields: Mapping[str, Field]  # by the stored name
    computed: Callable[[str, str], Field]

    @property
    def readable(self) -> list[str]:
        return [name for name in self.columns if self.columns[name].family is not Family.OTHER]

    def column(self, name: str, setting: str) -> Operand:
        stored = self.stored_name(name, setting)
        return replace(self._operand(self.fields[stored], setting), stored_as=stored)

    def expression(self, sql: str, setting: str) -> Operand:
        return self._operand(self.computed(sql, setting), setting)

    def _operand(self, field: Field, setting: str) -> Operand:
        if field.type.family is Family.OTHER:
            raise ControlError(
                f"{setting}: the {self.role}'s {field.label} has the type {field.declared}, which tieout cannot carry "
                f"exactly: cast it to text in `{self.role}_sql`, or leave it out with `ignore_columns`"
            )
        return Operand(field.alias, field.type, self.zone)


class CopiedRelation(Relation):
    snapshot: CopiedSnapshot
    copies_rows = True

    @cached_property
    def _fields(self) -> dict[str, Field]:
        """Return the fields by alias. The control's own expressions are added as they are met."""
        snapshot, quote = self.snapshot, self.snapshot.driver.product.quote
        fields = [snapshot.field(f"tieout_v{at}", n, quote(n), own) for at, (n, own) in enumerate(snapshot.stored)]
        if where := snapshot.named.where:
            snapshot.declared(f"SELECT 1 AS v FROM {snapshot.named.relation} WHERE {where}")
            fields.append(snapshot.field(_KEPT, "`where`", f"CASE WHEN {where} THEN 1 ELSE 0 END", "int"))
        return {each.alias: each for each in fields}

    @cached_property
    def schema(self) -> Schema:
        self.require_distinct([name for name, _ in self.snapshot.stored])
        fields = {each.label: each for each in list(self._fields.values())[: len(self.snapshot.stored)]}
        columns = {name: each.type for name, each in fields.items()}
        return _Schema(
            self.role,
            self.dialect,
            self.settings.timezone,
            columns,
            lambda sql: self._computed(sql, self.role).type,
            fields=fields,
            computed=self._computed,
        )

    def _computed(self, sql: str, setting: str) -> Field:
        """Make a field of an expression. Its alias comes from its SQL, so that editing the SQL changes the control's
        version."""
        sql = enclosed(sql, self.snapshot.driver.product, setting)
        alias = f"tieout_sql_{hashlib.sha256(sql.encode()).hexdigest()[:16]}"
        try:
            ((_, declared),) = self.snapshot.declared(f"SELECT {sql} AS v FROM {self.snapshot.named.relation}")
        except ControlError as error:
            raise ControlError(f"{setting}: {error}") from None
        return self._fields.setdefault(alias, self.snapshot.field(alias, sql, sql, declared))

    def admit(self, plan: Plan) -> None:
        fields = self._fields_in([column.operand(self.role) for column in plan.columns])
        self.snapshot.require_unhidden([each.sql for each in fields])
        if not self.snapshot.driver.product.is_tested:
            self.snapshot.require_known_values({each.type.family for each in fields})

    def reading(self, plan: Plan, cutoff: datetime | None) -> Reading:
        plain = super().reading(plan, cutoff)
        return _Reading(**vars(replace(plain, where=plain.where and f"{_KEPT} = 1")), copy_for=self._copy_for)

    def _copy_for(self, reading: _Reading, scope: Scope) -> str:
        plan, product = reading.plan, self.snapshot.driver.product
        operands = [*(column.operand(self.role) for column in plan.columns), reading.arrived, reading.updated]
        fields = self._fields_in(list(filter(None, operands))) + (
            [self._fields[_KEPT]] if self.snapshot.named.where else []
        )
        wanted = CopyRequest(tuple(fields), self.sql, reading.where and self.snapshot.named.where, limit=reading.limit)
        filters = Filters(product, self._fields, reading, wanted.select)
        by_period = [reading.condition(each) for each in scope if isinstance(each, BY_PERIOD) and filters.of((each,))]
        amounts = self._fields_in(
            [plan[name].operand(self.role) for name in (plan.amount_name, *plan.further_amounts) if name]
        )
        key, period = (self._fields_in([c.operand(self.role) for c in own if c]) for own in (plan.key, [plan.period]))
        along = [each for each in key if each.type.whole]
        along += [each for each in period + fields if each.type.family in MOMENTS and not product.is_loosely_typed]
        return self.snapshot.copies.name(
            replace(
                wanted,
                conditions=frozenset(filters.of(scope)),
                amounts=tuple(each for each in amounts if each.is_exact_number),
                cut_along=tuple(along[:1]),
                period=" AND ".join(by_period) or "TRUE",
            )
        )

    def _fields_in(self, operands: Sequence[Operand]) -> list[Field]:
        used = {
            name
            for each in operands
            for name in ([each.sql] if each.sql in self._fields else columns_in(each.sql, self.dialect))
        }
        return [each for alias, each in self._fields.items() if alias in used]

    def _selects(self, reading: Reading, scopes: Sequence[Scope], extra: dict[str, str], limit: int) -> list[str]:
        assert isinstance(reading, _Reading)
        return super()._selects(replace(reading, limit=limit), scopes, extra, limit)

    def rows_to_sample(self, limit: int, keys: Mapping[str, Sequence[str]]) -> str:
        schema, product = self.schema, self.snapshot.driver.product
        assert isinstance(schema, _Schema)
        conditions = (sql for name, texts in keys.items() for sql in among(product, schema.fields[name], texts))
        fields = tuple(each for each in schema.fields.values() if each.type.family is not Family.OTHER)
        return self.snapshot.copies.name(
            CopyRequest(fields, self.sql, self.snapshot.named.where, frozenset(conditions), limit)
        )

    def shown_sql(self, reading: Reading, scope: Scope) -> tuple[str, ...]:
        (wanted,) = self.snapshot.copies.wanted_in(statements.count(reading, scope))
        return self.snapshot.copies.statements(wanted)[::-1]

    def rehearse(self, reading: Reading, scope: Scope) -> list[str]:
        said = [f"{self.snapshot.require_known_values(set(Family))} known values came back exactly"]
        totals, rows = self.shown_sql(reading, scope)
        with driver_errors(f"the {self.role}"):
            sizes = [self.snapshot.driver.bytes_billed(each) for each in (totals, rows)]
        if sizes[0] is not None and sizes[1] is not None:
            size = sizes[0] + sizes[1] * (1 if self.snapshot.read_point.time_travel else 2)
            said.append(
                f"copying this period will scan {size / 1e9:,.3f} GB. A daily run scans that again for each day that "
                "it looks back at, and more if it looks for keys on other days"
            )
        return said
