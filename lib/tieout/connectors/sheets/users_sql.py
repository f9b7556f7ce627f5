"""Guards a control's own SQL, which sees a sheet's cells as text, against taking 1.200 for 1.2."""

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError

from tieout.connectors.sheets.spelling import Cell, Cells, distinct, shapes_of
from tieout.errors import ControlError
from tieout.model import cells as written
from tieout.sql.schema import WantedTypes, loosely

_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Neg, exp.Abs, exp.Round)


class UsedAsNumbers:
    """The columns of text that SQL makes numbers of, with their points still in them."""

    def __init__(self, wanted: WantedTypes, role: str) -> None:
        self._role = role
        self.settings = {name: setting for setting, each in wanted.sql.items() for name in _made_numbers(*each)}
        self._pointed: dict[str, Cell] = {}
        self._has_commas: set[str] = set()

    def see(self, cells: Cells) -> None:
        if loosely(cells.heading) not in self.settings:
            return
        shapes, indices = distinct(shapes_of(cells.texts))
        grouped = pa.array(["." in shape and bool(written.amount(shape, ",")) for shape in shapes], pa.bool_())
        suspect = pc.and_not(grouped.take(indices), pc.match_substring_regex(cells.texts, "^[^0-9]*0"))
        if (at := pc.index(suspect, True).as_py()) >= 0:
            self._pointed.setdefault(cells.heading, cells.at(at))
        if any(written.amount(shape, ",") and not written.amount(shape, ".") for shape in shapes):
            self._has_commas.add(cells.heading)

    def check(self, possible_marks: list[str]) -> None:
        for heading, cell in self._pointed.items():
            if possible_marks == [","] or heading in self._has_commas:
                problem = cell.problem(
                    ", whose point groups thousands, and SQL would take it for the decimal mark. "
                    f"Use `{self._role}_credit` and `{self._role}_debit`, or `{self._role}_sign`; "
                    "or remove the point in the SQL, with REPLACE(…, '.', '')"
                )
                raise ControlError(f"{self.settings[loosely(heading)]}: {problem}")


def _made_numbers(sql: str, gives_a_number: bool) -> list[str]:
    try:
        tree = parse_one(sql, "spark")
    except SqlglotError:
        return []  # the engine will say what is wrong with it
    return [loosely(column.name) for column in tree.find_all(exp.Column) if _becomes_a_number(column, gives_a_number)]


def _removes_points(call: exp.Expr) -> bool:
    """Whether it is a call that can: a REPLACE of the point, or any that takes a pattern."""
    if isinstance(call, exp.Replace):
        return "." in call.expression.name
    return isinstance(
        call, exp.RegexpReplace | exp.RegexpExtract | exp.Translate | exp.ToNumber | exp.Split | exp.SplitPart
    )


def _becomes_a_number(node: exp.Expr, gives_a_number: bool) -> bool:
    while (parent := node.parent) is not None:
        literals = [each for each in parent.iter_expressions() if isinstance(each, exp.Literal)]
        if _removes_points(parent):
            return False
        if isinstance(parent, _ARITHMETIC) or (
            isinstance(parent, exp.Cast) and parent.to.is_type(*exp.DataType.NUMERIC_TYPES)
        ):
            return True
        if isinstance(parent, exp.Predicate):
            return any(each.is_number for each in literals)
        if isinstance(parent, exp.Length) or (isinstance(parent, exp.Case) and node is parent.this):
            return False
        node = parent
    return gives_a_number
