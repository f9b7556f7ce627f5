"""Says which folder is full. The libraries that write to them do not."""

import shutil
import tempfile
from pathlib import Path

from tieout.control.control import Control

_FULL = ("No space left on device", "Disk quota exceeded")


def with_free_space(cause: str, control: Control) -> str:
    """If the cause is a full disk, add the folders that a run writes to on this machine, the fullest first."""
    if not any(words in cause for words in _FULL):
        return cause
    places = {"output.delta": control.output.delta, "output.evidence": control.output.evidence}
    places["TMPDIR"] = tempfile.gettempdir()
    free = sorted((shutil.disk_usage(path).free, name, path) for name, path in places.items() if Path(path).is_dir())
    folders = ", ".join(f"{path} ({name}) has {size // 2**20:,} MB free" for size, name, path in free)
    return f"{cause}. Make room, or choose another folder: {folders}"
