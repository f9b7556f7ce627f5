"""Replaces the values of masked columns with a keyed hash. Equal values stay equal."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as f

from tieout.model.plan import Plan


def masked(frame: DataFrame, plan: Plan, key: bytes | None, prefixes: tuple[str, ...] = ("",)) -> DataFrame:
    # A function's closure, unlike a literal, appears in no plan and no event log.
    def hashed(value: str | None) -> str | None:
        import hmac

        assert key
        return None if value is None else "masked:" + hmac.digest(key, value.encode(), "sha256").hex()[:32]

    names = [prefix + plan.slot(column) for column in plan.columns if column.mask for prefix in prefixes]
    if not names:
        return frame
    return frame.withColumns(
        {name: f.udf(hashed, "string", useArrow=False)(f.col(name).cast("string")) for name in names}
    )
