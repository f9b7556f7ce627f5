"""CSV for spreadsheets."""

import pytest

from tieout.report.spreadsheet import safe_cell


@pytest.mark.parametrize(
    ("value", "cell"),
    [("=1+1", "'=1+1"), (" @x", "' @x"), ("-2+3", "'-2+3"), ("\tx", "'\tx"), ("-10.51", "-10.51"), (None, "")],
)
def test_exported_cells_are_never_formulas(value, cell):
    assert safe_cell(value) == cell
