"""Dates, references, other parties and pages, as banks write them. The expected values are model-labelled."""

from datetime import date

import pytest

from support import files
from support.banks import SINGLE, Bank, line, payout
from tieout.model.business_days import business_days

COLUMNS = {"amount": "numeric(12,2)", "booked_on": "date"}
COLUMNS |= dict.fromkeys(["reference", "counterparty", "creditor_reference"], "text")
DAY = "2026-01-05"
# In the statement of 30 December to 2 March: :61: up to its amount and after it, and :86:. Then what they mean.
MT940 = [
    ("2511200112D", "NRTIR-1", "", "2026-01-12", "R-1", None, None),
    ("2603301231D", "NTRFR-2", "", "2025-12-31", "R-2", None, None),
    ("2602290229D", "NCHGR-3", "", "2026-02-28", "R-3", None, None),
    ("2602300230D", "NCHGR-4", "", "2026-02-28", "R-4", None, None),
    ("251120D", "NTRFR-5", "", "2026-03-02", "R-5", None, None),
    ("260401D", "NTRFR-6", "", "2026-03-02", "R-6", None, None),
    ("260105D", "NTRFR-7", "", DAY, "R-7", None, None),
    ("260105D", "NTRFPREF//B1", "/PREF/RUN-7//REMI/USTD//TOTAL 2/", DAY, "RUN-7", None, None),
    ("260105DR", "NTRFKREF+//B2", "191?00S?20KREF+RUN-2026-?2100008?22SVWZ+2", DAY, "RUN-2026-00008", None, None),
    ("260105D", "NTRFEREF//B3", "/EREF/NOTPROVIDED//REMI/STRD/CUR/7001/", DAY, "7001", None, "7001"),
    ("260105D", "NTRFEREF", "/EREF/E-1/REMI//CDTRREFTP//CD/SCOR/CDTRREF/7002/ISDT/2026", DAY, "E-1", None, "7002"),
    ("260105D", "NDDTMARF//B4", "Incasso", DAY, "B4", None, None),
    ("260105D", "NTRFEREF//B5\n/TRCD/00100/\n/OCMT/USD1,/", "/EREF/E-2/", DAY, "E-2", None, None),
    ("260105D", "NTRFC-1", "/CNTP/XX01/TESTXX22/Alder Ltd///REMI/USTD//Rent/", DAY, "C-1", "Alder Ltd", None),
    ("260105D", "NTRFC-2", "/CNTP/XX01/TESTXX22/A/S Birk/Oslo/", DAY, "C-2", "A/S Birk", None),
    ("260105D", "NTRFC-3", "/ORDP//NAME/We/BENM//NAME/They/ULTB//NAME/Other", DAY, "C-3", "They", None),
    ("260105D", "NTRFC-4", "REK: XX01/NAAM: DE BOER", DAY, "C-4", "DE BOER", None),
    ("260105D", "NMSCNONREF", "/NAME/Shop/REMI/at 2026-01-05T16\n:25:37 card/EREF/T-1", DAY, "T-1", "Shop", None),
    ("260105D", "NMSCNONREF", "/NAME/Cafe/REMI/at 17\n:20:04 card/EREF/T-2", DAY, "T-2", "Cafe", None),
    ("260105D", "NMSCNONREF", "106?20T16\n:34:01 card?32Kiosk", DAY, None, "Kiosk", None),
    ("260105D", "NTRFR-8\n/TRCD/00100/\n/OCMT/USD1,/", "", DAY, "R-8", None, None),
    ("260105D", "NMSCNONREF          Kosten", "/EREF/R-9/OCMT/USD1,/REMI/a\n-\n/NAME/Ek", DAY, "R-9", "Ek", None),
]  # fmt: skip
CREDITORS = "<RmtInf><Strd><CdtrRefInf><Ref>RF18</Ref></CdtrRefInf></Strd></RmtInf>"
BATCH = "<TxDtls><Refs><PmtInfId>RUN-{}</PmtInfId></Refs></TxDtls>"
# In the statement of 3 August: an entry's dates and its details. Then what they mean.
CAMT = [
    ("<BookgDt><Dt>2026-08-03</Dt></BookgDt>", BATCH.format(7), "2026-08-03", "RUN-7", None, None),
    ("<ValDt><Dt>2026-07-30</Dt></ValDt>", BATCH.format(8) * 2, "2026-08-03", "RUN-8", None, None),
    ("", BATCH.format(1) + BATCH.format(2), "2026-08-03", "BANK", None, None),
    ("<BookgDt><Dt>2026-08-01</Dt></BookgDt>", BATCH.format(9), "2026-08-01", "RUN-9", None, None),
    ("", f"<TxDtls><Refs><EndToEndId>E-1</EndToEndId></Refs>{CREDITORS}</TxDtls>", "2026-08-03", "E-1", None, "RF18"),
]


def agrees(lab, kind, text, rows):
    target = lab.target.make(COLUMNS, [(-amount, *row[-4:]) for amount, row in enumerate(rows, 1)])
    lab.control({"type": kind, "path": str(lab.write("statement", text))}, target, key=["amount"])
    outcome = lab.change(columns=dict.fromkeys(COLUMNS))("full")
    assert (outcome.code, lab.rows(outcome) if outcome.code == 3 else outcome.err.partition("error")[2]) == (0, "")
    return outcome


def test_mt940(either_lab):
    lines = (f":61:{row[0]}{n},{row[1]}\n" + f":86:{row[2]}\n" * bool(row[2]) for n, row in enumerate(MT940, 1))
    total = sum(range(len(MT940) + 1))
    text = f"\x01:20:S\n:25:1/2\n:28C:4/1\n:60F:C251230EUR{total},\n{''.join(lines)}:62F:C260302EUR0,\n-\x03"
    agrees(either_lab, "mt940", text, MT940)


def test_camt053(either_lab):
    entries = (
        f'<Ntry><Amt Ccy="EUR">{n}</Amt><CdtDbtInd>DBIT</CdtDbtInd><Sts>BOOK</Sts>{row[0]}'
        f"<AcctSvcrRef>BANK</AcctSvcrRef><NtryDtls>{row[1]}</NtryDtls></Ntry>"
        for n, row in enumerate(CAMT, 1)
    )
    text = files.camt053(3, 15, [], "0").replace("</Stmt>", f"{''.join(entries)}</Stmt>")
    agrees(either_lab, "camt053", text, CAMT)


@pytest.mark.in_memory
@pytest.mark.parametrize("day", ["2026-07-10", "2026-08-04"])
def test_a_line_that_is_booked_outside_its_statement_fails_the_statements_day(lab, day):
    text = files.camt053(3, 100, [("A", "-1")]).replace("<BookgDt><Dt>2026-08-03", f"<BookgDt><Dt>{day}")
    source = {"type": "camt053", "path": str(lab.write("statement", text))}
    lab.control(source, lab.target.make({"reference": "text", "booked_on": "date"}, [("A", day)]), key=["reference"])
    lab.change(columns={"reference": None, "booked_on": None}, period="booked_on", allow_empty=True)
    (finding,) = lab("daily", "--date", "2026-08-03", expect=3).check("statement_continuity")["warnings"]
    assert f"booked outside it, as on {day}" in finding
    lab.change(source=source | {"days_outside": 31})("daily", "--date", "2026-08-03", expect=0)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("CLBD</Cd></CdOrPrtry>", "CLBD</Cd></CdOrPrtry><SubTp><Cd>INTM</Cd></SubTp>"),
        ("OPBD</Cd></CdOrPrtry>", "OPBD</Cd></CdOrPrtry><SubTp><Cd>INTM</Cd></SubTp>"),
        ("<Acct>", "<StmtPgntn><PgNb>2</PgNb><LastPgInd>true</LastPgInd></StmtPgntn><Acct>"),
    ],
)
@pytest.mark.by_default("embedded|CLBD")
def test_a_page_of_a_longer_statement_is_not_a_whole_one(either_lab, old, new):
    statement = either_lab.write("statement", files.camt053(3, 100, [("A", "-1")]).replace(old, new))
    target = either_lab.target.make({"reference": "text"}, [("A",)])
    either_lab.control({"type": "camt053", "path": str(statement)}, target, key=["reference"])
    outcome = either_lab.change(columns={"reference": None})("full", expect=3)
    assert "a page that is not there" in outcome.check("statement_continuity")["warnings"][0]


@pytest.mark.in_memory
@pytest.mark.by_default("embedded")
def test_a_currency_matches_in_any_case(either_lab):
    rows = payout("p", 3, "5", "A", currency="eur"), line("l", 3, "5", "A")
    run = Bank(either_lab).open([SINGLE], *rows).after(9).daily(3, expect=0)
    assert [amounts["currency"] for amounts in run["amounts"]] == ["EUR"]


@pytest.mark.parametrize(
    ("calendar", "day", "is_open"),
    [("GB", date(2026, 4, 6), False), ("US", date(2026, 7, 3), True), ("SE", date(2026, 6, 19), False)],
)
def test_a_country_stands_for_its_banks(calendar, day, is_open):
    assert business_days(calendar)(day) == is_open


@pytest.mark.in_memory
def test_a_back_valued_line_on_a_later_page_is_booked_within_its_statement(lab):
    pages = (
        ":20:S\n:25:1\n:28C:1/1\n:60F:C260809EUR1,\n:62M:C260810EUR1,\n-\n:20:S\n:25:1\n:28C:1/2\n:60M:C260810EUR1,\n"
    )
    rows = [("2026-08-10", "R-1", None, None)]
    agrees(lab, "mt940", f"{pages}:61:260720D1,NTRFR-1\n:62F:C260810EUR0,\n-\n", rows)
