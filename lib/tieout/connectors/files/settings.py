"""The settings that every side of files has."""

from tieout.control.sides import SideOptions
from tieout.control.values import Text


class FileOptions(SideOptions):
    path: Text
    """A file, a folder or a pattern. Files may be in gzip or zip."""
