"""An asset check for Dagster."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Literal

import dagster as dg

from tieout.integrations.command import Command

_PARTITION = "dagster/partition"
_RANGE = ("dagster/asset_partition_range_start", "dagster/asset_partition_range_end")


def tieout_check(
    asset: dg.AssetsDefinition | dg.AssetSpec,
    control: str,
    *,
    name: str = "tieout",
    command: Literal["daily", "full"] = "daily",
    options: Sequence[str] = (),
    engine: Literal["embedded", "spark", "auto"] = "embedded",
    program: Sequence[str] = ("tieout",),
    env: Mapping[str, str] | None = None,
    blocking: bool = True,
    retry_policy: dg.RetryPolicy | None = None,
) -> dg.AssetChecksDefinition:
    """Make a check of the asset that runs a control or a project. It passes only on a pass that counts.

    For an asset that is partitioned by time, it checks the days of the run's partitions. Otherwise `daily` checks
    the last closed day. A run with no verdict raises, and `retry_policy` may try it again.
    """

    @dg.asset_check(asset=asset.key, name=name, blocking=blocking, retry_policy=retry_policy)  # type: ignore[untyped-decorator]
    def check(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
        days = _days(asset.partitions_def, context.run.tags)
        token = f"{context.run.run_id}/{asset.key.to_user_string()}/{name}"
        arguments = [command, control, *days, *options, "--engine", engine, "--attempt", token]
        outcome = Command(program, arguments, env or {}).run()
        problems = "\n".join(outcome.problems)
        if not outcome.has_a_verdict:
            raise dg.Failure(problems, allow_retries=outcome.could_not_finish)
        metadata = {"runs": dg.MetadataValue.json(outcome.figures)}
        return dg.AssetCheckResult(passed=not problems, description=problems or None, metadata=metadata)

    return check


def _days(partitions: dg.PartitionsDefinition | None, tags: Mapping[str, str]) -> list[str]:
    """Return the options that name the days of a run's partitions."""
    keys = [tags.get(end) or tags.get(_PARTITION) for end in _RANGE]
    if isinstance(partitions, dg.MultiPartitionsDefinition) and partitions.has_time_window_dimension and all(keys):
        time = partitions.time_window_dimension
        keys = [partitions.get_partition_key_from_str(key).keys_by_dimension[time.name] for key in keys]
        partitions = time.partitions_def
    if not (isinstance(partitions, dg.TimeWindowPartitionsDefinition) and all(keys)):
        return []
    first, last = map(partitions.time_window_for_partition_key, keys)
    return ["--from", f"{first.start:%Y-%m-%d}", "--to", f"{last.end - timedelta(microseconds=1):%Y-%m-%d}"]
