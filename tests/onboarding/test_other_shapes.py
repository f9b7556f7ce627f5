"""`init` on sides that do not hold the same rows."""

import yaml

from support import cash as books
from support.cash import Cash, Move


def initialised(lab, *sides):
    outcome = lab.command("init", *sides, "--out", lab.path, "--json")
    assert outcome.code == 0, outcome.err
    lab.settings = yaml.safe_load(lab.path.read_text())
    return lab.path.read_text()


def test_statements_and_a_ledger_get_rules_that_match_what_they_say(lab):
    moves = books.generated(3, 10)
    for n, total in enumerate((1000, 2500, 40000, 700)):
        moves += [Move(f"B{n}", None, 6, f"{total * 0.986 - 0.25:.2f}")]
    Cash(lab).open(*moves, accounts="AB", until=20)
    lab.path.unlink()
    rows = [
        f"{at},{books.september(m.booked)},{-100 * float(m.amount):.0f},{m.key},{m.account},"
        for at, m in enumerate(moves)
        if m.booked
    ]
    rows += [
        f"{900 + 2 * n + half},2026-09-05,{-50 * total},,A,B{n}"
        for n, total in enumerate((1000, 2500, 40000, 700))
        for half in (0, 1)
    ]
    rows = [*(f"{row},Payout" for row in rows), "990,2026-09-04,1250,JE-1,A,,Monthly fee"]
    ledger = lab.write("ledger.csv", "\n".join(["entry_id,posted,cents,ref,iban,payout,memo", *rows]))
    (lab.folder / "in" / "A1.txt").rename(lab.folder / "in" / "A1.xml")
    text = initialised(lab, "--source", lab.folder / "in", "--target", ledger)
    assert [rule["name"] for rule in lab.settings["matching"]] == ["reference", "batch"]
    lab.path.write_text(text.replace("# - {name: charges", "- {name: charges"))
    lab.settings = yaml.safe_load(lab.path.read_text())
    assert lab.settings["matching"][1]["fee"] == {"percent": "1.4%", "fixed": "0.25"}
    assert lab.settings["matching"][2]["target_like"] == {"memo": ["monthly fee"]}
    assert lab.settings["account"] == "account"
    for tally in lab("full", expect=0)["matching"]["rules"]:
        line = next(line for line in text.splitlines() if f"name: {tally['rule']}," in line)
        assert f"would match {tally['source_rows']} of {len(moves)} sampled lines" in line


def test_a_line_that_the_books_lack_fails_until_a_person_calls_it_a_charge(lab):
    lines = [f"L{n},2026-09-01,-{100 + n}.00,Payment INV-{n}" for n in range(30)]
    lost = {"X1": "Chargeback order 77", "X2": "Blue Bottle Coffee", "X3": "Account fee 09/2026"}
    lines += [f"{key},2026-09-02,-9.50,{text}" for key, text in lost.items()]
    rows = [f"E{n},2026-09-01,-{100 + n}.00,INV-{n}" for n in range(30)]
    bank = lab.write("bank.csv", "\n".join(["line_id,booked,amount,text", *lines]))
    ledger = lab.write("ledger.csv", "\n".join(["entry_id,posted,value,ref", *rows]))
    text = initialised(lab, "--source", bank, "--target", ledger)
    assert sorted(row["key"] for row in lab.rows(lab("full", expect=3))) == list(lost)
    assert '# - {name: charges, source_like: {"text": ["account fee *"]}, charges_up_to: "9.5' in text


def test_a_target_of_totals_gets_summarize(lab):
    rows = (
        "SELECT id, TIMESTAMP '2026-08-01' + id * INTERVAL '1 hour' AS paid_at, id % 3 AS store_id, id * 1.25 AS amount"
    )
    detail = lab.source.select(f"{rows} FROM generate_series(1, 200) id")
    totals = "paid_at::date AS day, store_id, SUM(amount) + (MAX(id) = 200)::int AS revenue, COUNT(*) AS payments"
    summary = lab.target.select(f"SELECT {totals} FROM ({rows} FROM generate_series(1, 200) id) d GROUP BY 1, 2")
    sides = [
        (f"--{role}", side["url"], f"--{role}-table", side["table"])
        for role, side in (("source", detail), ("target", summary))
    ]
    initialised(lab, *sides[0], *sides[1])
    assert (lab.settings["key"], lab.settings["columns"]["payments"]) == (["day", "store_id"], {"aggregate": "count"})
    assert [row["key"] for row in lab.rows(lab("full", expect=3))] == ['["2026-08-09","2"]']
