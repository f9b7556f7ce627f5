"""Which of the target's tables may be the copy of each of the source's, by their names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tieout.connectors.snapshot import Table
from tieout.errors import ControlError
from tieout.model.plan import Role
from tieout.model.words import did_you_mean

_MARTS = ("fct_", "fact_", "dim_")
_HISTORY = re.compile("^snap_|_(history|hist|snapshot|scd2?)$")
_LAYER = re.compile("^(.+__|(fct|fact|dim|stg|staging|int|base|raw|src|mart)_)")


@dataclass(frozen=True)
class Candidate:
    table: Table
    is_named_after_it: bool  # so it is meant as the source's copy, whatever its rows are
    key: tuple[str, ...] = ()  # that a dbt project declares for it
    doubts: tuple[str, ...] = ()  # why it may be the wrong table

    def has_each_row_once(self, source: Table) -> bool:
        """Tell whether its name says so. A table of snapshots has a row for each version."""
        return self.is_named_after_it and not _keeps_versions(self.table.name, source)


def in_schema(tables: Sequence[Table], schema: str, role: Role) -> list[Table]:
    schemas = {each.schema for each in tables}
    wanted = {schema} & schemas or {name for name in schemas if name.casefold() == schema.casefold()}
    if not wanted:
        fix = did_you_mean(schema, schemas) or f"it has {', '.join(sorted(schemas)[:20]) or 'none'}"
        raise ControlError(f"--{role}-schema: the login sees no table in a schema {schema!r}: {fix}")
    return [each for each in tables if each.schema in wanted]


def by_name(sources: Sequence[Table], targets: Sequence[Table]) -> dict[Table, list[Candidate]]:
    """List the same name first, then marts, then staging tables, and last the tables of versions.

    `fct_order_history` is a table of versions of `orders`, unless the source has an `order_history` of its own.
    """
    taken = {source.name.lower() for source in sources}
    copies = {each for each in targets if any(_is_called(each.name.lower(), source) for source in sources)}
    paired = {}
    for source in sources:
        same = [each for each in targets if each.name.lower() == source.name.lower()]
        alike = [each for each in targets if each.name.lower() not in taken and is_named_after(each.name, source)]
        alike = [each for each in alike if each not in copies or _is_called(each.name.lower(), source)]
        alike.sort(key=lambda each: (_keeps_versions(each.name, source), not each.name.lower().startswith(_MARTS)))
        paired[source] = [Candidate(each, is_named_after_it=True) for each in same + alike]
    return paired


def is_named_after(name: str, source: Table) -> bool:
    """Tell whether a table is named after the source, as fct_order and stg_shop__orders are after public.orders."""
    return _is_called(name.lower(), source) or _is_called(_HISTORY.sub("", name.lower()), source)


def _keeps_versions(name: str, source: Table) -> bool:
    return bool(_HISTORY.search(name.lower())) and not _is_called(name.lower(), source)


def _is_called(name: str, source: Table) -> bool:
    bare = _LAYER.sub("", name)
    after_schema = bare.rpartition(f"{source.schema.lower()}_")[2]
    return _singular(source.name.lower()) in {_singular(each) for each in (name, bare, after_schema)}


def _singular(name: str) -> str:
    return re.sub(r"(?<=ss)es$|(?<!s)s$", "", re.sub(r"ies$", "y", name))
