"""The kinds of control that the simulation plays."""

from dataclasses import dataclass

TOLERANCE, SUM_CAP, MONTH_CAP = 1, 1, 1  # of a row, a day and a month


@dataclass(frozen=True)
class Kind:
    matching: bool = False
    files: bool = False  # the source is a CSV file that holds all days
    stamps: bool = False  # no earlier day is read whole: only the source's `updated_at` tells of a change
    balances: bool = False  # under `matching`: each line of the source has the balance after it
    summary: bool = False  # the source has two rows of detail for each of its rows
    repeats: bool = False
    tolerance: bool = False
    samples: bool = False  # the control begins with a sample, and may be edited to compare every row
    accepts: bool = False  # someone accepts items
    arrivals: tuple[str, ...] = ()  # the sides that have `arrived_at`
    restamps: bool = False  # the loader overwrites `arrived_at` whenever it updates a row


KINDS = {
    "keyed": Kind(),
    "matching": Kind(matching=True),
    "files": Kind(files=True),
    "stamps": Kind(stamps=True),
    "tolerance": Kind(tolerance=True),
    "matching files": Kind(matching=True, files=True),
    "arrivals": Kind(arrivals=("target",), accepts=True),
    "matching acceptances": Kind(matching=True, accepts=True),
    "samples": Kind(samples=True),
    "repeats": Kind(repeats=True, accepts=True),
    "restamps": Kind(arrivals=("source", "target"), restamps=True, tolerance=True),
    "balances": Kind(matching=True, balances=True),
    "summary": Kind(summary=True),
}
