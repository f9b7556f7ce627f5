"""Pairs tables by a dbt project's lineage, from its manifest.json."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel, Field, JsonValue, ValidationError

from tieout.connectors.snapshot import Table
from tieout.errors import ControlError
from tieout.onboarding.pairing import Candidate, is_named_after

_MAX_BYTES = 500 * 2**20


class _Parents(BaseModel):
    nodes: tuple[str, ...] = ()


class _Test(BaseModel):
    name: str
    kwargs: dict[str, JsonValue] = Field(default_factory=dict)


class _Node(BaseModel):
    """A source, a model, a snapshot or a test."""

    name: str = ""
    schema_: str | None = Field(default=None, alias="schema")
    database: str | None = None
    alias: str | None = None
    version: str | float | None = None
    latest_version: str | float | None = None
    source_name: str = ""
    identifier: str | None = None
    depends_on: _Parents = _Parents()
    config: dict[str, JsonValue] = Field(default_factory=dict)
    test_metadata: _Test | None = None

    @property
    def table(self) -> tuple[str, str]:
        return (self.schema_ or "").lower(), (self.identifier or self.alias or self.name).lower()

    @property
    def is_built(self) -> bool:
        """An ephemeral model has no table. One of its name is left over from when it had."""
        return self.config.get("materialized") != "ephemeral"


class _Manifest(BaseModel):
    nodes: dict[str, _Node]
    sources: dict[str, _Node]


def by_lineage(
    file: Path, sources: Sequence[Table], targets: Sequence[Table], address: str, *, only_in_dbt: bool
) -> dict[Table, list[Candidate]]:
    """Find the possible copies of each table that dbt lists as a source. `address` is the target's.

    They are the models that are named after it or are made of nothing else, the furthest downstream and the latest
    version first. The loaded table itself comes last.
    """
    manifest, built = _read(file), {(each.schema.lower(), each.name.lower()): each for each in targets}
    models = {name: node for name, node in manifest.nodes.items() if name.startswith(("model.", "snapshot."))}
    nodes, url = models | manifest.sources, urlsplit(address.lower())
    named_in_address = set(re.findall(r"[\w$-]+", unquote(f"{url.path} {url.query}")))
    databases = {node.database.lower() for node in nodes.values() if node.database} & named_in_address
    keys = _keys(manifest)

    @cache
    def lineage(name: str) -> tuple[frozenset[str], int]:
        """The sources that it is made of, and in how many steps."""
        if name not in models:
            return frozenset({name} & manifest.sources.keys()), 0
        parents = [lineage(parent) for parent in models[name].depends_on.nodes]
        return frozenset().union(*(roots for roots, _ in parents)), 1 + max((steps for _, steps in parents), default=0)

    def is_here(node: _Node) -> bool:
        return not (databases and node.database) or node.database.lower() in databases

    paired: dict[Table, list[Candidate]] = {} if only_in_dbt else {source: [] for source in sources}
    for name, loaded in manifest.sources.items():
        origins = _origins(loaded, sources)
        for source in origins:
            paired.setdefault(source, [])
            named = {
                each for each, node in models.items() if name in lineage(each)[0] and is_named_after(node.name, source)
            }
            made = [each for each in models if models[each].is_built and (each in named or lineage(each)[0] == {name})]
            old = {each for each in made if str(models[each].version) != str(models[each].latest_version)}
            made.sort(key=lambda each: (each not in named, each in old, -lineage(each)[1]))
            doubts = [f"dbt does not say which schema's {source.name} it loads"] * (len(origins) > 1)
            for each, node in ((each, nodes[each]) for each in (*made, name)):
                if not is_here(node):
                    doubts.append(f"dbt builds {'.'.join(node.table)} in {node.database}, which is another database")
                elif node.table in built:
                    is_named = each in named or is_named_after(node.table[1], source)
                    candidate = Candidate(built[node.table], is_named, keys.get(each, ()), tuple(doubts))
                    paired[source].append(candidate)
                elif each in named:
                    doubts.append(f"dbt's model {'.'.join(node.table)} has no table")
    return paired


def _origins(loaded: _Node, sources: Sequence[Table]) -> list[Table]:
    """Find the tables that a dbt source may be loaded from. If several have its name, their schemas decide."""
    same = [each for each in sources if each.name.lower() in (loaded.table[1], loaded.name.lower())]
    names = {loaded.table[0], loaded.source_name.lower()}
    exact = [each for each in same if each.schema.lower() in names]
    return exact or [each for each in same if any(f"_{each.schema.lower()}_" in f"_{n}_" for n in names)] or same


def _read(file: Path) -> _Manifest:
    try:
        if file.stat().st_size > _MAX_BYTES:
            raise ControlError(f"--dbt: {file} is over {_MAX_BYTES >> 20} MB, too large for a manifest")
        manifest = _Manifest.model_validate_json(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ControlError(f"--dbt: cannot read {file}: {error.strerror}") from None
    except (ValidationError, UnicodeError):
        raise ControlError(
            f"--dbt: {file} is not a dbt manifest: give the target/manifest.json of `dbt parse`"
        ) from None
    if not manifest.sources:
        raise ControlError(f"--dbt: {file} declares no source: give --source-schema and --target-schema in its place")
    return manifest


def _keys(manifest: _Manifest) -> dict[str, tuple[str, ...]]:
    """Return each node's `unique_key`, or else the columns that a test declares unique."""
    keys = {name: _names(node.config.get("unique_key")) for name, node in manifest.nodes.items()}
    for node in manifest.nodes.values():
        test = node.test_metadata
        if test and test.name in ("unique", "unique_combination_of_columns"):
            columns = _names(test.kwargs.get("column_name") or test.kwargs.get("combination_of_columns"))
            keys |= {tested: keys.get(tested) or columns for tested in node.depends_on.nodes}
    return keys


def _names(value: JsonValue) -> tuple[str, ...]:
    return tuple(map(str, value)) if isinstance(value, list) else (value,) if isinstance(value, str) else ()
