"""What the kinds of side that are files have in common."""

from functools import lru_cache
from typing import TypeVar

from tieout.connectors.connector import Address, Connector, Proposal
from tieout.connectors.files.settings import FileOptions
from tieout.errors import RunError

_S = TypeVar("_S", bound=FileOptions)


class FileConnector(Connector[_S]):
    def propose(self, address: Address) -> Proposal | None:
        """Recognise the format by the first file's content, whatever its name is."""
        if address.path and _format_at(address) == self.name:
            return Proposal({"type": self.name, "path": address.path})
        return None


@lru_cache(maxsize=1)
def _format_at(address: Address) -> str | None:
    from dataclasses import replace
    from pathlib import Path

    from tieout.connectors.files.copies import Copies
    from tieout.connectors.files.formats import ARCHIVES, START_BYTES, format_of_start
    from tieout.connectors.files.listing import listing_of

    setting = f"--{address.role}"
    try:
        listing = listing_of(address.text if address.on_s3 else str(Path(address.text).resolve()), setting)
    except RunError:
        return None
    if any(each.name.startswith("_delta_log/") for each in listing.left_out):
        return None
    with listing.files[0].location.open() as first:
        found = format_of_start(first.read(START_BYTES))
    if found in ARCHIVES:
        copies = Copies(setting)
        try:
            copies.take(replace(listing, files=listing.files[:1]))
            found = copies.files[0].format
        finally:
            copies.close()
    return found if found.isalnum() else "csv"  # whose reader will say what the file is
