"""The names and SQL fragments of a control, made safe to set inside a larger statement."""

import re
from collections.abc import Sequence

from sqlglot import Token, TokenType, exp, parse_one, tokenize
from sqlglot.errors import SqlglotError

from tieout.errors import ControlError
from tieout.sql.dialect import Syntax

_PART = r'"(?:[^"]|"")+"|`(?:[^`]|``)+`|[^\W\d][\w$]*'


def table_name(text: str, dialect: Syntax, setting: str) -> str:
    """A quoted name. Unquoted parts are folded as the system folds them."""
    if not re.fullmatch(rf"(?:{_PART})(?:\.(?:{_PART})){{0,2}}", text):
        raise ControlError(
            f'{setting}: {text!r} is not a table name: write schema.table, with "quotes" around an unusual part'
        )
    parts = re.findall(_PART, text)
    return ".".join(dialect.quote(name) if (name := unquoted(part)) else dialect.name_part(part) for part in parts)


def written_name(parts: Sequence[str], dialect: Syntax) -> str:
    """What a control writes for a name with these stored parts: quotes only where they are needed."""

    def written(part: str) -> str:
        plain = re.fullmatch(r"[A-Za-z_]\w*", part, re.ASCII) and dialect.fold(part.lower()) == part
        return part.lower() if plain else dialect.quote(part)

    return ".".join(map(written, parts))


def name_parts(name: str) -> list[str]:
    """The parts of a table's name, without their quotes."""
    return [unquoted(part) or part for part in re.findall(_PART, name)]


def unquoted(name: str) -> str | None:
    """The name inside the quotes, if it has any."""
    if len(name) > 2 and name[0] == name[-1] and name[0] in '"`':
        return name[1:-1].replace(name[0] * 2, name[0])
    return None


def enclosed(sql: str, dialect: Syntax, setting: str) -> str:
    """The fragment in brackets that it cannot escape, so that an OR or a comment stays inside."""
    tokens = _tokens(sql, dialect, setting)
    if tokens and tokens[-1].token_type is TokenType.SEMICOLON:
        sql = sql[: tokens.pop().start]
    depth = 0
    for token in tokens:
        depth += {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}.get(token.token_type, 0)
        if depth < 0 or token.token_type is TokenType.SEMICOLON:
            break
    else:
        if tokens and depth == 0:
            comments = ("--", "//", *["#"] * (dialect.sqlglot_name in ("mysql", "bigquery")))
            return f"({sql.strip()}\n)" if any(mark in sql for mark in comments) else f"({sql.strip()})"
    raise ControlError(f"{setting}: give one expression or query, with balanced brackets and no semicolon")


def columns_in(sql: str, dialect: Syntax) -> set[str]:
    """Find the columns that the SQL names, in lower case. If it cannot be parsed, any of its words may be one."""
    try:
        return {column.name.casefold() for column in parse_one(sql, dialect.sqlglot_name).find_all(exp.Column)}
    except SqlglotError:
        return {token.text.casefold() for token in _tokens(sql, dialect, "")}


def columns_not_truncated(sql: str, dialect: Syntax) -> set[str]:
    """The columns whose finest digits can reach the expression's value, in lower case."""
    try:
        columns = parse_one(sql, dialect.sqlglot_name).find_all(exp.Column)
    except SqlglotError:
        return {token.text.casefold() for token in _tokens(sql, dialect, "")}
    cutting = (exp.TimestampTrunc, exp.DateTrunc, exp.TsOrDsToDate, exp.Date, exp.Extract, exp.Is)

    def is_cut(column: exp.Column) -> bool:
        cast = column.find_ancestor(exp.Cast)
        return bool(column.find_ancestor(*cutting) or (cast and cast.to.is_type("date")))

    return {column.name.casefold() for column in columns if not is_cut(column)}


def _tokens(sql: str, dialect: Syntax, setting: str) -> list[Token]:
    try:
        return tokenize(sql, dialect.sqlglot_name)
    except SqlglotError:
        raise ControlError(f"{setting}: its SQL has a quote or comment that is never closed") from None
