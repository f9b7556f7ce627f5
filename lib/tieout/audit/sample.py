"""Draws the days, items or matches of a month or a quarter that an auditor will test."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from enum import StrEnum
from pathlib import Path

from tieout.audit.sampled_matches import SampledMatch, sampled_matches
from tieout.audit.verify_pack import keyring_of, verify_pack
from tieout.errors import ControlError, EvidenceError
from tieout.evidence.pack import Pack
from tieout.evidence.reader import EvidenceReader
from tieout.history.days import due_days
from tieout.history.history import History
from tieout.history.items import Item, Selection
from tieout.history.period_status import PeriodStatus
from tieout.history.quarter import as_packed, items_in
from tieout.history.sampling import drawn
from tieout.history.status import each_day
from tieout.model.period import Period
from tieout.model.record import Record
from tieout.model.verdict import Validity
from tieout.tables.sealed import SealedContents

_Drawn = tuple[PeriodStatus, ...] | tuple[Item, ...] | tuple[SampledMatch, ...]


class Population(StrEnum):
    DAYS = "days"
    ITEMS = "items"
    MATCHES = "matches"


class Sample(Record):
    quarter: str
    of_: Population
    seed: str
    checkpoint: str  # the same seed gives the same sample at this head of the chain
    population: int
    drawn: _Drawn


def sample(
    history: History, evidence: EvidenceReader, quarter: Period, of: Population, size: int, seed: str, moment: datetime
) -> Sample:
    if not history.runs:
        raise ControlError("the control has no run yet, so there is nothing to sample")
    population = 0

    def every_item() -> Iterator[Item]:
        nonlocal population
        for population, item in enumerate(items_in(history, quarter, moment, Selection()), 1):  # noqa: B007
            yield item

    found: _Drawn
    if of is Population.DAYS:
        days = each_day(history, due_days(history, moment, quarter.first, quarter.last), moment)
        population, found = len(days), tuple(drawn(days, lambda day: day.period, size, seed))
    elif of is Population.MATCHES:
        population, found = sampled_matches(history, evidence, quarter, size, seed)
    else:
        found = tuple(drawn(every_item(), lambda item: f"{item.run_id}|{item.key or ''}", size, seed))
    return Sample(
        quarter=quarter.label,
        of_=of,
        seed=seed,
        checkpoint=str(evidence.chain.head),
        population=population,
        drawn=found,
    )


def sample_of_a_pack(file: Path, key_files: Sequence[Path], of: Population, size: int, seed: str) -> Sample:
    """Draw from the pack's own month or quarter, with nothing but a key."""
    if (result := verify_pack(file, key_files, None)).status is not Validity.VALID:
        raise EvidenceError(f"{file} does not verify ({result.findings[0].problem}): see `tieout verify --pack`")
    pack, keyring = Pack(file), keyring_of(key_files)
    index = pack.index(keyring)
    reader, period = EvidenceReader(pack, keyring, index.control_id), Period.audited(index.quarter, index.timezone)
    history = as_packed(History(index.calendar, reader.entries, SealedContents(reader)), period)
    return sample(history, reader, period, of, size, seed, index.as_of)
