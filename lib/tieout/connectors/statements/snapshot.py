"""Bank statements as a side: one row for each booked line."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal
from typing import ClassVar

import pyarrow as pa

from tieout.connectors.files.copies import Copy
from tieout.connectors.files.formats import require_format
from tieout.connectors.files.listing import some
from tieout.connectors.files.snapshot import ParsedSnapshot
from tieout.connectors.statements.settings import StatementOptions
from tieout.connectors.statements.statement import (
    DECIMALS,
    Statement,
    balances_of,
    by_account,
    checked,
    daily_balances,
    gaps_in,
    line_ids,
    lines_outside,
    missing_pages,
    movements,
    with_booking_days,
)
from tieout.errors import ControlError
from tieout.evidence.records.inventory import Gap, InputFile
from tieout.model.stated_balances import StatedBalances

MAX_STATEMENT_BYTES = 256 * 2**20
_ROWS_PER_GROUP = 50_000
_SCHEMA = pa.schema(
    [
        ("id", pa.string()),
        *((name, pa.date32()) for name in ("booked_on", "valued_on")),
        ("amount", pa.decimal128(18 + DECIMALS, DECIMALS)),
        *((name, pa.string()) for name in ("currency", "reference", "counterparty", "text", "creditor_reference")),
        ("account", pa.string()),
    ]
)


class StatementSnapshot(ParsedSnapshot):
    format: ClassVar[str]
    settings: StatementOptions

    @abstractmethod
    def read(self, file: Copy) -> tuple[list[Statement], InputFile, list[str]]:
        """The file's statements, its record, and any notes."""

    def parse(self, files: Sequence[Copy]) -> None:
        for file in files:
            # Text that shows no format at its start may have a long preamble, so the reader decides.
            require_format(self.format if file.format == "csv" else file.format, self.format, file.name)
            if file.record.bytes > MAX_STATEMENT_BYTES:
                raise ControlError(f"{file.name} is over 256 MiB: ask the bank for smaller files")
        self.offer(_SCHEMA, self._tables(files))

    def _tables(self, files: Sequence[Copy]) -> Iterator[pa.Table]:
        seen: dict[str, Statement] = {}
        moved: dict[str, dict[date, Decimal]] = {}
        records, notes, rows, outside, slack = [], [], [], list[Gap](), self.settings.days_outside or 0
        for file in files:
            statements, record, own_notes = self.read(file)
            if not statements:
                raise ControlError(f"{file.name} holds no {self.format} statement: check `type`, or leave the file out")
            records.append(InputFile.of(record, statements=len(statements), rows=sum(len(s.lines) for s in statements)))
            notes += own_notes
            for statement in (with_booking_days(checked(each), slack) for each in statements):
                outside += lines_outside(statement, slack)
                if twin := seen.get(statement.content):
                    raise ControlError(f"{statement.place} is the same statement as {twin.place}: remove one")
                seen[statement.content] = replace(statement, lines=())
                moved[statement.content] = movements(statement)
                rows += [
                    {"id": own, "account": statement.account, **vars(line)}
                    for own, line in zip(line_ids(statement), statement.lines, strict=True)
                ]
            if len(rows) >= _ROWS_PER_GROUP or file is files[-1]:
                yield pa.Table.from_pylist(rows, _SCHEMA)
                rows = []
        accounts = by_account(list(seen.values())).items()
        self.record(accounts=[balances_of(*each) for each in accounts])
        closed, between = self.settings.closed_accounts or (), self.settings.days_between
        self.stated = StatedBalances([daily_balances(own, moved) for _, own in accounts], closed, between, slack)
        gaps = [*missing_pages(list(seen.values())), *(gap for each in accounts for gap in gaps_in(*each))]
        self.account(records, some(notes), [*gaps, *outside])
