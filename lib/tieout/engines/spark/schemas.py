"""An Arrow schema in Spark's words, so that Spark need not open a file to learn it."""

import pyarrow as pa

_TYPES = {"int32": "int", "int64": "bigint", "bool": "boolean", "date32[day]": "date"}


def declared(schema: pa.Schema) -> str:
    return ", ".join(f"{field.name} {type_name(field)}" for field in schema)


def type_name(field: pa.Field) -> str:
    return _TYPES.get(str(field.type), str(field.type).replace("decimal128", "decimal"))
