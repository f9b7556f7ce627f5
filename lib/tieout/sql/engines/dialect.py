"""What the rules for classes, causes and money need of an engine, beyond what any side can do."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence

from tieout.model.plan import MONEY_SCALE, Kind, Operand
from tieout.sql.dialect import Dialect

_SAFE_SCALE = 6  # Spark keeps at least this many decimals of a product that passes 38 digits


class EngineDialect(Dialect):
    """An engine's SQL. It also reads the sides that are files, and each engine must give the same values."""

    text_type = "STRING"

    @abstractmethod
    def micros(self, timestamp: str) -> str:
        """Since 1970, of a zoneless timestamp in UTC."""

    @abstractmethod
    def starts_with(self, text: str, start: str) -> str: ...

    @abstractmethod
    def text_map(self, entries: Mapping[str, str]) -> str:
        """A map from each name to its expression, in order."""

    @abstractmethod
    def names_where(self, conditions: Mapping[str, str]) -> str:
        """An array of the names whose condition holds, in order."""

    @abstractmethod
    def json_array(self, texts: Sequence[str]) -> str: ...

    def refusal(self, operand: Operand, kind: Kind) -> str | None:
        """The same for each engine, so that a control which runs on one runs on the other."""
        if not operand.factor or kind is not Kind.DECIMAL:
            return None
        stored, product = operand.type, operand.scale
        if product is not None and stored.digits is not None:
            digits = stored.digits + (stored.scale or 0) + len(f"{operand.factor:f}") + 3
            if product <= _SAFE_SCALE or digits <= 38:
                return None
        return "Spark would round its product with the factor"

    def to_decimal(self, text: str) -> str:
        return f"TRY_CAST({text} AS DECIMAL(38, {MONEY_SCALE}))"

    def float_to_decimal(self, value: str) -> str:
        digits = self.cast_text(value)
        number = self.to_decimal(digits)
        return f"CASE WHEN CAST({self.cast_text(number)} AS DOUBLE) = CAST({digits} AS DOUBLE) THEN {number} END"

    def in_byte_order(self, text: str) -> str:
        return text
