"""`tieout init`."""

import yaml

INVOICES = """SELECT 1000 + n * 3 AS invoice_no, 'C' || n % 40 AS "Customer", (ARRAY['DE', 'FR'])[1 + n % 2] AS country,
    (500 + n * 37 % 9000)::bigint AS total_cents,
    timestamptz '2026-08-01 10:00Z' + n * interval '1 hour' AS issued_at, 'x' AS internal
    FROM generate_series(1, 700) n"""
MART = f"""SELECT invoice_no::text AS "INVOICE_REF", "Customer" AS "CUSTOMER", lower(country) AS "COUNTRY",
    total_cents * 0.01 AS "NET_EUR", issued_at::date AS "INVOICE_DATE", now() AS "_LOADED" FROM ({INVOICES}) i"""


def test_two_unfamiliar_tables_get_from_init_to_a_report_in_three_commands(lab):
    source = lab.source.select(INVOICES, "ALTER TABLE {} ADD PRIMARY KEY (invoice_no)")
    target = lab.target.select(MART, """UPDATE {} SET "NET_EUR" = 1 WHERE "INVOICE_REF" = '1009'""")
    arguments = [
        word
        for role, side in (("source", source), ("target", target))
        for word in (f"--{role}", side["url"], f"--{role}-table", side["table"])
    ]

    assert lab.command("init", *arguments, "--out", lab.path).code == 0
    outcome = lab("full", expect=3)
    lab("report", "--out", lab.folder / "report.html", expect=0)

    text = lab.path.read_text()
    control = yaml.safe_load(text)
    assert control["columns"] == {
        "invoice_no": {"target": "INVOICE_REF", "as": "decimal"},
        "customer": None,
        "country": {"ignore_case": True},
        "total_cents": {"target": "NET_EUR", "source_factor": "0.01"},
        "issued_at": {"target": "INVOICE_DATE", "as": "date"},
    }
    assert [control[name] for name in ("key", "period", "amount", "segments")] == [
        ["invoice_no"],
        "issued_at",
        "total_cents",
        ["country"],
    ]
    assert text.count("# proposal") == 8
    assert "nothing in the target is like them: internal" in text
    assert lab.postgres.password not in text
    assert (lab.folder / "control.source.password").stat().st_mode & 0o077 == 0
    assert (outcome["discrepancies"], outcome["amount_delta"]) == ({"value_mismatch": 1}, "-5.11")
    assert "exists" in lab.command("init", *arguments, "--out", lab.path).err


def test_init_reads_a_statement_and_keeps_a_variable_as_a_variable(lab, monkeypatch):
    rows = [(f"00{n}", f"{n}.25", f"2026-08-{n + 10}") for n in range(1, 9)]
    (lab.folder / "bank.csv").write_text(
        "Ref;Amount;Booking date\n"
        + "".join(f"{ref};{amount.replace('.', ',')};{day[-2:]}.08.2026\n" for ref, amount, day in rows)
    )
    target = lab.target.make({"ref": "text", "amount": "numeric(9,2)", "paid_on": "date"}, rows)
    monkeypatch.setenv("BOOKS_URL", target["url"])
    made = lab.command(
        "init",
        "--source",
        lab.folder / "bank.csv",
        "--target",
        target["url"],
        "--target-table",
        target["table"],
        "--out",
        lab.path,
    )
    assert made.code == 0, made.err
    control = yaml.safe_load(lab.path.read_text())
    assert (control["target"]["url"], control["key"], control["period"]) == ("${BOOKS_URL}", ["ref"], "booking_date")
    assert lab("full", "--quarter", "2026Q3", expect=0)["source_rows"] == 8
