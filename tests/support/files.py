"""Small files of each format, made from values."""

import datetime
import io
import zipfile
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, own in members.items():
            archive.writestr(name, own)
    return content.getvalue()


def parquet(columns, **options):
    pq.write_table(pa.table(columns), content := io.BytesIO(), **options)
    return content.getvalue()


def workbook(formats=(), **sheets):
    """`formats` are the number formats of the first sheet's cells."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    for cell, number_format in dict(formats).items():
        book.worksheets[0][cell].number_format = number_format
    book.save(content := io.BytesIO())
    return content.getvalue()


def _date(day):
    return datetime.date(2026, 8, day) if isinstance(day, int) else day


def _closing(opening, lines):
    return Decimal(opening) + sum(Decimal(amount) for _, amount in lines)


def mt940(day, opening, lines, closing=None, number=None, label="STMT"):
    """A statement for that date, or that day of August 2026. `lines` are references and amounts."""
    day = _date(day)

    def signed(amount, between=""):
        return f"{'D' if Decimal(amount) < 0 else 'C'}{between}{abs(Decimal(amount)):.2f}".replace(".", ",")

    date = f"{day:%y%m%d}"
    fields = [f":20:{label}", ":25:DE00/1", f":28C:{number or day.day}/1", f":60F:{signed(opening, f'{date}EUR')}"]
    for reference, amount in lines:
        fields += [f":61:{date}{date[2:]}{signed(amount)}NTRF{reference}", f":86:166?20SVWZ+For {reference}?32Müller"]
    return "\r\n".join([*fields, f":62F:{signed(closing or _closing(opening, lines), f'{date}EUR')}", "-", ""])


def camt053(day, opening, lines, closing=None, number=None, label="STMT"):
    day = _date(day)
    date = f"<Dt>{day}</Dt>"

    def signed(amount):
        direction = "DBIT" if Decimal(amount) < 0 else "CRDT"
        return f'<Amt Ccy="EUR">{abs(Decimal(amount))}</Amt><CdtDbtInd>{direction}</CdtDbtInd>'

    balances = (
        f"<Bal><Tp><CdOrPrtry><Cd>{code}</Cd></CdOrPrtry></Tp>{signed(amount)}<Dt>{date}</Dt></Bal>"
        for code, amount in (("OPBD", opening), ("CLBD", closing or _closing(opening, lines)))
    )
    entries = (
        f"<Ntry>{signed(amount)}<Sts><Cd>BOOK</Cd></Sts><BookgDt>{date}</BookgDt><ValDt>{date}</ValDt><NtryDtls><TxDtls>"
        f"<Refs><EndToEndId>{reference}</EndToEndId></Refs><RltdPties><{party}><Pty><Nm>Müller</Nm></Pty></{party}>"
        f"</RltdPties><RmtInf><Ustrd>For {reference}</Ustrd></RmtInf></TxDtls></NtryDtls></Ntry>"
        for reference, amount in lines
        for party in ["Cdtr" if Decimal(amount) < 0 else "Dbtr"]
    )
    return (
        '<?xml version="1.0"?><Document xmlns="urn:iso:std:iso:20022:tech:xsd:camt.053.001.08"><BkToCstmrStmt><Stmt>'
        f"<Id>{label}</Id><ElctrncSeqNb>{number or day.day}</ElctrncSeqNb><Acct><Id><IBAN>DE00</IBAN></Id></Acct>"
        f"{''.join([*balances, *entries])}</Stmt></BkToCstmrStmt></Document>"
    )
