"""Finds the columns by which two tables' rows pair up."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from tieout.connectors.relation import Relation
from tieout.errors import ControlError
from tieout.model.plan import MOMENTS, NATURAL_KIND, Family, Kind
from tieout.onboarding.proposals import Row
from tieout.onboarding.samples import first_rows, rows_with
from tieout.sql.schema import loosely

_KEY_FAMILIES = (Family.INTEGER, Family.DECIMAL, Family.UUID, Family.TEXT)
_TRIED_COLUMNS = 6
_WITHOUT_ITS_DATE = "proposal: the source's unique index without its date, which the target names otherwise"


@dataclass(frozen=True)
class Key:
    columns: dict[str, str]  # the target's, by the source's
    pairs: Sequence[tuple[Row, Row]]  # of the sampled rows
    why: str = ""
    repeats: bool = False


def key_of(
    source: Relation,
    target: Relation,
    named: Sequence[str],
    sample: Sequence[Row],
    likely: Sequence[str],
    *,
    by_name: bool,
    is_a_copy: bool,
) -> Key:
    """`named` is the key that the user gave, and `likely` one to try first if the source declares none. With `by_name`,
    a key that the target has under the same name is never taken for another of its columns."""
    declared = [str(source.schema.column(name, "--key").stored_as) for name in named] or source.declared_key()
    why = (
        ""
        if named
        else "the source's unique index"
        if declared
        else f"proposal: unique in {len(sample):,} sampled rows"
    )
    unpaired = None
    hinted = [stored for name in likely if (stored := source.schema.find(name))]
    unique = len(hinted) == len(likely) > 0 and len({tuple(map(row.get, hinted)) for row in sample}) == len(sample)
    guessed = [*[hinted] * unique, *([name] for name in _unique_in(sample, source))] if not declared else []
    for candidate in [declared] if named else _declared_keys(source, target, declared, sample) if declared else guessed:
        found_in = _in_target(source, target, candidate, sample)
        for key in islice(found_in, 1 if by_name and all(map(target.schema.find, candidate)) else None):
            if key.pairs:
                return replace(key, why=why if candidate == declared or not declared else _WITHOUT_ITS_DATE)
            unpaired = unpaired or replace(key, why=why)
    ours = next(iter([declared] if declared else guessed), [])
    if ours and (declared or is_a_copy) and (found := _from_the_target(source, target, ours, by_name=by_name)):
        return replace(found, why=why)
    if found := unpaired or (None if declared else _whole_rows(source, target, sample)):
        return found
    if len(ours) == 1 and (found := _of_a_damaged_copy(target, ours[0], sample, is_a_copy=is_a_copy)):
        return found
    raise ControlError("found no key that both tables have: name the source's with --key, or write the control by hand")


def _of_a_damaged_copy(target: Relation, key: str, sample: Sequence[Row], *, is_a_copy: bool) -> Key | None:
    """Take the likeliest column of a copy that has lost or repeated many rows. It must be compared, and fail."""
    names = _likeliest(_fit_for_a_key(target))
    if names and not first_rows(target, 1):
        return Key({key: names[0]}, [], "proposal: by its name, since the target is empty")
    tried = (_paired(target, [key], [name], sample)[0] for name in names if is_a_copy)
    best = max(tried, key=lambda each: len(each.pairs), default=None)
    why = "proposal: it has the most sampled keys, but many are missing or repeated"
    return replace(best, why=why) if best and best.pairs else None


def _declared_keys(source: Relation, target: Relation, declared: list[str], sample: Sequence[Row]) -> list[list[str]]:
    """A table that is partitioned by date must have that date in its primary key, where the rest is often enough."""
    rest = [name for name in declared if source.schema.columns[name].family not in MOMENTS]
    is_enough = 0 < len(rest) < len(declared) and len({tuple(map(row.get, rest)) for row in sample}) == len(sample)
    return [declared, rest] if is_enough and not all(map(target.schema.find, declared)) else [declared]


def _from_the_target(source: Relation, target: Relation, key: Sequence[str], *, by_name: bool) -> Key | None:
    """Look the target's first rows up in the source. This finds a copy that has lost all of the source's first rows."""
    sample, same = first_rows(target), [name for name in map(target.schema.find, key) if name]
    choices = [same] if len(same) == len(key) else []
    choices += [[name] for name in _unique_in(sample, target)] if len(key) == 1 and not (by_name and same) else []
    for names in choices:
        pairs = _paired(source, names, key, sample)[0].pairs
        if 2 * len(pairs) > len(sample):
            return Key(dict(zip(key, names, strict=True)), [(ours, theirs) for theirs, ours in pairs])
    return None


def own_key(side: Relation, sample: Sequence[Row]) -> str | None:
    """One column that names each row within its own side."""
    declared = side.declared_key()
    return declared[0] if len(declared) == 1 else next(iter(_unique_in(sample, side)), None)


def _unique_in(sample: Sequence[Row], side: Relation) -> list[str]:
    """The columns that could be a key, those that are named like one first."""
    return _likeliest(
        [name for name in _fit_for_a_key(side) if len({row[name] for row in sample} - {None}) == len(sample)]
    )


def _fit_for_a_key(side: Relation) -> list[str]:
    return [name for name, column in side.schema.columns.items() if column.family in _KEY_FAMILIES and not column.scale]


def _likeliest(names: list[str]) -> list[str]:
    return sorted(names, key=lambda name: not re.search(r"id$|key$|ref|number|(^|_)no$", loosely(name)))[
        :_TRIED_COLUMNS
    ]


def _in_target(source: Relation, target: Relation, key: Sequence[str], sample: Sequence[Row]) -> Iterator[Key]:
    """The columns of the same names; and for a renamed key, each in which the sampled keys turn up once each."""
    same = [name for name in map(target.schema.find, key) if name]
    if len(same) == len(key):
        yield _paired(target, key, same, sample)[0]
    others = sorted(_fit_for_a_key(target), key=lambda name: bool(source.schema.find(name)))
    for name in _likeliest(others) if len(key) == 1 else ():
        found, rows = _paired(target, key, [name], sample)
        if 2 * len(found.pairs) > max(len(sample), 1.8 * rows):
            yield found


def _paired(target: Relation, key: Sequence[str], names: Sequence[str], sample: Sequence[Row]) -> tuple[Key, int]:
    """Pair the sampled rows by these columns. Also return how many of the target's rows have a sampled key."""
    ours = {tuple(row[name] for name in key): row for row in sample}
    rows = rows_with(target, names, list(ours))
    theirs = {tuple(row[name] for name in names): row for row in rows}
    pairs = [(ours[value], row) for value, row in theirs.items() if value in ours]
    return Key(dict(zip(key, names, strict=True)), pairs), len(rows)


def _whole_rows(source: Relation, target: Relation, sample: Sequence[Row]) -> Key | None:
    """Use all shared columns as the key. This is for a file with no unique column, such as one with two equal fares."""
    names = {
        name: theirs
        for name, column in source.schema.columns.items()
        if (theirs := target.schema.find(name))
        and not {NATURAL_KIND.get(each.family) for each in (column, target.schema.columns[theirs])}
        & {Kind.FLOAT, Kind.JSON}
    }
    if not names or not (source.snapshot.inventory or target.snapshot.inventory):
        return None
    key, _ = _paired(target, list(names), list(names.values()), sample)
    return replace(key, why="proposal: no column is unique", repeats=True)
