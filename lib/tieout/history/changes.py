"""How the control's settings changed from run to run."""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from tieout.evidence.records.run import Run
from tieout.history.contents import RunContents
from tieout.model.record import JsonObject, Record, Stamp


class SettingChange(Record):
    run_id: str  # the first that had the new value
    timestamp: Stamp
    setting: str
    before: str | None
    after: str | None


def setting_changes(runs: Sequence[Run], contents: RunContents, among: Collection[str]) -> Iterator[SettingChange]:
    """Each setting in which one of the runs `among` differs from the run before it."""
    for before, after in pairwise(runs):
        if after.run_id in among and before.control_sha256 != after.control_sha256:
            old, new = (dict(_flat(contents.settings(run.run_id))) for run in (before, after))
            for name in sorted(old.keys() | new.keys()):
                if old.get(name) != new.get(name):
                    yield SettingChange(
                        run_id=after.run_id,
                        timestamp=after.timestamp,
                        setting=name,
                        before=old.get(name),
                        after=new.get(name),
                    )


def _flat(settings: JsonObject, prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, dict) and value:
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, "(as named)" if value is None else str(value)
