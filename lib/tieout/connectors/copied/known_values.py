"""Values whose canonical texts are known. A database that gives back other texts cannot be read exactly."""

from tieout.connectors.copied.product import Product
from tieout.model.plan import Family


def known_values(product: Product) -> list[tuple[Family, str, str]]:
    """Return each one's family, its SQL, and its canonical text."""
    number = "-12345678.9" if product.is_loosely_typed else "-12345678901234567.000000001"
    moments = {
        Family.DATE: "1582-10-10",  # which the Julian calendar lacks
        Family.TIMESTAMP: "2023-03-12 02:30:00.000001",  # which New York's clocks skipped
        Family.INSTANT: "2026-10-25 00:30:00.25",
    }
    return [
        (Family.INTEGER, "9007199254740993", "9007199254740993"),  # which no double holds
        (Family.DECIMAL, product.decimal.format(f"'{number}'", 9), number),
        (Family.FLOAT, product.double.format("'0.30000000000000004'"), "0.30000000000000004"),
        (Family.TEXT, product.string("Zürich's 𝄞 "), "Zürich's 𝄞 "),
        *((family, product.moment(text, family), text) for family, text in moments.items()),
    ]
