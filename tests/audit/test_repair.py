"""`tieout repair`."""

import subprocess

import pytest

from support.tables import SnowflakeTables

ROWS = """SELECT id, (id * 1.25)::numeric(12, 2) AS amount, 'name ' || id AS name, id % 2 = 0 AS paid,
    timestamptz '2026-08-10 09:00:00.5Z' + id * interval '1 minute' AS at, jsonb_build_object('n', id) AS extra,
    id / 3.0::float8 AS score
FROM generate_series(1, 12) id"""
HOSTILE = "O'Brien \\' :name $1 ${x}\n\\echo é; --"


@pytest.fixture
def broken(lab):
    source, target = lab.source.select(ROWS), lab.target.select(ROWS)
    lab.in_source, lab.in_target = (
        lambda statement, *values, role=role, side=side: lab.postgres.sql(
            role, statement.format(side["table"]), values or None
        )
        for role, side in (("source", source), ("target", target))
    )
    return lab.control(source, target, period="at", amount="amount")


def repaired(lab):
    run_id = lab("daily", "--date", "2026-08-10", expect=3)["run_id"]
    return lab("repair", "--run", run_id, "--out", lab.folder / "fix.sql", expect=0)


def psql(lab):
    command = [
        lab.postgres.programs / "psql",
        lab.postgres.url("target"),
        "-v",
        "ON_ERROR_STOP=1",
        "-f",
        lab.folder / "fix.sql",
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=True, env={"PGTZ": "Asia/Tokyo"})
    return [line for line in done.stdout.splitlines() if line.startswith(("INSERT", "UPDATE", "DELETE"))]


def test_run_through_psql_it_makes_a_failed_day_pass_and_then_changes_nothing(broken, engine):
    broken.in_source("UPDATE {} SET name = %s WHERE id IN (1, 2)", HOSTILE)
    broken.in_source("UPDATE {0} SET name = NULL WHERE id = 3; DELETE FROM {0} WHERE id = 4")
    broken.in_target("DELETE FROM {0} WHERE id = 2; UPDATE {0} SET at = at + interval '1 day' WHERE id = 5")
    broken.in_target(
        "UPDATE {} SET amount = NULL, paid = NOT paid, score = 1e-9, extra = '[1]', name = %s WHERE id = 6", HOSTILE
    )
    made = repaired(broken)
    assert (made["statements"], made["unmended"]) == ({"insert": 1, "delete": 1, "update": 4}, 0)
    assert [line[-1] for line in psql(broken)] == ["1"] * 6
    assert [line[-1] for line in psql(broken)] == ["0"] * 6
    broken("daily", "--date", "2026-08-10", expect=0)


def test_a_row_that_has_changed_since_is_left_alone(broken):
    broken.in_source("DELETE FROM {} WHERE id = 4")
    broken.in_target("UPDATE {0} SET amount = 0 WHERE id = 1; DELETE FROM {0} WHERE id = 2")
    repaired(broken)
    broken.in_target("UPDATE {0} SET name = 'newer' WHERE id = 4; UPDATE {0} SET amount = 7 WHERE id = 1")
    broken.in_target("INSERT INTO {0} (id) VALUES (2)")
    assert [line[-1] for line in psql(broken)] == ["0"] * 3


def test_it_lists_what_would_take_a_guess(broken):
    columns = {"id": None, "at": None, "amount": None, "name": {"mask": True}, "paid": {"target_sql": "(paid)"}}
    broken.change(columns=columns, output=broken.settings["output"] | {"mask_key": "k" * 32})
    broken.in_source("ALTER TABLE {0} ALTER amount TYPE numeric; UPDATE {0} SET amount = 0.001 WHERE id = 1")
    broken.in_target("UPDATE {0} SET name = 'x' WHERE id = 2; UPDATE {0} SET paid = NULL WHERE id = 3")
    broken.in_target("DELETE FROM {0} WHERE id = 4; INSERT INTO {0} SELECT * FROM {0} WHERE id = 5")
    made = repaired(broken)
    whys = {each["key"]: each["why"] for each in made["listed"]}
    wanted = {"1": "cannot hold", "2": "masked", "3": "mapped", "4": "masked", "5": "more than once"}
    assert ({key: wanted[key] in why for key, why in whys.items()}, made["statements"]) == (
        dict.fromkeys(wanted, True),
        {},
    )
    assert psql(broken) == []


def test_it_lists_what_the_target_could_not_hold_or_show(lab):
    rows = "SELECT id, {} AS n, {} AS score, DATE '2026-08-10' AS day{} FROM generate_series({}) id"
    source = lab.source.select(
        rows.format("CASE id WHEN 1 THEN 40000 ELSE 1 END", "(1 + id / 2 * 0.1)::float8", "", "1, 3")
    )
    target = lab.target.select(rows.format("1::smallint", "1::real", ", TRUE AS live", "1, 2"))
    made = repaired(lab.control(source, target | {"where": "live"}, period="day"))
    assert [each["why"][:17] for each in made["listed"]] == [
        "n: the target's s",
        "score: the target",
        "the target's `whe",
    ]
    assert "ends in .sql" in lab("repair", "--run", "any", "--out", lab.path, expect=2).err


def test_it_deletes_nothing_that_it_has_not_seen_whole(broken):
    broken.in_source("DELETE FROM {} WHERE id = 4")
    output, columns = broken.settings["output"] | {"mask_key": "k" * 32}, {"id": None, "at": None, "amount": None}
    assert repaired(broken.change(columns=columns | {"name": {"mask": True}}, output=output))["statements"] == {}
    broken.write("day.csv", "id,at,amount\n1,2026-08-10 09:01:00.5,1.25\n")
    made = repaired(broken.change(source={"type": "csv", "path": "day.csv"}, columns=columns))
    assert (made["statements"], made["unmended"]) == ({}, 11)


def statements(lab):
    lines = (lab.folder / "fix.sql").read_text().splitlines(keepends=True)
    return "".join(line for line in lines if not line.startswith("-- ")).split(";\n")[:-1]


PLAIN = """SELECT id, (id * 1.25)::numeric(12, 2) AS amount, 'it''s \\ ' || id AS name, DATE '2026-08-10' AS day
FROM generate_series(1, 3) id"""
FAULTY = "(1, 9.99, 'x', DATE '2026-08-10'), (7, 1, NULL, DATE '2026-08-10')"


def test_in_sparks_sql(lab, spark, monkeypatch):
    path = lab.folder / "the lake"
    spark.sql(f"CREATE TABLE delta.`{path}` (id INT, amount DECIMAL(12, 2), name STRING, day DATE) USING delta")
    spark.sql(f"INSERT INTO delta.`{path}` VALUES {FAULTY}")
    monkeypatch.setenv("TIEOUT_ENGINE", "embedded")
    lab.control(lab.source.select(f"{PLAIN} WHERE id < 3"), {"type": "delta", "path": str(path)}, period="day")
    assert repaired(lab)["statements"] == {"update": 1, "insert": 1, "delete": 1}
    zone = spark.conf.get("spark.sql.session.timeZone")
    for statement in [*statements(lab), f"SET TIME ZONE '{zone}'"]:
        spark.sql(statement)
    lab("daily", "--date", "2026-08-10", expect=0)


def test_in_snowflakes_sql(lab, snowflake):
    tables = SnowflakeTables(snowflake.login)
    tables.sql("CREATE TABLE FIXED (ID INT, AMOUNT NUMBER(12, 2), NAME TEXT, DAY DATE)")
    tables.sql(f"INSERT INTO FIXED VALUES {FAULTY}")
    lab.control(lab.source.select(PLAIN), snowflake.login | {"table": "fixed"}, period="day")
    repaired(lab)
    for statement in (each for each in statements(lab) if "FIXED" in each):  # the stand-in has a session for each
        tables.sql(statement)
    lab("daily", "--date", "2026-08-10", expect=0)


def test_a_file_cannot_be_mended(lab):
    lab.write("copy.csv", "id,day\n1,2026-08-10\n")
    lab.control(lab.source.select(PLAIN), {"type": "csv", "path": "copy.csv"}, period="day")
    run_id = lab("daily", "--date", "2026-08-10", expect=3)["run_id"]
    assert "`repair` cannot write for" in lab("repair", "--run", run_id, "--out", lab.folder / "fix.sql", expect=2).err
    assert not list(lab.folder.glob("*fix.sql*"))


def test_a_script_for_snowflake_writes_only_the_sources_values(lab, snowflake):
    columns, tables = {"id": "text", "name": "text", "day": "date"}, SnowflakeTables(snowflake.login)
    rows = [("1", "R&D && &name &{x} <% y %>", "2026-08-10"), ("&2", "a", "infinity"), ("3", "b", "0044-03-15 BC")]
    target = tables.make(columns, [("1", "<%", "2026-08-09")])
    lab.control(lab.source.make(columns, rows), target | {"table": f"marts.{target['table']}", "schema": "PUBLIC"})
    made = lab("repair", "--run", lab("full", expect=3)["run_id"], "--out", lab.folder / "fix.sql", expect=0)
    script = (lab.folder / "fix.sql").read_text()
    assert (made["statements"], made["unmended"]) == ({"update": 1}, 2)
    assert [text for text in ("&", "<%", "PUBLIC", "TRY_CAST") if text in script] == []
    tables.sql(next(line for line in script.splitlines() if line.startswith("UPDATE")))
    assert [key for key, _ in lab.classes(lab("full", expect=3))] == ["&2", "3"]
