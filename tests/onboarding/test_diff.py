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
    same = diff(ROWS.replace(", 'Name ' || id AS name", ""))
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
