"""Translates a side's `where` from Spark's SQL, if it is of a form that means exactly the same in DuckDB.

That is AND, OR and NOT over tests of a column: for NULL, or against literals that its own type can hold.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError

from tieout.errors import NeedsSparkError
from tieout.model.plan import ColumnType, Family
from tieout.sql.dialect import DATE_TEXT
from tieout.sql.engines.duck import DuckDB

_DIALECT = DuckDB()
_TESTS = {exp.EQ: "=", exp.NEQ: "<>", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}
_MOMENTS = {Family.DATE: "DATE", Family.TIMESTAMP: "TIMESTAMP", Family.INSTANT: "TIMESTAMPTZ"}
_TIME = "( ([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9])?"
# Escapes, variables, comments, and doubled quotes, which versions of Spark read differently.
_DOUBTFUL = re.compile(r"""\\|\$\{|--|/\*|//|[^\s(,=<>]''|''[^\s),]|\x00""")


class _InexactError(ValueError):
    pass


def translated(where: str, types: Mapping[str, ColumnType], setting: str) -> str:
    try:
        if _DOUBTFUL.search(where):
            raise _InexactError
        return _Translator(types).condition(parse_one(where, "spark"))
    except (SqlglotError, ValueError):
        raise NeedsSparkError(f"{setting} is in Spark's SQL, and may mean something else in DuckDB's") from None


@dataclass(frozen=True)
class _Translator:
    types: Mapping[str, ColumnType]

    def condition(self, node: exp.Expr) -> str:
        match node:
            case exp.Paren():
                return f"({self.condition(node.this)})"
            case exp.Not():
                return f"(NOT {self.condition(node.this)})"
            case exp.And() | exp.Or():
                return f"({self.condition(node.this)} {node.key.upper()} {self.condition(node.expression)})"
            case exp.Column():
                return self._test(exp.EQ(this=node, expression=exp.true()))
        return f"({self._test(node)})"

    def _test(self, node: exp.Expr) -> str:
        name, own = self._column(node.this)
        given = {argument for argument, value in node.args.items() if value} - {"this"}
        negated = "NOT " if "negate" in given else ""
        match node:
            case exp.Is(expression=exp.Null()):
                return f"{name} IS {negated}NULL"
            case exp.In() if given == {"expressions"}:
                return f"{name} IN ({', '.join(_literal(each, own) for each in node.expressions)})"
            case exp.Between() if given == {"low", "high"}:
                return f"{name} BETWEEN {_literal(node.args['low'], own)} AND {_literal(node.args['high'], own)}"
            case exp.Like() if own.family is Family.TEXT:
                return f"{name} {negated}LIKE {_literal(node.expression, own)}"
        if type(node) not in _TESTS:
            raise _InexactError
        return f"{name} {_TESTS[type(node)]} {_literal(node.expression, own)}"  # type: ignore[index]

    def _column(self, node: object) -> tuple[str, ColumnType]:
        bare = node.name.lower() if isinstance(node, exp.Column) and not node.table else None
        name = next((name for name in self.types if name.lower() == bare), None)
        if name is None or self.types[name].family is Family.OTHER:
            raise _InexactError
        return _DIALECT.quote(name), self.types[name]


def _literal(node: exp.Expr, own: ColumnType) -> str:
    if isinstance(node, exp.Cast) and node.to.is_type("date") and own.family is Family.DATE:
        node = node.this
    text = node.name if isinstance(node, exp.Literal) and node.is_string else None
    if own.family is Family.TEXT and text is not None:
        return _DIALECT.string(text)
    if own.family is Family.BOOLEAN and isinstance(node, exp.Boolean):
        return node.sql()
    if own.family in (Family.INTEGER, Family.DECIMAL) and re.fullmatch(r"-?[0-9]+([.][0-9]+)?", number := node.sql()):
        digits, scale = own.digits or 0, own.scale or 0
        if len(number.partition(".")[2]) <= scale and Decimal(number).copy_abs() < 10**digits:
            return f"CAST('{number}' AS {'HUGEINT' if own.family is Family.INTEGER else own.name})"
    if text and own.family in _MOMENTS and re.fullmatch(DATE_TEXT + _TIME * (own.family is not Family.DATE), text):
        datetime.fromisoformat(text)  # raises for a day that does not exist
        return f"{_MOMENTS[own.family]} '{text}'"
    raise _InexactError
