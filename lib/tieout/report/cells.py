"""Shows a cell so that its difference from the other side's can be seen, on a terminal and on a page."""

import os
import unicodedata

from tieout.model.discrepancy import Discrepancy

_ON_A_TERMINAL = 40


def side_by_side(source: str | None, target: str | None, width: int, *, quoted: bool = False) -> tuple[str, str]:
    """Return about `width` characters of each, from just before the first place where they differ.

    NULL has no quotes, and the text "NULL" has. So has a text whose spaces or other characters would not show.
    """
    shared = len(os.path.commonprefix([source or "", target or ""]))  # noqa: RUF071 - texts, and no paths
    start = shared - width // 3 if shared > 2 * width // 3 and max(len(source or ""), len(target or "")) > width else 0
    look_alike = source != target and len({unicodedata.normalize("NFKC", each or "") for each in (source, target)}) == 1

    def shown(text: str | None) -> str:
        if text is None:
            return "NULL"
        part = text[start : start + width]
        is_plain = part.isprintable() and part == " ".join(part.split()) and part not in ("", "NULL")
        is_plain = is_plain and not (quoted or part.startswith(("'", '"')))
        spelt = ascii(part) if look_alike and not part.isascii() else part if is_plain else repr(part)
        return "…" * bool(start) + spelt + "…" * (len(text) > start + width)

    return shown(source), shown(target)


def differing_cells(row: Discrepancy) -> str:
    """Describe the cells that differ, such as amount: '3.75' → '0'."""
    source, target = row.source_row or {}, row.target_row or {}
    names = row.differing_columns if source and target else ()  # under `matching`, each row stands alone
    return "; ".join(
        f"{name}: {' → '.join(side_by_side(source[name], target[name], _ON_A_TERMINAL, quoted=True))}"
        if name in source
        else f"{name}: not kept"
        for name in names
    )
