"""Tables that are being written to."""

import logging
import random
import threading
import time
import uuid
from contextlib import closing, contextmanager

import psycopg2
import pytest

from support import databases
from support.lab import eventually
from tieout.model.sightings import Sightings

TABLE = "CREATE TABLE {} (id int PRIMARY KEY, amount numeric(12, 2), tip numeric(12, 2), status text, day date)"
ROWS = """SELECT id, id * 1.25 AS amount, 1 AS tip, 'new' AS status, DATE '2026-08-10' AS day
FROM generate_series(1, 300) id"""
HOT = (1, 2, 3)


@contextmanager
def writing(server, table):
    """It changes each hot row some twenty times a second, and adds, changes and removes others."""
    done, chance = threading.Event(), random.Random(1)

    def write():
        with closing(psycopg2.connect(server.url("source"))) as session:
            session.autocommit, new = True, 1000
            while not done.wait(0.015):
                new, other = new + 1, chance.randrange(100, 300)
                also = chance.choice(
                    [
                        f"INSERT INTO {table} VALUES ({new}, 2.5, 0.5, 'new', '2026-08-10')",
                        f"UPDATE {table} SET status = 'paid {new % 3}', tip = tip + 1 WHERE id = {other}",
                        f"DELETE FROM {table} WHERE id = {new - 150}",
                    ]
                )
                session.cursor().execute(
                    f"UPDATE {table} SET amount = amount + 1 WHERE id = {chance.choice(HOT)}; {also}"
                )

    (writer := threading.Thread(target=write)).start()
    try:
        yield
    finally:
        done.set()
        writer.join()


@pytest.fixture
def replica(lab):
    """A real logical replica, most of a second behind a writer."""
    name, server, delay = f"replica_{uuid.uuid4().hex[:8]}", lab.postgres, [0]
    for tables in (lab.source, lab.target):
        tables.sql(f"{TABLE.format(name)}; INSERT INTO {name} {ROWS}")
    lab.source.sql(f"CREATE PUBLICATION {name} FOR TABLE {name}")
    lab.source.sql(f"SELECT pg_create_logical_replication_slot('{name}', 'pgoutput')")
    lab.control(
        lab.source.side(name), lab.target.side(name), period="day", amount=["amount", "tip"], segments=["status"]
    )
    with databases.delayed_link(server, lambda: delay[0]) as far:
        options = "create_slot = false, copy_data = false"
        lab.target.sql(
            f"CREATE SUBSCRIPTION {name} CONNECTION '{far.url('source')}' PUBLICATION {name} WITH ({options})"
        )
        with writing(server, name):
            eventually(lambda: lab.target.sql(f"SELECT 1 FROM {name} WHERE id > 1000"))
            delay[0] = 0.7
            time.sleep(delay[0])
            yield name
        delay[0] = 0
        lab.target.sql(f"DROP SUBSCRIPTION {name}")


@pytest.mark.by_default("spark")
def test_a_lagging_replica_raises_no_false_alarm_and_three_faults_are_found(either_lab, engine, replica):
    lab = either_lab.change(lag="16s", thresholds={"sum": "0%"})
    flying = set()
    for _ in range(10 if engine == "embedded" else 2):
        outcome = lab("daily", "--date", "2026-08-10", expect=0)
        assert set(outcome["discrepancies"]) <= {"in_flight"}
        flying |= {int(row["key"]) for row in lab.rows(outcome)}
    assert flying & set(HOT)
    assert lab("discrepancies").json == []
    lab("status", "--to", "2026-08-10", expect=0)
    lab.target.sql(
        f"""DELETE FROM {replica} WHERE id = 10; UPDATE {replica} SET tip = 2 WHERE id = 11;
        CREATE FUNCTION {replica}() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN NEW.amount = NEW.amount + 0.01; RETURN NEW; END';
        CREATE TRIGGER skim BEFORE UPDATE ON {replica} FOR EACH ROW WHEN (NEW.id = 2) EXECUTE FUNCTION {replica}();
        ALTER TABLE {replica} ENABLE REPLICA TRIGGER skim"""
    )
    eventually(lambda: lab.target.sql(f"SELECT 1 FROM {replica} WHERE id = 2 AND amount % 0.25 <> 0"))
    outcome = lab("daily", "--date", "2026-08-10", expect=3)
    wrong = [each for each in lab.classes(outcome) if each[1] != "in_flight"]
    assert wrong == [("10", "missing_in_target"), ("11", "value_mismatch"), ("2", "value_mismatch")]
    assert outcome.check("count_match")["unexplained_delta"] == "-1"
    lab("verify", expect=0)


@pytest.mark.parametrize(
    ("sources", "targets", "arrived"),
    [
        ("AAAAA", "TTTTT", False),
        ("ABCDE", "TTTAB", True),  # a hot row, far behind
        ("ABCDE", "TUVWX", False),  # and always wrong
        ("ATATA", "TTTTT", False),  # a dead replica of a flag
        ("ATATTTT", "TTTTTTT", False),
        ("ATTTT", "TTTTT", True),  # the target was read a moment later
        ("AAAAT", "TTTTT", False),
        ("ATATA", "TTTAT", True),
    ],
)
def test_what_counts_as_arrived(sources, targets, arrived):
    """Each letter is a version at one look."""
    sightings = Sightings(sources[0].encode(), targets[0].encode())
    for moment, (source, target) in enumerate(zip(sources[1:], targets[1:], strict=True)):
        sightings.saw_source(source.encode())
        sightings.saw_target(target.encode())
        sightings.looked(moment, 2, agreeing=source == target)
    assert sightings.arrived is arrived


@contextmanager
def meanwhile(lab, action):
    """Does it as the run says that it waits."""

    class Acting(logging.Handler):
        def emit(self, record):
            eventually(lambda: not lab.our_sessions(), 10)
            action()

    logging.getLogger("tieout.run.lag").addHandler(handler := Acting())
    try:
        yield
    finally:
        logging.getLogger("tieout.run.lag").removeHandler(handler)


def test_a_row_in_flight_is_stored_whole_though_it_came_in_a_block(lab):
    query = "SELECT id, 5 AS amount, 'n' AS note FROM generate_series(1, 200) id"
    keyed = "ALTER TABLE {0} ADD PRIMARY KEY (id); ANALYZE {0}"
    source, target = (
        lab.source.select(query, keyed),
        lab.target.select(query, "UPDATE {0} SET amount = 6 WHERE id = 200", keyed),
    )
    lab.sized(pack_from_rows=0).control(source, target, amount="amount", lag="1s")
    with meanwhile(lab, lambda: lab.target.sql(f"UPDATE {target['table']} SET amount = 5")):
        (row,) = lab.rows(lab("full", "--strategy", "rows", expect=0))
    assert (row["class"], row["target_row"]["note"], "tieout_low" in lab.statements()) == ("in_flight", "n", True)


def test_nothing_is_held_while_it_waits_and_what_never_arrives_fails(books):
    books.in_target("DELETE FROM {0} WHERE id = 3; INSERT INTO {0} SELECT * FROM {0} WHERE id = 6")
    books.in_target("UPDATE {} SET day = day + 1, amount = amount + 5 WHERE id = 9")
    books.change(lag="1s", columns={"id": None, "day": None, "amount": {"tolerance": "0.05"}})
    books.change(output=books.settings["output"] | {"extracts": True})
    arrive = "UPDATE {0} SET day = day - 1, amount = amount - 4.99 WHERE id = 9"
    with meanwhile(books, lambda: books.in_target(arrive)):
        outcome = books.day(10, expect=3)
    assert books.classes(outcome) == [("3", "missing_in_target"), ("6", "duplicate_key"), ("9", "in_flight")]
    assert outcome.check("sum_match")["unexplained_delta"] == "3.76"  # the row in flight is still 0.01 over
    books("replay", outcome["run_id"], expect=0)


def test_a_delta_target_and_the_tie_out(lab):
    import pyarrow as pa
    from deltalake import write_deltalake

    def load(*ids):
        rows = {"id": pa.array(ids, pa.int32()), "day": pa.array(["2026-08-10"] * len(ids)).cast(pa.date32())}
        write_deltalake(lab.folder / "lake", pa.table(rows), mode="append")

    load(1, 2)
    source = lab.source.select("SELECT id, DATE '2026-08-10' AS day FROM generate_series(1, 3) id")
    lab.control(source, {"type": "delta", "path": "lake"}, period="day", lag="60s")
    with meanwhile(lab, lambda: load(3)):
        assert lab("daily", "--date", "2026-08-10", expect=0)["discrepancies"] == {"in_flight": 1}
    lab("full", "--quarter", "2026Q3", expect=0)
    lines = lab("audit-pack", "--quarter", "2026Q3", "--out", lab.folder / "pack.zip", expect=0)["tie_out"]["lines"]
    assert [line["remainder"] for line in lines] == ["0", "0"]
