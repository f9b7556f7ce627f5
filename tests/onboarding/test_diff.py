"""`tieout diff`."""

import tempfile

import markdown
import pytest

ROWS = "SELECT id, id * 1.25 AS amount, 'EUR' AS currency, 'Name ' || id AS name FROM generate_series(1, 40) id"


@pytest.fixture
def diff(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)

    def compare(target, *options, source=ROWS):
        tables = (
            "--source-table",
            lab.source.select(source)["table"],
            "--target-table",
            lab.source.select(target)["table"],
        )
        return lab.command("diff", lab.postgres.url("source"), lab.postgres.url("source"), *tables, *options)

    return compare


@pytest.mark.core
def test_two_tables_of_one_database_and_nothing_left_behind(diff, engine, lab, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(lab.folder))
    found = diff(f"{ROWS} WHERE id <> 8", "--json")
    assert (found.code, found["engine"], found["amount_delta"]) == (3, engine, "-10.00")
    assert [(row["key"], row["class"]) for row in found["rows"]] == [("8", "missing_in_target")]
    assert not list(lab.folder.glob("tieout-diff*"))
    assert lab.postgres.password not in found.out + found.err


def test_equal_tables_say_what_was_not_compared(diff):
    same = diff(ROWS.replace(", 'Name ' || id AS name", ""), "--shared-columns")
    assert same.code == 0
    assert "All 40 rows agree, in the 3 columns that were compared" in same.out
    assert "the source's column name (text) is not compared" in same.out
    assert diff(f"{ROWS} WHERE id < 30", "--where", "id < 20").code == 0


@pytest.mark.parametrize(("old", "new"), [("* 1.25", "* 125"), ("'Name '", "'NAME '"), ("'Name '", "' Name '")])
def test_no_guess_hides_a_change_of_every_row(diff, old, new):
    assert diff(ROWS.replace(old, new), "--json")["discrepancies"] == {"value_mismatch": 40}


def test_a_renamed_column_in_another_unit_is_assumed_aloud(diff):
    found = diff(ROWS.replace("* 1.25 AS amount", "* 125 AS cents"), "--json")
    assert (found.code, found["assumed"]) == (0, ["amount is compared with cents (target_factor: 0.01)"])


def test_in_markdown_data_stays_text(diff, lab):
    hostile = ROWS.replace("'Name ' || id", "CASE id WHEN 1 THEN E'|<i>x\\n@all [a](b)`' ELSE 'Name ' || id END")
    shown = diff(hostile, "--markdown", "--out", "diff.md")
    assert (shown.code, shown.out) == (3, (lab.folder / "diff.md").read_text())
    assert "@all" not in shown.out
    page = markdown.markdown(shown.out.replace("\\<", "&lt;"), extensions=["tables"])
    assert not any(tag in page for tag in ("<i>", "<a ", "<code>"))
    assert page.count("<table>") == 3
    assert "[a](b)" in page
    assert "@" not in diff(hostile, "--markdown", "--rows", 0).out


def test_files(lab):
    old, new = (lab.write(f"{name}.csv", f"id,amount\n1,2.50\n2,{cell}\n") for name, cell in (("old", 3), ("new", 4)))
    assert lab.command("diff", old, new, "--json")["amount_delta"] == "1.00"
    assert "would always agree" in lab.command("diff", old, old).err


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (
            "id, id % 2 * 9 AS sales, (1 - id % 2) * 3 AS refunds",
            "id, id % 2 * 12 - 3 AS sales, (1 - id % 2) * 3 AS refunds",
        ),
        ("id, 5 AS amount, 'DR' AS mark", "id, -5 AS amount, 'DR' AS mark"),
        ("id, 'x' || id AS name", "id + 1000 AS id, 'x' || id AS name, id AS number"),
        ("id, timestamptz '2026-08-14 09:00Z' AS at", "id, date '2026-08-14' AS at"),
        ("id, '00' || id AS zip", "id, id AS zip"),
    ],
)
def test_no_guess_about_a_column_of_one_name_explains_a_fault_away(diff, source, target):
    source, target = (f"SELECT {items} FROM generate_series(1, 40) id" for items in (source, target))
    found = diff(target, "--key", "id", "--json", source=source)
    assert (found.code, bool(found.json.get("discrepancies"))) == (3, True), found.err


def test_a_lost_column_is_a_failure_and_never_a_green_tick(diff):
    narrower = ROWS.replace(", 'Name ' || id AS name", "")
    assert "✅" not in diff(narrower, "--markdown", "--shared-columns").out
    found = diff(narrower)
    assert (found.code, "The target lacks name." in found.out) == (3, True)


def test_rows_that_are_still_valid_are_not_taken_for_old_versions(diff):
    versions = "current_date - 9 AS valid_from, CASE WHEN id > 40 THEN current_date + 90 END AS valid_to"
    found = diff(ROWS.replace("SELECT", f"SELECT {versions},").replace("40) id", "42) id"), "--json")
    assert found["discrepancies"] == {"missing_in_source": 2}


def test_what_cannot_be_compared(diff, lab):
    assert "allow_empty" not in (empty := diff(ROWS, "--key", "id", "--where", "id < 0")).err
    assert (empty.code, diff(ROWS, "--where", "idd < 0").code) == (1, 2)
    url, table = lab.postgres.url("source"), lab.source.select(ROWS)["table"]
    assert "always agree" in lab.command("diff", url, url, "--source-table", table, "--target-table", table.upper()).err
