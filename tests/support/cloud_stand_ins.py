"""Stand-ins for CockroachDB, BigQuery and Databricks SQL. Each speaks to the vendor's real client, on loopback.

They follow the vendors' documentation, and show only that tieout uses each client rightly.
"""

import json
import re
import socket
import socketserver
import ssl
import struct
import threading
import time
import uuid
from base64 import b64encode
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import duckdb
import psycopg2
import pyarrow as pa
import sqlglot
import trustme

from support.databases import WANTS_ENCRYPTION, hang_up, pipe


@contextmanager
def serving(server):
    with server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@contextmanager
def cockroach(postgres):
    """PostgreSQL, behind a proxy that gives each moment of the cluster's clock an exported snapshot."""
    postgres.sql("postgres", "CREATE DATABASE cockroach")
    postgres.sql("postgres", "ALTER DATABASE cockroach SET default_transaction_isolation = 'repeatable read'")
    snapshots, held = {}, ExitStack()

    def now(_):
        held.close()  # a test needs only the newest
        cursor = held.enter_context(closing(psycopg2.connect(postgres.url("cockroach")))).cursor()
        cursor.execute("SELECT pg_export_snapshot()")
        snapshots[clock := b"%d.0000000000" % time.time_ns()] = cursor.fetchone()[0].encode()
        return clock

    def serve(client, *_):
        with (
            socket.create_connection(("127.0.0.1", postgres.port)) as far,
            ExitStack() as ending,
            suppress(OSError, struct.error),
        ):
            ending.callback(hang_up, far)
            far.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=pipe, args=(far, client), daemon=True).start()
            reader, has_started = client.makefile("rb"), False
            while True:
                tag = reader.read(1) if has_started else b""
                body = reader.read(struct.unpack("!i", reader.read(4))[0] - 4)
                has_started = has_started or struct.unpack("!i", body[:4])[0] not in WANTS_ENCRYPTION
                body = re.sub(rb"cluster_logical_timestamp\(\)", now, body)
                body = re.sub(rb"AS OF SYSTEM TIME '(.*?)'", lambda found: b"SNAPSHOT '%s'" % snapshots[found[1]], body)
                far.sendall(tag + struct.pack("!i", len(body) + 4) + body)

    with held, serving(socketserver.ThreadingTCPServer(("127.0.0.1", 0), serve)) as proxy:
        url = f"cockroachdb://tieout:{postgres.password}@127.0.0.1:{proxy.server_address[1]}/cockroach"
        yield {"type": "cockroachdb", "url": url}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        is_known = self.headers.get("Authorization") == f"Bearer {self.server.login['token']}"
        status, answer = self.server.answer(self.path, body) if is_known else (401, b"{}")
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    do_GET = do_POST  # noqa: N815

    def log_message(self, *_):
        pass


class BigQuery(ThreadingHTTPServer):
    """The REST API over DuckDB. A table in `secured` has a row access policy, and `lose_a_row` cuts results short."""

    _TYPES = {  # noqa: RUF012
        "BIGINT": "INTEGER", "DOUBLE": "FLOAT", "VARCHAR": "STRING", "BLOB": "BYTES", "TIMESTAMP": "DATETIME",
        "TIMESTAMP WITH TIME ZONE": "TIMESTAMP", "DECIMAL(38,18)": "BIGNUMERIC",
    }  # fmt: skip
    _PAGE = 1000

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.login = {"type": "bigquery", "project": "acme", "dataset": "main", "token": "a-bigquery-token"}
        self.login["url"] = f"http://127.0.0.1:{self.server_address[1]}"
        self._duck, self._jobs, self._moments = duckdb.connect(), {}, {}
        self._duck.execute("SET GLOBAL TimeZone = 'UTC'")
        self.secured, self.lose_a_row, self.statements = set(), False, []

    def answer(self, path, body):
        url = urlsplit(path)
        *_, kind, name = url.path.split("/")
        try:
            if body:
                found = self._insert(json.loads(body))
            elif kind == "queries":
                found = self._page(name, dict(parse_qsl(url.query)))
            else:
                found = self._jobs[name][0] if kind == "jobs" else self._tables(name)
        except (duckdb.Error, sqlglot.ParseError, LookupError) as error:
            problem = {"message": str(error), "errors": [{"reason": "invalidQuery", "message": str(error)}]}
            return 400, json.dumps({"error": problem}).encode()
        return 200, json.dumps(found).encode()

    def _tables(self, name):
        listed = "SELECT table_name, NULL FROM duckdb_tables() UNION ALL SELECT view_name, sql FROM duckdb_views()"
        tables = {
            own: {"tableReference": {"projectId": "acme", "datasetId": "main", "tableId": own}}
            | ({"type": "VIEW", "view": {"query": sql.partition(" AS ")[2]}} if sql else {"type": "TABLE"})
            for own, sql in self._duck.cursor().execute(listed).fetchall()
        }
        return {"tables": list(tables.values())} if name == "tables" else tables[name]

    def _insert(self, job):
        sql, is_dry, cursor = (
            job["configuration"]["query"]["query"],
            job["configuration"].get("dryRun"),
            self._duck.cursor(),
        )
        self.statements += [] if is_dry else [sql]
        if "CURRENT_TIMESTAMP()" in sql:
            moment = datetime.now(UTC).isoformat(" ")
            self._moments[moment] = self._duck.cursor().execute("BEGIN; SELECT COUNT(*) FROM duckdb_tables()")
            self._moments[moment].fetchall()
            sql = sql.replace("CURRENT_TIMESTAMP()", f"TIMESTAMP '{moment}'")
        if past := re.search(r" FOR SYSTEM_TIME AS OF TIMESTAMP '(.*?)'", sql):
            sql, cursor = sql.replace(past[0], ""), self._moments[past[1]]
        tree = sqlglot.parse_one(sql.replace("BIGNUMERIC", "NUMERIC(38, 18)"), "bigquery")
        result = cursor.sql(tree.sql("duckdb"))
        is_query = isinstance(tree, sqlglot.exp.Query)
        columns = zip(result.columns, map(str, result.types), strict=True) if is_query else ()
        schema = {
            "fields": [{"name": name, "type": self._TYPES.get(own, own), "mode": "NULLABLE"} for name, own in columns]
        }
        rows = result.fetchall() if is_query and not is_dry else []
        applied = {"rowLevelSecurityApplied": is_query and any(name in sql for name in self.secured)}
        figures = {"schema": schema, "totalBytesProcessed": "1500000000"}
        job |= {"status": {"state": "DONE"}, "statistics": {"query": figures, "rowLevelSecurityStatistics": applied}}
        self._jobs[job["jobReference"]["jobId"]] = job, rows[: -1 if self.lose_a_row and len(rows) > 1 else None]
        return job

    def _page(self, name, asked):
        (job, rows), start = self._jobs[name], int(asked.get("pageToken", 0))
        end = start + int(asked.get("maxResults", self._PAGE))
        cells = [{"f": [{"v": _as_bigquery_prints(value)} for value in row]} for row in rows[start:end]]
        page = {
            "jobComplete": True,
            "jobReference": job["jobReference"],
            "schema": job["statistics"]["query"]["schema"],
        }
        page |= {"totalRows": str(len(rows))} | ({"rows": cells} if cells else {})
        return page | ({"pageToken": str(end)} if start < end < len(rows) else {})


def _as_bigquery_prints(value):
    return b64encode(value).decode() if isinstance(value, bytes) else None if value is None else str(value)


class Databricks(ThreadingHTTPServer):
    """The driver's Thrift protocol over Spark and Delta. `secured` and `lose_a_row` are as for BigQuery."""

    def __init__(self, spark, folder):
        from databricks.sql.thrift_api.TCLIService import TCLIService, ttypes

        super().__init__(("127.0.0.1", 0), _Handler)
        authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        authority.cert_pem.write_to_path(folder / "ca.pem")
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.login = {
            "type": "databricks",
            "host": f"127.0.0.1:{self.server_address[1]}",
            "token": "a-databricks-token",
        }
        self.login |= {"http_path": "/sql/1.0/warehouses/abc", "sslrootcert": str(folder / "ca.pem")}
        self._spark, self._types, self._processor = spark.newSession(), ttypes, TCLIService.Processor(self)
        self._spark.conf.set("spark.sql.sources.default", "delta")
        self._spark.conf.set("spark.databricks.delta.snapshotPartitions", "1")
        self._ok = ttypes.TStatus(ttypes.TStatusCode.SUCCESS_STATUS)
        self.secured, self.lose_a_row = set(), False

    def answer(self, path, body):
        from thrift.protocol.TBinaryProtocol import TBinaryProtocol
        from thrift.transport.TTransport import TMemoryBuffer

        if path != self.login["http_path"]:
            return 404, b"{}"
        self._processor.process(TBinaryProtocol(TMemoryBuffer(body)), TBinaryProtocol(answer := TMemoryBuffer()))
        return 200, answer.getvalue()

    def _handle(self):
        return self._types.THandleIdentifier(uuid.uuid4().bytes, uuid.uuid4().bytes)

    def OpenSession(self, request):  # noqa: N802
        t = self._types
        self._spark.conf.set("spark.sql.session.timeZone", request.configuration.get("timezone", "Asia/Tokyo"))
        self._spark.conf.set("spark.sql.ansi.enabled", request.configuration.get("ansi_mode", "false"))
        version = t.TProtocolVersion.SPARK_CLI_SERVICE_PROTOCOL_V7
        return t.TOpenSessionResp(self._ok, version, t.TSessionHandle(self._handle()), canUseMultipleCatalogs=True)

    def CloseSession(self, request):  # noqa: N802
        return self._types.TCloseSessionResp(self._ok)

    def ExecuteStatement(self, request):  # noqa: N802
        t = self._types
        handle = t.TOperationHandle(self._handle(), t.TOperationType.EXECUTE_STATEMENT, True)
        try:
            table = self._result(request.statement)
        except Exception as error:
            state = t.TGetOperationStatusResp(self._ok, t.TOperationState.ERROR_STATE, displayMessage=str(error))
            return t.TExecuteStatementResp(self._ok, handle, t.TSparkDirectResults(state))
        text = t.TTypeDesc([t.TTypeEntry(t.TPrimitiveTypeEntry(t.TTypeId.STRING_TYPE))])
        columns = t.TTableSchema([t.TColumnDesc(name, text, at) for at, name in enumerate(table.column_names)])
        about = t.TGetResultSetMetadataResp(self._ok, columns, t.TSparkRowSetType.ARROW_BASED_SET, False)
        about.arrowSchema = table.schema.serialize().to_pybytes()
        batches = [t.TSparkArrowBatch(each.serialize().to_pybytes(), len(each)) for each in table.to_batches()]
        rows = t.TFetchResultsResp(self._ok, False, t.TRowSet(0, [], arrowBatches=batches), about)
        state = t.TGetOperationStatusResp(self._ok, t.TOperationState.FINISHED_STATE)
        return t.TExecuteStatementResp(
            self._ok, handle, t.TSparkDirectResults(state, about, rows, t.TCloseOperationResp(self._ok))
        )

    def _result(self, sql):
        self._spark._jvm.SparkSession.setActiveSession(self._spark._jsparkSession)
        frame = self._spark.sql(sql)
        rows = frame.collect()
        if sql.startswith("DESCRIBE TABLE EXTENDED") and any(name in sql for name in self.secured):
            rows.append(("Row Filter", "`only_mine` ON (id)", ""))
        rows = rows[: -1 if self.lose_a_row and "tieout_rows" in sql and len(rows) > 1 else None]
        plain = (str, bytes, int, float, type(None))
        cells = (
            [row[at] if isinstance(row[at], plain) else str(row[at]) for row in rows]
            for at in range(len(frame.columns))
        )
        return pa.table(list(cells) or [[]], frame.columns or ["Result"])
