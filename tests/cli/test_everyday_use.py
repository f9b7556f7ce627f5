"""Misspellings, columns that are left out, currencies, and the list of discrepancies."""

import csv

ROWS = "SELECT id, id * 1.25 AS amount, (ARRAY['EUR', 'USD'])[1 + id % 2] AS currency FROM generate_series(1, 30) id"


def test_a_misspelt_table_or_column_gets_a_suggestion(lab):
    source, target = lab.source.select(ROWS), lab.target.select(ROWS)
    lab.source.sql("CREATE SCHEMA spelt; CREATE TABLE spelt.withdrawals (id int)")
    for wrong in ("spelt.withdrawls", "splet.withdrawals"):
        lab.control(source | {"table": wrong}, target)
        assert "did you mean 'spelt.withdrawals'?" in lab("full", expect=2).err
    assert "did you mean" not in lab.control(source | {"where": "nothing"}, target)("full", expect=2).err
    assert "did you mean 'amount'?" in lab.control(source, target, amount="amuont")("full", expect=2).err
    assert "did you mean 'amount'?" in lab.change(columns={"id": None, "amount": None})("full", expect=2).err


def test_a_column_that_is_left_out_on_purpose_does_not_warn_and_a_new_one_does(lab):
    target = lab.target.select(ROWS.replace("SELECT", "SELECT now() AS _fivetran_synced,"))
    lab.control(lab.source.select(ROWS), target, ignore_columns=["_FIVETRAN_SYNCED", "id"])
    assert lab("full", expect=0).check("schema_match")["status"] == "pass"
    lab.target.sql(f"ALTER TABLE {target['table']} ADD tip int; UPDATE {target['table']} SET amount = 0")
    assert lab("full", expect=3).check("schema_match")["warnings"] == [
        "the target's column tip (integer) is not compared"
    ]
    assert lab.change(ignore_columns=["amount"])("full", expect=0)["unapproved_change"]
    lab("status", expect=3)


def test_a_headline_names_each_currency_and_adds_none_to_another(lab):
    target = lab.target.select(f"{ROWS} WHERE id <> 2")
    lab.control(lab.source.select(ROWS), target, amount="amount", currency="currency")
    assert lab("full", expect=3)["headline"] == "1 row differs, by 2.50 EUR gross. Cause: rows missing in the target."
    lab.target.sql(f"DELETE FROM {target['table']} WHERE id = 3")
    assert "by 2.50 EUR; 3.75 USD gross" in lab("full", expect=3)["headline"]


def test_discrepancies_come_largest_first_and_their_csv_has_the_cells(either_lab):
    lab = either_lab
    changed = "id * 1.25 + CASE id WHEN 9 THEN 1 WHEN 10 THEN -1 WHEN 11 THEN 7 ELSE 0 END"
    target = lab.target.select(f"{ROWS.replace('id * 1.25', changed)} WHERE id <> 2")
    lab.control(lab.source.select(ROWS), target, amount="amount")("full", expect=3)
    assert [each["key"] for each in lab("discrepancies", expect=0).json] == ["11", "2", "9", "10"]
    assert [each["key"] for each in lab("discrepancies", "--limit", 1).json] == ["11"]
    lab("discrepancies", "--out", file := lab.folder / "all.csv", expect=0)
    rows = list(csv.DictReader(file.read_text("utf-8-sig").splitlines()))
    assert [(row["source.amount"], row["target.amount"]) for row in rows[:2]] == [("13.75", "20.75"), ("2.5", "")]
