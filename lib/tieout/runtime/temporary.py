"""Keeps temporary files, which hold whole rows, in the folder that TMPDIR names."""

import os
import tempfile
from pathlib import Path

from tieout.errors import ControlError


def keep_to_tmpdir() -> None:
    """Left alone, Python takes /tmp or the working folder in silence when TMPDIR is full."""
    if folder := os.environ.get("TMPDIR"):
        if not Path(folder).is_dir():
            raise ControlError(f"TMPDIR is {folder}, which is not a folder: make it, or name another")
        tempfile.tempdir = str(Path(folder).absolute())
