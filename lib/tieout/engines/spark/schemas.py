"""An Arrow schema in Spark's words, so that Spark need not open a file to learn it."""

import pyarrow as pa

_TYPES = {"int32": "int", "int64": "bigint", "bool": "boolean", "date32[day]": "date"}


def declared(schema: pa.Schema) -> str:
    types = (_TYPES.get(str(field.type), str(field.type).replace("decimal128", "decimal")) for field in schema)
    return ", ".join(map(" ".join, zip(schema.names, types, strict=True)))
