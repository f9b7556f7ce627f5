"""When a control's days start, close and fall due."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Literal

from tieout.model.period import Period, parse_day

# Whether a control has a `stream` section: `also` beside a `period`, or `only`, so that no daily run is possible.
Streaming = Literal["also", "only"] | None


@dataclass(frozen=True)
class Calendar:
    zone: str = "UTC"
    close_out: timedelta = timedelta(hours=4)
    starts_on: date | None = None
    streaming: Streaming = None
    dated: bool = True  # whether its rows have a `period`

    def period(self, label: str) -> Period | None:
        """The period that has this label, or None for the whole table."""
        return Period.parse(label, self.zone)

    def last_closed_day(self, moment: datetime) -> Period:
        return Period.last_closed_day(moment, self.zone, self.close_out)

    def day(self, text: str | None, moment: datetime, hour: int | None = None) -> Period:
        """The day that `text` names, or else the last one that has closed."""
        return Period.day(self.last_closed_day(moment).first if text is None else parse_day(text), self.zone, hour)
