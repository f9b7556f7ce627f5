"""The names of months and the signs of currencies, from Babel, as each country's official languages write them."""

import pickle
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

_IN_EXCEL = {"mrz": "mar"}  # German Excel has its own word for March


@cache
def month_number(name: str, language: str | None) -> int | None:
    """Return the month of a name. English comes first, unless a language is given.

    A name that two languages give to different months has none: `listopad` is November in Polish, and October in
    Croatian.
    """
    name = _folded(name)
    name = _IN_EXCEL.get(name, name)
    everywhere = (each for own in _official_languages() for each in (own[0], "_".join(own)))
    for languages in ([language], ["en"]) if language else (["en"], everywhere):
        months = [pair for own in languages for pair in _months(own).items()]
        # Three letters stand for a month too, unless they are some language's own word for one.
        numbers = {at for own, at in months if own == name} or {at for own, at in months if own[:3] == name}
        if numbers:
            return numbers.pop() if len(numbers) == 1 else None
    return None


def known_language(code: str) -> str:
    if not _months(code):
        raise ValueError(f"{code!r} is not a language: give its code, such as pl or hr")
    return code


@cache
def currency_signs() -> dict[str, set[str]]:
    """Return the codes of each sign: `kr` is how Swedes write SEK, and Danes DKK."""
    from babel.numbers import get_territory_currencies

    pairs = [*_data("root")["currency_symbols"].items(), *_data("en")["currency_symbols"].items()]
    for language, territory in _official_languages():
        signs = [_data(name).get("currency_symbols", {}) for name in (language, f"{language}_{territory}")]
        pairs += [(code, own[code]) for code in get_territory_currencies(territory) for own in signs if code in own]
    found = defaultdict(set)
    for code, sign in pairs:
        found[unicodedata.normalize("NFKC", sign).strip("\u200f")].add(code)
    return dict(found)


@cache
def _months(language: str) -> dict[str, int]:
    forms = _data(language).get("months", {}).values()
    widths = (names for form in forms for width, names in form.items() if width != "narrow" and isinstance(names, dict))
    return {_folded(re.sub("^(de |d’)", "", name)).rstrip("."): at for names in widths for at, name in names.items()}


def _folded(name: str) -> str:
    """Drop case and accents, as exports in capitals do."""
    letters = unicodedata.normalize("NFKD", name.upper().casefold())
    return "".join(each for each in letters if not unicodedata.combining(each))


def _official_languages() -> Iterator[tuple[str, str]]:
    from babel.core import get_global
    from babel.languages import get_official_languages

    for territory in get_global("territory_languages"):
        yield from ((language, territory) for language in get_official_languages(territory, de_facto=True))


@cache
def _data(locale: str) -> dict[str, Any]:
    """Return what the locale itself defines. To merge in what it inherits would take ten times as long."""
    from babel import localedata

    if not localedata.exists(locale):
        return {}
    # Babel's own `load` would cache this unmerged, and then give it to callers that want it merged.
    with Path(localedata.resolve_locale_filename(locale)).open("rb") as file:
        data = pickle.load(file)
    return {name: data[name] for name in ("months", "currency_symbols") if name in data}
