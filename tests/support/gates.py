"""Two equal tables, and a way to stop a read of one half-way."""

import threading
from contextlib import closing, contextmanager

import psycopg2

from support.tables import new_name

ROWS = "SELECT id, (ARRAY['a', 'b', 'c'])[1 + id % 3] AS status, id * 0.25 AS amount FROM generate_series(1, {}) id"
GATE = 4242
BY_SPARK, FINGERPRINTS, TOTALS = "tieout_part", "sha256(", "COUNT(*) AS tieout_0"


def both(lab, query, *then, **settings):
    return lab.control(lab.source.select(query, *then), lab.target.select(query, *then), **settings)


@contextmanager
def gate(lab, role="source", statements=BY_SPARK):
    """Makes a side's statements that hold this text wait at a row, until the returned function is called."""
    name = new_name()
    getattr(lab, role).sql(
        f"""CREATE FUNCTION {name}(id int) RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
            IF id % 1000 = 500 AND current_query() LIKE '%{statements}%'
            THEN PERFORM pg_advisory_xact_lock_shared({GATE}); END IF;
            RETURN true; END $$"""
    )
    lab.change(**{role: lab.settings[role] | {"where": f"{name}(id)", "lock_timeout": "5m"}})
    with closing(psycopg2.connect(lab.postgres.url(role))) as keeper:
        keeper.cursor().execute(f"SELECT pg_advisory_xact_lock({GATE})")
        yield keeper.rollback


def waiting(lab):
    return lab.our_sessions("wait_event = 'advisory'")


def meanwhile(action):
    thread = threading.Thread(target=action, daemon=True)
    thread.start()
    return thread
