"""A pattern means the same in each system, and is refused if it might not."""

import re

import pytest

from tieout.model.patterns import portable

PATTERNS = [
    "INV-[0-9]+",
    r"(?i)inv[- ]?(\d{2,5})",
    r"\b(?:RE|RG|INV)-\d+\b",
    r"EREF\+(\S+)",
    r"^([^/\]]+)/",
    r"([0-9]+)$",
    r"Nr\.(?: +(\w+))?",
    r"'([ä\\]+)",
]
TEXTS = [
    "Rechnung INV-777/INV-1",
    "inv 1234567",
    "XRE-1 RG-22x INV-3.",
    "EREF+a'b%\\c d",
    "12\n",
    "ÄINV-٣ INV-4",
    "a]/b 99",
    "Nr. 17 'ä\\ä",
    "Nr.",
    None,
]


def expected(pattern, text):
    found = text and re.search(pattern.replace("$", r"\Z"), text, re.ASCII)
    return found[min(1, found.re.groups)] if found else None


@pytest.mark.parametrize("kind", ["postgres", "mysql", "mariadb", "snowflake", "delta"])
@pytest.mark.by_default("embedded")
def test_each_system_finds_what_python_does(either_lab, tables, kind):
    patterns = PATTERNS[:-1] if kind == "snowflake" else PATTERNS  # its stand-in halves a pattern's backslashes
    found = [(at, *(expected(pattern, text) for pattern in patterns)) for at, text in enumerate(TEXTS)]
    assert all(any(column) for column in zip(*found, strict=True))
    names = {f"p{at}": pattern for at, pattern in enumerate(patterns)}
    texts = tables.make({"id": "bigint", "note": "text"}, list(enumerate(TEXTS)))
    columns = {name: {"source": "note", "source_pattern": pattern} for name, pattern in names.items()}
    truth = either_lab.source.make({"id": "bigint"} | dict.fromkeys(names, "text"), found)
    outcome = either_lab.control(texts, truth, columns={"id": None} | columns)("full")
    assert outcome.code == 0, outcome.err or either_lab.rows(outcome)


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("(a+)+b", "repeats a group"),
        ("INV-(.*)/", "could also take what follows"),
        (r"\d+\d+x", "could also take what follows"),
        ("RE|REF", "start of another"),
        ("a+?", "lazy"),
        (r"(a)\1", "back-reference"),
        ("(?=a)a", "look-around"),
        ("[0-9]*", "matches nothing at all"),
        ("a{300}", "counts past"),
        (r"\b-1", "beside a letter"),
        ("INV-(", "not a regular expression"),
        ("[[:digit:]]+", "not a regular expression"),
    ],
)
def test_one_that_could_be_read_in_two_ways_is_refused(pattern, words):
    with pytest.raises(ValueError, match=words):
        portable(pattern)
