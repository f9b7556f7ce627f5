"""A caller's pandas, Polars or Arrow table. It is written to a Parquet file, which either engine can then read."""

import pyarrow as pa
import pyarrow.parquet as pq

from tieout.connectors.connector import Opening
from tieout.connectors.parquet.settings import ParquetConfig
from tieout.connectors.parquet.snapshot import ParquetSnapshot
from tieout.control.sides import SideOptions
from tieout.errors import ControlError
from tieout.runtime.location import Location


class GivenTableSnapshot(ParquetSnapshot):
    stands_in = True

    def __init__(self, settings: SideOptions, opening: Opening, table: pa.Table) -> None:
        shared = {name: getattr(settings, name) for name in SideOptions.model_fields}
        super().__init__(ParquetConfig.model_construct(type="parquet", path="", **shared), opening)
        self._table = table

    def pin(self) -> None:
        if not self.inventory:
            folder = (None if self.opening.duck else self.opening.scratch) or Location(str(self._copies.folder))
            file = folder / f"{self.role}-given.parquet"
            try:
                with file.create() as stream:
                    pq.write_table(self._table, stream)
            except pa.ArrowNotImplementedError as error:
                raise ControlError(f"{self.role}: a column has a type that cannot be compared: {error}") from None
            self.settings = self.settings.model_copy(update={"path": file.uri})
        super().pin()
