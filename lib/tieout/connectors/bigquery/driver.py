"""Reads BigQuery through its own client. A table is pinned by FOR SYSTEM_TIME AS OF; a view or a query cannot be."""

import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import pyarrow as pa
from google.cloud import bigquery
from google.oauth2 import credentials, service_account

from tieout.connectors.bigquery import BigQueryConfig
from tieout.connectors.connection import Row
from tieout.connectors.copied.driver import Driver
from tieout.connectors.copied.product import Product
from tieout.connectors.snapshot import Table
from tieout.control.references import latest
from tieout.errors import RunError
from tieout.model.plan import Family, Role
from tieout.sql.user_sql import name_parts

_PRODUCT = Product(
    "bigquery",
    text="CAST({0} AS STRING)",
    texts={Family.JSON: "IF({0} IS NULL, NULL, TO_JSON_STRING({0}))"},
    double="CAST({0} AS FLOAT64)",
    timestamp="DATETIME '{0}'",
    instant="TIMESTAMP '{0}+00:00'",
    decimal="CAST({0} AS BIGNUMERIC)",
    first_rows="{0} LIMIT {1}",
    one_row="(SELECT 1 AS n) tieout_one",
    type_names={"timestamp": "timestamptz"},
)
_POLICIES = {
    "a row access policy": ("rowLevelSecurityStatistics", "rowLevelSecurityApplied"),
    "a mask": ("dataMaskingStatistics", "dataMaskingApplied"),
}


class BigQueryDriver(Driver):
    product = _PRODUCT
    _client: bigquery.Client

    def __init__(self, settings: BigQueryConfig, role: Role) -> None:
        self._settings, self._role, self._at = settings, role, ""
        self.address = "/".join(filter(None, [f"bigquery://{settings.project}", settings.dataset]))

    def open(self) -> None:
        settings, login = self._settings, None
        if settings.token:
            login = credentials.Credentials(latest(settings.token))  # type: ignore[no-untyped-call]
        elif settings.credentials:
            key = json.loads(settings.credentials.get_secret_value())
            login = service_account.Credentials.from_service_account_info(key)  # type: ignore[no-untyped-call]
        options = {"api_endpoint": settings.url.rstrip("/")} if settings.url else None
        self._client = bigquery.Client(settings.project, login, location=settings.location, client_options=options)

    def close(self) -> None:
        self._client.close()  # type: ignore[no-untyped-call]

    def pin(self, table: str | None) -> dict[str, object]:
        if table is None or self._table(name_parts(table)).table_type != "TABLE":
            return {"time_travel": False}
        ((micros,),) = self.query("SELECT CAST(UNIX_MICROS(CURRENT_TIMESTAMP()) AS STRING)")
        moment = datetime.fromtimestamp(int(micros) / 1e6, UTC)
        self._at = f" FOR SYSTEM_TIME AS OF TIMESTAMP '{moment.isoformat(' ')}'"
        return {"time_travel": True, "taken_at": moment}

    def at_the_moment(self, relation: str) -> str:
        return relation + self._at

    def columns(self, select: str, table: Sequence[str] = ()) -> list[tuple[str, str]]:
        return [(each.name, _declared(each)) for each in self._job(select, dry_run=True).schema or ()]

    def query(self, sql: str) -> list[Row]:
        return [tuple(row) for row in self._result(sql)]

    def batches(self, select: str, schema: pa.Schema) -> Iterator[pa.Table]:
        return map(pa.table, self._result(select).to_arrow_iterable())

    def definition(self, table: Sequence[str]) -> str | None:
        found = self._table(table)
        text: str | None = found.view_query or found.mview_query
        return text

    def tables(self) -> list[Table]:
        datasets = (
            [self._settings.dataset] if self._settings.dataset else [d.dataset_id for d in self._client.list_datasets()]
        )
        return sorted(Table(name, each.table_id) for name in datasets for each in self._client.list_tables(name))

    def bytes_billed(self, select: str) -> int | None:
        size: int | None = self._job(select, dry_run=True).total_bytes_processed
        return size

    def _table(self, parts: Sequence[str]) -> bigquery.Table:
        names = [self._settings.project, str(self._settings.dataset)]
        own = ".".join(parts).split(".")  # one pair of quotes may enclose all the parts
        return self._client.get_table(".".join([*names[: 3 - len(own)], *own]))

    def _job(self, sql: str, *, dry_run: bool = False) -> bigquery.QueryJob:
        """A result from the cache would not say whether a policy was applied."""
        settings = self._settings
        config = bigquery.QueryJobConfig(dry_run=dry_run, use_query_cache=False, labels={"tool": "tieout"})
        if settings.dataset:
            config.default_dataset = f"{settings.project}.{settings.dataset}"
        if settings.maximum_bytes_billed:
            config.maximum_bytes_billed = settings.maximum_bytes_billed
        return self._client.query(sql, config)

    def _result(self, sql: str) -> bigquery.table.RowIterator:
        job = self._job(sql)
        rows = job.result()
        statistics = job._properties.get("statistics", {})  # the client has no property for these
        for policy, (section, name) in _POLICIES.items():
            if statistics.get(section, {}).get(name) and not self._settings.exempt_from_policies:
                raise RunError(
                    f"BigQuery applied {policy} to the {self._role}, so a pass would prove nothing. Have it show this "
                    f"login everything, and then give `{self._role}.exempt_from_policies: true`"
                )
        return rows


def _declared(field: bigquery.SchemaField) -> str:
    if field.mode == "REPEATED":
        return f"ARRAY<{field.field_type}>"
    return "NUMERIC(38, 9)" if field.field_type == "NUMERIC" else str(field.field_type)
