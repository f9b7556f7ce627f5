"""Digests of a day's rows, of its unmatched rows, and of the matches that join it to another day.

Each is alike on either engine and in any order of the rows: it adds up three 60-bit pieces of each row's SHA-256.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from tieout.control.matching import BY_HAND
from tieout.diff.workbench import Workbench
from tieout.matching.terms import Terms
from tieout.model.discrepancy import Class
from tieout.model.period import day_label

_PIECES, _DIGITS = 3, 15


def summed(terms: Terms, rows: str, groups: str, parts: Sequence[str], more: str = "") -> str:
    """A query that gives each group its rows `n`, the sums `h0` to `h2` of the hashed parts, and any `more`."""
    dialect = terms.dialect
    hashed = dialect.sha256(dialect.json_array([f"CAST({part} AS STRING)" for part in parts]))
    pieces = (dialect.from_hex(f"SUBSTR(hashed, {1 + at * _DIGITS}, {_DIGITS})") for at in range(_PIECES))
    named = ", ".join(f"{piece} AS piece_{at}" for at, piece in enumerate(pieces))
    sums = ", ".join(f"CAST({dialect.large_sum(f'piece_{at}')} AS STRING) AS h{at}" for at in range(_PIECES))
    with_pieces = f"SELECT *, {named} FROM (SELECT *, {hashed} AS hashed FROM {rows})"
    return f"SELECT {groups}, COUNT(*) AS n, {sums}{more} FROM ({with_pieces}) GROUP BY {groups}"


def digest_of(groups: Iterable[Mapping[str, str | int]], salt: bytes = b"") -> str:
    """Make one digest of some groups that `summed` gave. One that covers more than the clear cells needs `salt`."""
    figures = [[int(group[name]) for name in ("n", *(f"h{at}" for at in range(_PIECES)))] for group in groups]
    return hashlib.sha256(salt + repr(list(map(sum, zip(*figures, strict=True)))).encode()).hexdigest()[:32]


def links(bench: Workbench, terms: Terms, matched: str) -> dict[str, dict[str, str]]:
    """Digest the matches between days. For each two days: how many rows of the one are in a match that was settled on
    the other, and their digest.

    The runs of both days must give the same. Which rule made a match is no part of it.
    """
    anchor = f"IF(rule = '{BY_HAND}', match_id, SUBSTR(match_id, LENGTH(rule) + 2))"
    query = summed(terms, f"(SELECT * FROM {matched} WHERE shown)", "day, settled_on", ["side", "key", "day", anchor])
    pairs = defaultdict(list)
    for group in bench.fetch(query).to_pylist():
        for pair in {(str(group["day"]), group["settled_on"]), (group["settled_on"], str(group["day"]))}:
            pairs[pair].append(group)
    found = defaultdict[str, dict[str, str]](dict)
    for (day, other), groups in sorted(pairs.items()):
        found[day][other] = f"{sum(group['n'] for group in groups)}:{digest_of(groups)}"
    return found


def failures(bench: Workbench, terms: Terms, left: str) -> dict[str, str]:
    """Digest, for each day, the reported rows that are unmatched and not in transit."""
    rows = f"(SELECT * FROM {left} WHERE reported AND class != '{Class.IN_TRANSIT}')"
    query = summed(terms, rows, "day", ["side", "key", "class", "currency", terms.amount_text])
    return {day_label(str(group["day"])): digest_of([group]) for group in bench.fetch(query).to_pylist()}
