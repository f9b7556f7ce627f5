"""Finds the views and functions that some SQL names. It goes by their names, since PostgreSQL records no dependencies
for the body of a function."""

import re

from tieout.connectors.postgres.holder import SnapshotHolder

_NAME = re.compile(r'"((?:[^"]|"")+)"|([^\W\d][\w$]*)')
_DEFINITIONS = """
WITH given AS (SELECT %s::name[] AS names)
SELECT c.oid::regclass::text, pg_get_viewdef(c.oid) FROM given, pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relname = ANY(names) AND c.relkind IN ('v', 'm') AND n.nspname NOT IN ('pg_catalog', 'information_schema')
  AND (n.nspname = ANY(names) OR pg_table_is_visible(c.oid))
UNION ALL
SELECT p.oid::regprocedure::text, pg_get_functiondef(p.oid)
FROM given, pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
WHERE p.proname = ANY(names) AND p.prokind = 'f' AND n.nspname NOT IN ('pg_catalog', 'information_schema')
  AND (n.nspname = ANY(names) OR pg_function_is_visible(p.oid))"""


def definitions_in(holder: SnapshotHolder, sql: str) -> dict[str, str]:
    names = {quoted.replace('""', '"') or bare.lower() for quoted, bare in _NAME.findall(sql)}
    return {name: text or "" for name, text in holder.ask(_DEFINITIONS, sorted(names))}
