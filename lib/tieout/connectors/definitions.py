"""Digests the views and functions through which a side is read, so that a new definition is a change of the control."""

import hashlib
from collections.abc import Callable, Mapping

from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError


def digest_definitions(sql: str, used_by: Callable[[str], Mapping[str, str]]) -> str | None:
    """Follow the statement to the views and functions that it uses, and those to theirs. Return None if it uses none.

    `used_by` is given SQL, and returns the definition of each that it names.
    """
    found, pending = dict[str, str](), [sql]
    while pending:
        new = {name: text for name, text in used_by(pending.pop()).items() if name not in found}
        found |= new
        pending += new.values()
    return hashlib.sha256(repr(sorted(found.items())).encode()).hexdigest() if found else None


def names_in(sql: str, dialect: str) -> tuple[set[tuple[exp.Expr, ...]], set[str]]:
    """Return the parts of each table's name, and the functions that are not built in. SQL that cannot be parsed
    has neither: its own text is still in the digest."""
    try:
        tree = parse_one(sql, dialect)
    except SqlglotError:
        return set(), set()
    tables = {tuple(table.parts) for table in tree.find_all(exp.Table) if table.name}
    return tables, {call.name for call in tree.find_all(exp.Anonymous)}
