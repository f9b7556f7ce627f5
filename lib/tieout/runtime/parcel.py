"""What spark-submit.sh sends along to a driver on another machine, so that a command means the same there."""

import glob
import json
import os
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path

VARIABLE = "TIEOUT_PARCEL"


@dataclass(frozen=True)
class DriverBundle:
    """What a cluster's driver needs from the launcher. It is a private file, since Spark's settings end up in YARN's
    logs."""

    arguments: list[str]  # on a container's command line, YARN would rewrite {{such}} text
    folder: str  # where the command was typed
    environment: dict[str, str]
    files: dict[str, str]  # by their path there, the names under which they are in each container
    markers: dict[str, str]  # by setting, a file that the driver sees only if it shares that folder
    mailbox: str
    patterns: dict[str, list[str]] = field(default_factory=dict)  # the files that a project's patterns matched there

    def write(self, file: Path) -> None:
        file.touch(0o600)
        file.write_text(json.dumps(asdict(self)), encoding="utf-8")


@cache
def received() -> DriverBundle | None:
    name = os.environ.get(VARIABLE)
    return DriverBundle(**json.loads(Path(name).read_bytes())) if name else None


def as_typed(name: str | Path) -> Path:
    """The absolute path that a name on the command line stands for, where it was typed."""
    parcel = received()
    return Path(parcel.folder if parcel else Path.cwd(), Path(name).expanduser())


def here(path: Path) -> Path:
    """Where this machine has that file."""
    parcel = received()
    return Path(parcel.files.get(str(path), path)) if parcel else path


def matching(pattern: str, folder: Path) -> list[str]:
    """The files that match it in that folder, on the machine where the command was typed."""
    if parcel := received():
        return parcel.patterns.get(pattern, [])
    found = (folder / name for name in glob.glob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207
    return sorted(os.path.normpath(file) for file in found if not file.is_dir())
