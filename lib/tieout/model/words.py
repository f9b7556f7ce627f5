"""Small pieces of the sentences that people read."""

from collections.abc import Sequence


def counted(count: int, one: str, several: str | None = None) -> str:
    """For example: "1 row", "2,000 rows"; or, with both forms given, "1 row is" and "2 rows are"."""
    return f"{count:,} {one if count == 1 else several or f'{one}s'}"


def listed_in_words(names: Sequence[str], most: int = 5) -> str:
    """For example: "DE, AT and CH", or "a, b and 7 more"."""
    shown = [*names[: most - 1], f"{len(names) - most + 1:,} more"] if len(names) > most else names
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def in_plain_words(name: str) -> str:
    """For example, "Missing in target" for `missing_in_target`."""
    return name.replace("_", " ").capitalize()
