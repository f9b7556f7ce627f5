"""The settings that every side of files has."""

from tieout.control.sides import Capabilities, SideOptions
from tieout.control.values import Text


class FileOptions(SideOptions):
    capabilities = Capabilities(files=True, neutral=("encoding", "delimiter"))

    path: Text
    """A file, a folder or a pattern. Files may be in gzip or zip."""
