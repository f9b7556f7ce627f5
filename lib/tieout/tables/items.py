"""The items that a run is given to follow up, and the file in which it seals what became of them."""

import pyarrow as pa

ITEMS = "items"  # the file's folder in a run's evidence
MOVED = "moved"  # an outcome that closes nothing: the row now lies on another day, and is still wrong there

# What an item keeps when a later run lists it again.
INHERITED = [
    ("first_seen", pa.string()),
    ("first_day", pa.string()),
    ("had_row", pa.bool_()),  # the source once had its row; under `matching`, its own side did
]
_NAMED = [("found_by", pa.string()), ("position", pa.int64()), ("key", pa.string())]  # a row of that run's files
ITEM_SCHEMA = pa.schema(
    [
        *_NAMED,
        *INHERITED,
        *((name, pa.string()) for name in ("class", "day", "segment", "currency")),
        ("amount_delta", pa.decimal128(38, 18)),
        ("amount_of", pa.string()),  # what the source's first amount read in its run, and so what `amount_delta` is of
        ("differing_columns", pa.list_(pa.string())),
        *((name, pa.int64()) for name in ("source_count", "target_count")),
        ("is_item", pa.bool_()),  # a row in transit is none, unless a run has missed it since
        ("allowed", pa.bool_()),  # by a waiver, or by the threshold under which its run passed
    ]
)
OUTCOME_SCHEMA = pa.schema(
    [
        *_NAMED,
        *INHERITED,
        ("outcome", pa.string()),  # resolved, removed, excluded, listed_again or moved
        ("listed_at", pa.int64()),  # for listed_again: its position in the files of the run that seals this
    ]
)
