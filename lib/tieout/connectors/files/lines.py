"""Keeps the account of a file's lines."""

from collections import Counter

from tieout.evidence.records.inventory import InputFile, Omission

EMPTY = "empty"
_MOST_LISTED = 1000  # stretches for each reason. Further ones are counted


class Lines:
    def __init__(self) -> None:
        self.rows = self.total = 0
        self._counts: Counter[str] = Counter()
        self._stretches: dict[str, list[list[int]]] = {}

    def omit(self, first: int, last: int, why: str) -> None:
        self._counts[why] += last - first + 1
        stretches = self._stretches.setdefault(why, [])
        if stretches and stretches[-1][1] + 1 == first:
            stretches[-1][1] = last
        elif len(stretches) < _MOST_LISTED:
            stretches.append([first, last])

    def record(self, file: InputFile, **facts: object) -> InputFile:
        omitted = sorted((first, last, why) for why, own in self._stretches.items() for first, last in own)
        return InputFile.of(
            file,
            rows=self.rows,
            lines=self.total,
            omitted_lines=dict(self._counts),
            omitted=[Omission(first_line=first, last_line=last, why=why) for first, last, why in omitted],
            **facts,
        )
