r"""The regular expressions that find a reference inside a text, as `source_pattern` does.

Five regex engines may run one, and they choose differently where a text can be read in two ways. Some then also try
every way, which can take for ever. So a pattern is accepted only if each next character decides how it goes on:
`INV-([0-9]+)/` is, and `INV-(.*)/` is not, since `.*` could take the slash too. It is then written out again in the
syntax that all of them share.
"""

import re
import string
import sys
import warnings
from dataclasses import dataclass
from itertools import combinations
from re import _parser  # type: ignore[attr-defined]
from typing import Any

END_OF_TEXT = r"\z"  # in Java, ICU and PCRE, $ also matches before a last line break
MAX_LENGTH, _MOST_REPEATS, _MOST_GROUPS = 200, 255, 9
_Ranges = tuple[tuple[int, int], ...]  # of code points, with both ends
_Node = tuple[Any, Any]  # as Python's own parser gives it


def _ranges(characters: str) -> _Ranges:
    return tuple((ord(each), ord(each)) for each in characters)


_WORD = ((48, 57), (65, 90), (95, 95), (97, 122))
_CATEGORIES = {"DIGIT": ((48, 57),), "WORD": _WORD, "SPACE": _ranges(" \t\r\n")}
_END = ((-1, -1),)  # stands for the end of the text


@dataclass(frozen=True)
class PortablePattern:
    body: str
    group: int  # the group that holds the reference
    at_the_end: str | None = None  # None, or else the one other thing that may follow besides the text's end

    def text(self, end_of_text: str) -> str:
        """Spell it for a system that writes the very end of a text so."""
        if self.at_the_end is None:
            return self.body
        return f"{self.body}({self.at_the_end}|{end_of_text})" if self.at_the_end else self.body + end_of_text


def portable(pattern: str) -> PortablePattern:
    """Raise ValueError, with what to change, unless the pattern means the same everywhere."""
    if len(pattern) > MAX_LENGTH:
        raise ValueError(f"a pattern has at most {MAX_LENGTH} characters")
    try:
        with warnings.catch_warnings(action="error"):
            parsed = _parser.parse(pattern)
    except (re.error, FutureWarning, OverflowError) as error:
        raise ValueError(f"it is not a regular expression ({error}): write one such as INV-[0-9]+") from None
    if parsed.state.flags & ~(re.IGNORECASE | re.UNICODE | re.ASCII):
        raise ValueError("its only flag can be (?i)")
    if not parsed.getwidth()[0]:
        raise ValueError("it also matches nothing at all: make it need a character, with + in place of *")
    nodes, writer = list(parsed), _Writer(bool(parsed.state.flags & re.IGNORECASE))
    start, end = (str(nodes.pop(at)[1]) if str(nodes[at][0]) == "AT" else None for at in (0, -1))
    if start not in (None, "AT_BEGINNING", "AT_BOUNDARY") or end not in (None, "AT_END", "AT_BOUNDARY"):
        raise ValueError(r"it may start with ^ or \b, and end with $ or \b")
    edges = ((start, writer.first(nodes, ())), (end, writer.first(_reversed(nodes), ())))
    if any(kind == "AT_BOUNDARY" and _overlap(own, _other_than(_WORD)) for kind, own in edges):
        raise ValueError(r"\b must stand beside a letter or a digit")
    gap = _class(_other_than(_WORD))
    before = {None: "", "AT_BEGINNING": "^", "AT_BOUNDARY": f"(^|{gap})"}[start]
    writer.groups = whole = 2 if start == "AT_BOUNDARY" else 1
    body = writer.sequence(nodes, _other_than(_WORD) if end == "AT_BOUNDARY" else _END)
    if writer.wanted > _MOST_GROUPS:
        raise ValueError("too many groups and alternatives come before its first group: leave some out")
    return PortablePattern(
        f"{before}({body})", writer.wanted or whole, {None: None, "AT_END": "", "AT_BOUNDARY": gap}[end]
    )


class _Writer:
    def __init__(self, any_case: bool) -> None:
        self._any_case, self.groups, self.wanted = any_case, 0, 0

    def sequence(self, nodes: list[_Node], follows: _Ranges) -> str:
        """`follows` are the characters that may come after these nodes."""
        return "".join(self._node(node, self.first(nodes[at + 1 :], follows)) for at, node in enumerate(nodes))

    def first(self, nodes: list[_Node], follows: _Ranges) -> _Ranges:
        """Return the characters with which the nodes, and what follows them, may start."""
        if not nodes:
            return follows
        (kind, value), rest = nodes[0], self.first(nodes[1:], follows)
        match str(kind):
            case "MAX_REPEAT":
                return self.first(list(value[2]), rest) + (() if value[0] else rest)
            case "SUBPATTERN":
                return self.first(list(value[3]), rest)
            case "BRANCH":
                return tuple({each for branch in value[1] for each in self.first(list(branch), rest)})
        return self._characters(nodes[0])

    def _node(self, node: _Node, follows: _Ranges) -> str:
        kind, value = node
        match str(kind):
            case "MAX_REPEAT":
                return self._repeat(value[0], value[1], list(value[2]), follows)
            case "SUBPATTERN" if not (value[1] or value[2]):
                return self._group([list(value[3])], follows, is_wanted=value[0] == 1)
            case "BRANCH":
                return self._group([list(each) for each in value[1]], follows)
        return _class(self._characters(node))

    def _group(self, branches: list[list[_Node]], follows: _Ranges, *, is_wanted: bool = False) -> str:
        self.groups += 1
        self.wanted = self.groups if is_wanted else self.wanted
        if not all(branches) or not all(self._part_at_some_place(*two) for two in combinations(branches, 2)):
            raise ValueError("one of its alternatives could be the start of another: write RE(F)? and not RE|REF")
        return f"({'|'.join(self.sequence(each, follows) for each in branches)})"

    def _part_at_some_place(self, one: list[_Node], other: list[_Node]) -> bool:
        while one and other and one[0] == other[0] and str(one[0][0]) == "LITERAL":
            one, other = one[1:], other[1:]
        anything = ((0, sys.maxunicode),)
        return not _overlap(self.first(one, anything), self.first(other, anything))

    def _repeat(self, least: int, most: int, nodes: list[_Node], follows: _Ranges) -> str:
        is_endless, is_one = most == _parser.MAXREPEAT, len(nodes) == 1 and str(nodes[0][0]) in _ONE_CHARACTER
        if not is_one and most > 1:
            raise ValueError("it repeats a group: repeat single characters, as in [0-9-]+")
        if max(least, 0 if is_endless else most) > _MOST_REPEATS:
            raise ValueError(f"it counts past {_MOST_REPEATS}: use +")
        if least != most and _overlap(self.first(nodes, follows), follows):
            raise ValueError(
                "a part that repeats could also take what follows it: say which characters it takes, as in "
                "INV-([0-9]+)/ and not INV-(.*)/. It needs no .* at its start"
            )
        body = self._node(nodes[0], follows) if is_one else self._group([nodes], follows)
        return f"{body}{{{least},{'' if is_endless else most}}}"

    def _characters(self, node: _Node) -> _Ranges:
        kind, value = str(node[0]), node[1]
        if kind not in _ONE_CHARACTER:
            raise ValueError(
                "it may have characters, classes, counts, groups and alternatives: no lazy count such as *?, "
                "no look-around, no back-reference, and no anchor in its middle"
            )
        if kind == "ANY":
            return _other_than(_ranges("\n"))
        items = [(str(name), own) for name, own in value] if kind == "IN" else [("LITERAL", value)]
        found = tuple(each for name, own in items if name != "NEGATE" for each in _item(name, own))
        if self._any_case:
            cased = (chr(code) for low, high in found if high - low < 1000 for code in range(low, high + 1))
            found += _ranges("".join(other for each in cased if len(other := each.swapcase()) == 1))
        return _other_than(found) if kind == "NOT_LITERAL" or items[0][0] == "NEGATE" else found


_ONE_CHARACTER = ("LITERAL", "NOT_LITERAL", "IN", "ANY")


def _item(name: str, value: Any) -> _Ranges:
    if name == "CATEGORY":
        own = _CATEGORIES[str(value).rpartition("_")[2]]
        return _other_than(own) if "_NOT_" in str(value) else own
    return (value if name == "RANGE" else (value, value),)


def _reversed(nodes: list[_Node]) -> list[_Node]:
    def inside(kind: object, value: Any) -> object:
        if str(kind) in ("MAX_REPEAT", "SUBPATTERN"):
            return (*value[:-1], _reversed(list(value[-1])))
        return (None, [_reversed(list(each)) for each in value[1]]) if str(kind) == "BRANCH" else value

    return [(kind, inside(kind, value)) for kind, value in reversed(nodes)]


def _other_than(ranges: _Ranges) -> _Ranges:
    found, start = [], 0
    for low, high in sorted(ranges):
        found += [(start, low - 1)] if low > start else []
        start = max(start, high + 1)
    return (*found, *([(start, sys.maxunicode)] if start <= sys.maxunicode else []))


def _overlap(one: _Ranges, other: _Ranges) -> bool:
    return any(low <= top and bottom <= high for low, high in one for bottom, top in other)


def _class(ranges: _Ranges) -> str:
    def spelt(code: int) -> str:
        return f"\\{chr(code)}" if chr(code) in string.punctuation.replace("_", "") else chr(code)

    is_negated = any(low == 0 for low, _ in ranges)
    listed = _other_than(ranges) if is_negated else _other_than(_other_than(ranges))
    if not listed:
        raise ValueError("one of its classes takes every character, or none: say which it takes")
    items = (spelt(low) if low == high else f"{spelt(low)}-{spelt(high)}" for low, high in listed)
    return f"[{'^' * is_negated}{''.join(items)}]"
