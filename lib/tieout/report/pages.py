"""Renders the templates. A page is one HTML file that loads nothing else."""

from datetime import UTC, datetime
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from tieout.model.formats import CODE_VERSION
from tieout.model.numbers import grouped, signed
from tieout.model.words import counted, in_plain_words
from tieout.report import statement
from tieout.report.settlement import ONLY_MOVEMENTS

_CELL_CHARACTERS = 120


def render(template: str, **values: object) -> str:
    return _templates().get_template(template).render(**values)


def _when(moment: datetime | None) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if moment else ""


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("tieout.report"),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: "" if value is None else value,
    )
    templates.filters |= {
        "money": lambda value: "" if value is None else grouped(value),
        "signed": lambda value: "" if value is None else signed(value),
        "number": lambda value: "" if value is None else f"{int(value):,}",
        "words": in_plain_words,
        "side": lambda name: in_plain_words(name[4:]) if name.startswith("the ") else name,
        "when": _when,
        "cell": lambda text: text if len(text) <= _CELL_CHARACTERS else f"{text[:_CELL_CHARACTERS]}…",
    }
    templates.globals |= {"version": CODE_VERSION, "statement": statement, "only_movements": ONLY_MOVEMENTS}
    templates.globals["counted"] = counted
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates
