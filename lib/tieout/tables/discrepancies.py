"""The Delta table `discrepancies`."""

import pyarrow as pa

from tieout.tables.run_table import RunTable, stored_schema

_TEXT_MAP = pa.map_(pa.string(), pa.string())
SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("run_id", "control_id", "period", "key", "class", "cause")),
        ("differing_columns", pa.list_(pa.string())),
        ("source_row", _TEXT_MAP),
        ("target_row", _TEXT_MAP),
        ("amount_delta", pa.decimal128(38, 18)),
        *((name, pa.string()) for name in ("segment", "currency", "day")),
        *((name, pa.int64()) for name in ("source_count", "target_count", "latency_seconds")),
        ("late_in", pa.string()),
    ]
)
STORED_SCHEMA = stored_schema(SCHEMA)


class DiscrepancyTable(RunTable):
    name, noun, schema = "discrepancies", "discrepancy", SCHEMA
