"""The versions of what tieout stores. Raise one only with a reader for every earlier version."""

from typing import Any

Document = dict[str, Any]  # JSON on its way in or out. Anything that is read by name is a `Record`

CODE_VERSION = "0.2.0"
CONTROL_FORMAT = 1
PROJECT_FORMAT = 1
EVIDENCE_FORMAT = 4
RULES_VERSION = 6  # of `history`. Raise it when the same evidence would give another summary or workbook
TABLE_FORMAT = 2
SAVED_CHUNK_FORMAT = 1
STREAM_FORMAT = 1
