"""The Delta tables `matches` and `withdrawn_matches`. docs/reference/matching.md describes their columns."""

import pyarrow as pa

from tieout.evidence.records.matching import MATCHES, WITHDRAWN
from tieout.tables.run_table import RunTable, stored_schema

SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("run_id", "control_id", "match_id", "rule", "side", "key")),
        *((name, pa.decimal128(38, 18)) for name in ("amount", "fee", "difference")),
        *((name, pa.string()) for name in ("currency", "day", "settled_on")),
        ("provisional", pa.bool_()),
    ]
)
MATCH_SCHEMA = stored_schema(SCHEMA)


class MatchTable(RunTable):
    name, noun, schema = MATCHES, "match", SCHEMA


class WithdrawnTable(RunTable):
    """The rows of earlier runs' provisional matches, as they were sealed, under the run that withdrew them."""

    name, noun, schema = WITHDRAWN, "match", SCHEMA
