"""Small pieces of the sentences that people read."""

import difflib
from collections.abc import Iterable, Sequence


def counted(count: int, one: str, several: str | None = None) -> str:
    """Write a count with its noun: "1 row", "2,000 rows"; or, with both forms given, "1 row is" and "2 rows are"."""
    return f"{count:,} {one if count == 1 else several or f'{one}s'}"


def listed_in_words(names: Sequence[str], most: int = 5) -> str:
    """Write a list: "DE, AT and CH", or "a, b and 7 more"."""
    shown = [*names[: most - 1], f"{len(names) - most + 1:,} more"] if len(names) > most else names
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def in_plain_words(name: str) -> str:
    """Turn a name such as `missing_in_target` into "Missing in target"."""
    return name.replace("_", " ").capitalize()


def did_you_mean(name: str, known: Iterable[str]) -> str | None:
    """The question to put in a message, or None if no known name is close."""
    by_folded = {each.casefold(): each for each in known}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f"did you mean {by_folded[close[0]]!r}?" if close else None
