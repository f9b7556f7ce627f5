"""What every kind of database and table must do. Each type is in diff/test_types.py."""

import re
from urllib.parse import urlencode

import pytest
import yaml
from deltalake import DeltaTable

from support.databases import cutting_link
from support.kinds import COPIED, DATABRICKS
from support.lab import LIVE
from support.steps import before
from tieout.evidence.records.days import DayTotals
from tieout.run.loading import load_control
from tieout.runtime.evidence import open_evidence

KINDS = ("postgres", "mysql", "mariadb", "snowflake", LIVE, "delta", "iceberg", *COPIED)
UNPINNED = ("sqlite", "sql-postgres", "sql-mariadb")
ON_SPARK_TOO = "embedded-(?!databricks)|live|spark-({})"
COLUMNS = {"id": "bigint", "amount": "numeric(12,2)", "note": "varchar(40)", "paid_at": "timestamptz"}


def row(key, day=10, amount=None, note="n"):
    """In New York, the 10th lasts from 04:00 UTC to 04:00 on the 11th."""
    return (
        key,
        amount or f"{key}.25",
        note,
        day and f"2026-08-{day + key % 2:02} {'03:59:59.5' if key % 2 else '04:00:00'}+00:00",
    )


ROWS = [row(key) for key in range(1, 41)]


def control(lab, source, target, **settings):
    return lab.control(source, target, period="paid_at", amount="amount", timezone="America/New_York", **settings)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.by_default("embedded-(postgres|snowflake)|live")
def test_a_range_gives_each_day_the_totals_that_its_own_run_does(either_lab, tables, kind):
    lab, rows = either_lab, [row(key, day=9 + key // 2) for key in range(2, 8)]
    control(lab, tables.make(COLUMNS, rows), lab.source.make(COLUMNS, rows))
    lab("daily", "--date", "2026-08-11", expect=0)
    lab("full", "--from", "2026-08-10", "--to", "2026-08-12", expect=0)
    day, longer = open_evidence(load_control(str(lab.path))).entries.runs
    assert (
        longer.days["2026-08-11"].totals == day.days["2026-08-11"].totals == DayTotals(rows=2, sums={"amount": "9.5"})
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("role", ["target", pytest.param("source", marks=pytest.mark.sweep)])
@pytest.mark.by_default("embedded-target-(?!databricks)|live|spark-target-(mysql|sql-postgres)")
def test_a_day_gives_exactly_the_planted_faults(either_lab, tables, kind, role):
    lab = either_lab.sized(rows_per_reader=10)
    planted = [
        row(2, amount="2.26"),
        row(3, note="N"),
        row(4, day=12),
        row(5),
        row(5, day=20),
        row(6, note="n "),
        row(99),
    ]
    hidden = [row(7, note="void"), row(100, day=None, note="void")]
    ours = tables.make(COLUMNS, [*planted, *hidden, *ROWS[6:], row(50, day=9)]) | {"where": "note <> 'void'"}
    theirs = lab.source.make(COLUMNS, [*ROWS, row(50, day=9)])
    control(lab, *((theirs, ours) if role == "target" else (ours, theirs)))
    outcome = lab("daily", "--date", "2026-08-10", expect=3)
    assert dict(lab.classes(outcome)) == {
        **dict.fromkeys("236", "value_mismatch"),
        "1": f"missing_in_{role}",
        "4": "period_shift",
        "5": "duplicate_key",
        "99": f"missing_in_{'source' if role == 'target' else 'target'}",
    }
    assert outcome["amount_delta"] == ("93.76" if role == "target" else "-93.76")


def change_a_note(tables, side):
    """Neither the count nor the sum shows this."""
    if side["type"] == "delta":
        DeltaTable(side["path"]).update({"note": "'changed'"}, predicate="id = 1")
    elif side["type"] == "iceberg":
        tables.catalog.load_table(side["table"]).delete("id = 1")
    else:
        tables.sql(f"UPDATE {side['table']} SET note = 'changed' WHERE id = 1")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.by_default(ON_SPARK_TOO.format("cockroachdb"))
def test_a_write_in_mid_read_is_not_seen_or_is_an_error(either_lab, tables, kind, monkeypatch):
    lab, side = either_lab.sized(rows_per_reader=10), tables.make(COLUMNS, ROWS)
    before(monkeypatch, "match" if kind in UNPINNED else "measure", lambda: change_a_note(tables, side))
    outcome = control(lab, lab.source.make(COLUMNS, ROWS), side)("full", expect=1 if kind in UNPINNED else 0)
    assert ("changed while it was read" in outcome.err) == (kind in UNPINNED)
    assert [key for key, _ in lab.classes(lab("full", expect=3))] == ["1"]


@pytest.mark.parametrize("kind", ["postgres", "sql-postgres", "cockroachdb", "bigquery", DATABRICKS])
def test_a_policy_that_hides_rows_is_an_error(lab, tables, kind, request, monkeypatch):
    """MySQL, SQLite, Delta and Iceberg have no such policy. Snowflake's are in its own folder."""
    side = tables.make(COLUMNS, ROWS)
    if kind in ("bigquery", "databricks"):
        monkeypatch.setattr(request.getfixturevalue(kind), "secured", {side["table"]})
    else:
        name, password = side["table"], lab.postgres.password
        tables.sql(f"CREATE ROLE {name} LOGIN PASSWORD '{password}'; GRANT SELECT ON {name} TO {name}")
        tables.sql(f"ALTER TABLE {name} ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON {name} USING (id > 1)")
        side |= {"user": name}
    outcome = control(lab, lab.source.make(COLUMNS, ROWS[1:]), side)("full", "--engine", "embedded")
    assert outcome.code in (1, 2)
    assert re.search("row-level security|row access policy|row filter", outcome.err)


@pytest.mark.parametrize("kind", ["postgres", "mysql", "mariadb", "sql-postgres", "sql-mariadb", "cockroachdb"])
@pytest.mark.by_default("embedded")
def test_a_connection_that_is_cut_in_mid_result_loses_no_row(either_lab, tables, kind):
    lab, side = either_lab, tables.make(COLUMNS, [*ROWS, row(98, note="cut the line here"), row(99)])
    port = re.search(r"127.0.0.1:(\d+)", side["url"])[1]
    with cutting_link(int(port), b"cut the line here") as (proxy, cuts):
        side = {name: value.replace(f":{port}", f":{proxy}") for name, value in side.items()}
        side |= {"sslmode": "disable"} if side["type"] == "mysql" else {}
        outcome = control(lab, lab.source.make(COLUMNS, ROWS), side)("full", "--strategy", "rows")
    assert cuts
    assert outcome.code == 1 or [key for key, _ in lab.classes(outcome)] == ["98", "99"]


@pytest.mark.parametrize("kind", ["bigquery", DATABRICKS])
def test_a_result_that_is_cut_in_silence_is_an_error(lab, tables, kind, request, monkeypatch):
    control(lab, lab.source.make(COLUMNS, ROWS), tables.make(COLUMNS, [*ROWS, row(99)]))
    monkeypatch.setattr(request.getfixturevalue(kind), "lose_a_row", True)
    assert "read 40 rows of the target, which itself counts 41" in lab("full", "--engine", "embedded", expect=1).err


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.by_default("^(?!databricks)")
def test_the_last_byte_of_a_wide_bucket_counts(lab, tables, kind):
    """The bucket has more than the megabyte at which MariaDB cuts a list."""
    columns, rows = {"id": "bigint", "note": "text"}, [(key, "x" * (9000 if key > 1 else 1)) for key in range(1, 128)]
    sides = lab.source.make(columns, rows), tables.make(columns, [*rows[:-1], (127, "x" * 8999 + "y")])
    outcome = lab.control(*sides)("full", "--strategy", "fingerprint", "--engine", "embedded", expect=3)
    assert lab.classes(outcome) == [("127", "value_mismatch")]


def address_of(side, monkeypatch):
    match side["type"]:
        case "iceberg":
            return f"iceberg:?{urlencode(side['catalog'])}"
        case "bigquery":
            monkeypatch.setenv("BIGQUERY_TOKEN", side["token"])
            return f"bigquery://{side['project']}/{side['dataset']}?url={side['url']}"
        case "databricks":
            monkeypatch.setenv("DATABRICKS_TOKEN", side["token"])
            return f"databricks://{side['host']}{side['http_path']}?sslrootcert={side['sslrootcert']}"
    return side["url"].replace("//", f"//{side['user']}:{side['password']}@") if "user" in side else side["url"]


@pytest.mark.parametrize("kind", ["mysql", "iceberg", "sqlite", "sql-mariadb", "cockroachdb", "bigquery", DATABRICKS])
@pytest.mark.by_default("^(?!databricks)")
def test_diff_init_check_and_a_project_take_it(lab, tables, kind, monkeypatch):
    monkeypatch.chdir(lab.folder)
    source, target = tables.make(COLUMNS, ROWS), lab.target.make(COLUMNS, [*ROWS[1:], row(1, amount="1.26")])
    addresses = address_of(source, monkeypatch), target["url"]
    names = "--source-table", source["table"], "--target-table", target["table"], "--engine", "embedded"
    found = lab.command("diff", *addresses, *names, "--json")
    assert (found.code, found["amount_delta"]) == (3, "0.01"), found.err

    made = lab.command("init", "--source", addresses[0], "--target", addresses[1], *names, "--out", "made/c.yaml")
    assert made.code == 0, made.err
    lab.path = lab.folder / "made" / "c.yaml"
    assert yaml.safe_load(lab.path.read_text())["source"]["type"] == source["type"]
    checked = lab("check", "--engine", "embedded", expect=0)
    assert ("known values came back exactly" in checked.out) == (kind not in ("mysql", "iceberg"))
    assert ("will scan 3.000 GB" in checked.out) == (kind == "bigquery")

    lab.write("made/project.yaml", "controls: [c.yaml]\n")
    assert lab.command("full", "made/project.yaml", "--engine", "embedded").code == 3
    secrets = (source.get("token"), source.get("password"), lab.postgres.password, "a-password-of-tieout")
    written = (
        "".join(file.read_text(errors="ignore") for file in lab.folder.glob("made/**/*.json")) + lab.path.read_text()
    )
    assert "value_mismatch" in written
    assert not [each for each in secrets if each and each in written + checked.out + checked.err]
