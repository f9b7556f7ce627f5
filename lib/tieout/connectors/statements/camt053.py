"""Reads ISO 20022 camt.053, of any version. An entry is one line, even if the bank lists a batch's payments in it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from decimal import Decimal
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from tieout.connectors.files.copies import Copy
from tieout.connectors.statements.snapshot import StatementSnapshot
from tieout.connectors.statements.statement import Balance, Line, Statement
from tieout.errors import ControlError
from tieout.evidence.records.inventory import InputFile

_OPENING, _CLOSING = ("OPBD", "PRCD"), ("CLBD",)
_INTERIM = "ITBD"  # in place of either, on a page of a long statement
_OF_A_PAGE = "INTM"  # a subtype of either, which says the same
_FALSE = ("false", "0")
_NOT_GIVEN = ("NOTPROVIDED", "NONREF")


class Camt053Snapshot(StatementSnapshot):
    format = "camt053"

    def read(self, file: Copy) -> tuple[list[Statement], InputFile, list[str]]:
        statements: list[Statement] = []
        lines: list[Line] = []
        unbooked, entries, page, is_last = [], 0, 1, True
        for element in _ended(file):
            place = f"statement {len(statements) + 1} of {file.name}"
            try:
                if element.tag == "GrpHdr":
                    page = int(_text(element, "MsgPgntn/PgNb") or 1)
                    is_last = _text(element, "MsgPgntn/LastPgInd") not in _FALSE
                elif element.tag == "Stmt":
                    statements.append(_statement(element, place, page, lines))
                    lines = []
                elif (status := _text(element, "Sts/Cd", "Sts/Prtry", "Sts") or "BOOK") == "BOOK":
                    lines.append(_line(element))
                else:
                    unbooked.append({"entry": entries + 1, "why": f"its status is {status}, so it is not booked"})
            except ValueError as error:
                place = f"entry {entries + 1} of {file.name}" if element.tag == "Ntry" else place
                raise ControlError(f"{place}: {error}. Get it from the bank again") from None
            entries += element.tag == "Ntry"
            element.clear()
        if statements:
            statements[0] = replace(statements[0], follows_page=page - 1)
            statements[-1] = replace(statements[-1], ends_page=0 if is_last else page)
        notes = (
            [f"{len(unbooked):,} of the entries in {file.name} are not booked, and were left out"] if unbooked else []
        )
        return statements, InputFile.of(file.record, entries=entries, omitted_entries=unbooked), notes


def _ended(file: Copy) -> Iterator[Element]:
    """The elements that are read whole, with no namespace in their tags."""
    try:
        with file.path.open("rb") as stream:
            for _, element in iterparse(stream, forbid_dtd=True):
                element.tag = element.tag.rpartition("}")[2]
                if element.tag in ("Rpt", "Ntfctn"):
                    raise ControlError(f"{file.name} is a camt.052 or camt.054, and no statement: get the camt.053")
                if element.tag in ("GrpHdr", "Ntry", "Stmt"):
                    yield element
    except DefusedXmlException:
        raise ControlError(f"{file.name} has a DOCTYPE, which no camt.053 has: get it from the bank again") from None
    except (ParseError, LookupError, ValueError) as error:
        raise ControlError(f"{file.name} cannot be read as XML ({error}): check `type`, or get it again") from None


def _texts(element: Element, *paths: str) -> list[str]:
    found = ((each.text or "").strip() for path in paths for each in element.iterfind(path))
    return [text for text in found if text and text not in _NOT_GIVEN]


def _text(element: Element, *paths: str) -> str | None:
    return next(iter(_texts(element, *paths)), None)


def _day(element: Element, name: str) -> date | None:
    """Read the date as the bank writes it, in the bank's own zone."""
    text = _text(element, f"{name}/Dt", f"{name}/DtTm")
    return date.fromisoformat(text[:10]) if text else None


def _amount(element: Element) -> tuple[Decimal, str]:
    """CdtDbtInd is the direction of the booking itself, also where that reverses another."""
    amount, direction = element.find("Amt"), _text(element, "CdtDbtInd")
    text = _text(element, "Amt") or ""
    if amount is None or not amount.get("Ccy") or not re.fullmatch(r"(?=.*[0-9])\+?[0-9]{0,18}(\.[0-9]{0,5}0*)?", text):
        raise ValueError("it has no Amt with a currency and an unsigned number")
    if direction not in ("CRDT", "DBIT"):
        raise ValueError("it has no CdtDbtInd of CRDT or DBIT")
    return Decimal(text).copy_negate() if direction == "DBIT" else Decimal(text), amount.attrib["Ccy"]


def _line(entry: Element) -> Line:
    amount, currency = _amount(entry)
    details = entry.findall("NtryDtls/TxDtls")
    one = details[0] if len(details) == 1 else Element("none")
    paid = amount.is_signed() != (_text(entry, "RvslInd") in ("true", "1"))
    party = f"RltdPties/{'Cdtr' if paid else 'Dbtr'}"
    creditors = _text(one, "RmtInf/Strd/CdtrRefInf/Ref")
    batches = {_text(each, "Refs/PmtInfId") for each in details}
    references = (
        _text(one, "Refs/EndToEndId"),
        creditors,
        _text(entry, "NtryDtls/Btch/PmtInfId"),
        batches.pop() if len(batches) == 1 else None,
        _text(entry, "AcctSvcrRef", "NtryRef"),
        _text(one, "Refs/AcctSvcrRef"),
    )
    words = _texts(one, "RmtInf/Ustrd") or _texts(one, "AddtlTxInf") or _texts(entry, "AddtlNtryInf")
    return Line(
        _day(entry, "BookgDt"),
        _day(entry, "ValDt"),
        amount,
        currency,
        next(filter(None, references), None),
        _text(one, f"{party}/Nm", f"{party}/Pty/Nm"),
        " ".join(words) or None,
        creditors,
    )


def _is_of_a_page(balance: Element) -> bool:
    return _OF_A_PAGE in _texts(balance, "Tp/SubTp/Cd", "Tp/SubTp/Prtry")


def _statement(element: Element, place: str, page: int, lines: list[Line]) -> Statement:
    balances = [(_text(each, "Tp/CdOrPrtry/Cd", "Tp/Cd"), each) for each in element.iterfind("Bal")]
    interim = [each for code, each in balances if code == _INTERIM]

    def balance(codes: tuple[str, ...], at: int, what: str) -> Balance:
        own = [each for wanted in codes for code, each in balances if code == wanted]
        own = [each for each in own if not _is_of_a_page(each)] or own
        found = own[at] if own and len(codes) == 1 else own[0] if own else interim.pop(at) if interim else None
        if found is None or not (day := _day(found, "Dt")):
            raise ValueError(
                f"it has no dated {what} balance ({' or '.join(codes)}), so its lines cannot be proved whole"
            )
        is_last_page = _text(element, "StmtPgntn/LastPgInd") not in _FALSE
        is_first_page = int(_text(element, "StmtPgntn/PgNb") or 1) <= 1
        is_an_end = bool(own) and not _is_of_a_page(found) and (is_last_page if at else is_first_page)
        return Balance(day, *_amount(found), interim=not is_an_end)

    account = _text(element, "Acct/Id/IBAN", "Acct/Id/Othr/Id", "Acct/Id/PrtryAcct/Id", "Acct/Id/BBAN")
    if not account:
        raise ValueError("it names no account")
    number = _text(element, "ElctrncSeqNb", "LglSeqNb")
    return Statement(
        place,
        account,
        int(number) if number and number.isdecimal() else None,
        int(_text(element, "StmtPgntn/PgNb") or page),
        balance(_OPENING, 0, "opening"),
        balance(_CLOSING, -1, "closing"),
        lines,
    )
