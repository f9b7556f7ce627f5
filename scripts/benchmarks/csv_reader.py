"""Reads `rows.csv` as a run does, up to the typed rows that an engine gets: copy, digest, parse and convert."""

from tieout.connectors.connector import Opening
from tieout.connectors.csv.settings import CsvConfig
from tieout.connectors.registry import open_side
from tieout.model.plan import Kind
from tieout.runtime.duck import LazyDuck
from tieout.runtime.spark import LazySpark
from tieout.sql.schema import WantedTypes

KINDS = {"id": Kind.INTEGER, "driver": Kind.INTEGER, "amount": Kind.DECIMAL, "country": Kind.TEXT, "note": Kind.TEXT}
KINDS |= {"created": Kind.TIMESTAMP, "day": Kind.DATE}

side = open_side(CsvConfig(type="csv", path="rows.csv"), Opening("source", LazySpark([]), None, KINDS, duck=LazyDuck()))
side.snapshot.pin()
side.relation.settle(WantedTypes(KINDS, ("id",), ("amount",)))
side.snapshot.release()
