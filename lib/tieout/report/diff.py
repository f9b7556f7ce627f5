"""The result of `tieout diff`, and its words: the same on a terminal and in Markdown."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from tieout.evidence.records.books import Amounts
from tieout.model.bridge import Line
from tieout.model.discrepancy import Class, Discrepancy
from tieout.model.numbers import grouped
from tieout.model.record import Money, Record
from tieout.model.verdict import Status
from tieout.model.words import counted
from tieout.report.cells import differing_cells

_LINES = 12
_MARKDOWN_CHARACTERS = 60_000  # GitHub refuses a comment of more than 65,536


class Difference(Record):
    OF_THE_RUN: ClassVar[tuple[str, ...]] = (
        "headline", "source_rows", "target_rows", "amount_delta", "amounts", "discrepancies", "bridge",
        "engine",
    )  # fmt: skip

    status: Status
    headline: str | None
    source: str
    target: str
    source_rows: int
    target_rows: int
    amount_delta: Money | None
    amounts: tuple[Amounts, ...]
    discrepancies: dict[Class, int]
    bridge: tuple[Line, ...]
    engine: str
    key: tuple[str, ...]
    columns: tuple[str, ...]
    lost_columns: tuple[str, ...]  # of the source, that the target lacks
    assumed: tuple[str, ...]  # what it guessed about how the tables correspond
    warnings: tuple[str, ...]
    rows: tuple[Discrepancy, ...]  # the largest few

    @property
    def verdict(self) -> str:
        count = sum(self.discrepancies.values())
        lost = f" The target lacks {', '.join(self.lost_columns)}." if self.lost_columns else ""
        if not count and (self.status is Status.PASS or lost):
            return f"All {self.source_rows:,} rows agree, in the {len(self.columns)} columns that were compared.{lost}"
        return (self.headline or f"{counted(count, 'row differs', 'rows differ')}.") + lost

    def tables(self) -> Iterator[list[dict[str, str]]]:
        """The totals, the causes and the largest rows, each by its headings."""
        counts = (self.source_rows, self.target_rows, self.target_rows - self.source_rows)
        totals = [("rows", *(f"{count:,}" for count in counts))]
        totals += [
            ("sum", *(grouped(value, each.currency) for value in (each.source, each.target, each.delta)))
            for each in self.amounts[:_LINES]
        ]
        yield [dict(zip(("total", "source", "target", "difference"), row, strict=True)) for row in totals]
        causes = [
            {"class": line.class_, "cause": line.cause, "column": line.columns, "segment": line.segment or ""}
            | {"rows": f"{line.rows:,}", "net": grouped(line.net, line.currency) if self.amounts else ""}
            for line in self.bridge[:_LINES]
        ]
        rows = [{"key": row.key or "NULL", "class": row.class_, "cells": differing_cells(row)} for row in self.rows]
        for table in filter(None, (causes, rows)):
            yield [{name: row[name] for name in row if any(each[name] for each in table)} for row in table]


def markdown(found: Difference) -> str:
    """Write the result as a comment for a pull request."""
    mark = "⚠️ The rows agree, with warnings" if found.warnings else "✅ No difference"
    mark = mark if found.status is Status.PASS else "❌ The tables differ"
    sides = f"{_text(found.source)} against {_text(found.target)}, by the key {_text(', '.join(found.key))}."
    notes = [
        *(f"- Assumed: {_text(each)}" for each in found.assumed),
        *(f"- ⚠️ {_text(each)}" for each in found.warnings),
    ]
    first, *others = map(_table, found.tables())
    text = "\n\n".join(filter(None, [f"### {mark}", _text(found.verdict), sides, first, "\n".join(notes), *others]))
    cut = text[:_MARKDOWN_CHARACTERS].rpartition("\n")[0] + "\n\n… and more: use `--json`."
    return text if len(text) <= _MARKDOWN_CHARACTERS else cut


def _table(rows: Sequence[Mapping[str, str]]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(map(_text, row.values()) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _text(text: str) -> str:
    """Data stays text: it opens no markup, ends no cell, and mentions nobody."""
    escaped = re.sub(r"[\\`*\[\]<>|~&$!]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])", r"\\\g<0>", " ".join(text.split()))
    return re.sub(r"[@#]|:(?=//)|(?<=www)\.", lambda found: f"{found[0]}&#8203;", escaped)
