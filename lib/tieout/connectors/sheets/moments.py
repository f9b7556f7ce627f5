"""Reads a sheet's column of dates or timestamps."""

import re
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time
from functools import reduce
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from tieout.connectors.sheets.columns import Reader
from tieout.connectors.sheets.settings import SheetOptions
from tieout.connectors.sheets.spelling import Cell, Cells, Spelling, distinct, shapes_of
from tieout.errors import ControlError
from tieout.model import cells as written
from tieout.model.plan import Kind

_CLOCK = re.compile(
    r"(?<=.)(?<! at)[ T]99:99(:99(\.9{1,6})?)?(?P<offset>Z|[-+]99(:?99)?)?$"
)  # a shape's end that Arrow reads
_NANOS = r"(?P<micros>:[0-9]{2}:[0-9]{2}[.,][0-9]{6})(?P<finer>[0-9]{1,3})0*(?P<end>[^0-9]|$)"
_ZONELESS, _INSTANT = pa.timestamp("us"), pa.timestamp("us", "UTC")


def date_spelling(given: str | None, settings: SheetOptions) -> Spelling[date]:
    def refuse(cell: Cell, ruled_out: str) -> ControlError:
        words = "`language` for a month's name, `timezone` for a zone's, " * bool(re.search(r"[^\W\d]{3}", cell.text))
        return cell.problem(
            f", which is not a date{ruled_out}. Fix the cell; or see the settings `date_order`, {words}"
            "`null_values` and, for closing rows, `footer_rows`",
            {"footer_rows": 1},
        )

    return Spelling("date_order", [given] if given else list(written.DATE_ORDERS), settings.moment, refuse)


class MomentReader(Reader):
    """A column is of dates until a cell has a time, and zoneless until a cell has an offset."""

    def __init__(self, heading: str, kind: Kind, spelling: Spelling[date], settings: SheetOptions) -> None:
        super().__init__(heading)
        self._spelling, self._zone, self._moment = spelling, settings.timezone, settings.moment
        self._timed = self._zoned = self._has_nanos = False
        self._is_empty, self._kind = True, kind

    def read(self, cells: Cells, texts: Mapping[str, pa.Array]) -> list[pa.Array]:
        """The clock times, in UTC where `zoned`; which are; and their digits past the microseconds."""
        own, finer = cells.texts, pa.nulls(len(cells.texts), pa.string())
        shapes, indices = distinct(shapes_of(own))
        self._is_empty &= not shapes
        if any(re.search(_NANOS, shape) or "9" * 10 in shape for shape in shapes):
            finer = pc.utf8_rtrim(pc.struct_field(pc.extract_regex(own, _NANOS), "finer"), "0")
            finer = pc.if_else(pc.equal(finer, ""), None, finer)
            self._has_nanos |= finer.null_count < len(finer)
            own = pc.replace_substring_regex(own, _NANOS, r"\1\3")
            shapes, indices = distinct(shapes_of(own))
        ends = [(len(found[0]), bool(found["offset"])) if (found := _CLOCK.search(s)) else (0, False) for s in shapes]
        parts = []
        for end in dict.fromkeys(ends or [(0, False)]):
            chosen = pa.array([each == end for each in ends], pa.bool_()).take(indices)
            some = own if len(set(ends)) == 1 else pc.if_else(chosen, own, None)
            parts.append(self._day_and_clock(cells, some, *end) if end[0] else self._whole(cells, some))
        return [*(reduce(pc.coalesce, each) for each in zip(*parts, strict=True)), finer]

    def _whole(self, cells: Cells, own: pa.Array) -> tuple[pa.Array, pa.Array]:
        samples, indices = distinct(own)
        values = self._spelling.read(samples, self._moment, cells.first(indices))
        self._timed |= any(isinstance(value, datetime) for value in values)
        moments = [value if isinstance(value, datetime) else datetime.combine(value, time()) for value in values]
        zoned = [moment.tzinfo is not None for moment in moments]
        self._zoned |= any(zoned)
        return pa.array(moments, _ZONELESS).take(indices), pa.array(zoned, pa.bool_()).take(indices)

    def _day_only(self, text: str, order: str) -> date | None:
        value = self._moment(text, order)
        return None if isinstance(value, datetime) else value

    def _day_and_clock(self, cells: Cells, own: pa.Array, length: int, zoned: bool) -> tuple[pa.Array, pa.Array]:
        """Days are few, so each is parsed once."""
        samples, indices = distinct(pc.utf8_replace_slice(own, -length, 2**30, ""))
        days = pa.array(self._spelling.read(samples, self._day_only, cells.first(indices)), pa.date32()).cast(_ZONELESS)
        try:
            clocks = pc.utf8_replace_slice(own, 0, 1 - length, "1970-01-01T").cast(_INSTANT if zoned else _ZONELESS)
        except pa.ArrowInvalid:
            return self._whole(cells, own)  # which names the cell
        self._timed, self._zoned = True, self._zoned or zoned
        moments = pc.add(days.take(indices), clocks.view(pa.duration("us")))
        return moments, pc.if_else(own.is_valid(), zoned, pa.scalar(None, pa.bool_()))

    @property
    def types(self) -> list[pa.DataType]:
        timed = self._timed or (self._is_empty and self._kind is Kind.TIMESTAMP)
        own = _INSTANT if self._zoned else _ZONELESS if timed else pa.date32()
        return [own, pa.string()] if self._has_nanos else [own]

    def finished(self, arrays: Sequence[pa.Array]) -> list[pa.Array]:
        moments, zoned, finer = arrays
        if self._zoned and self._zone != "UTC" and not pc.all(zoned, min_count=0).as_py():
            zone = ZoneInfo(self._zone)
            local = [each and each.replace(tzinfo=zone) for each in pc.if_else(zoned, None, moments).to_pylist()]
            moments = pc.coalesce(pa.array(local, _INSTANT), moments.cast(_INSTANT))
        return super().finished([moments, finer][: len(self.types)])
