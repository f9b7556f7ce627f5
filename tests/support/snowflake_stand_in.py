"""fakesnow's server on loopback, fixed where it departs from Snowflake's documentation.

The product's SQL is written for Snowflake. Each fix here makes the stand-in do what the documentation says.
"""

import asyncio
import gzip
import importlib
import json
import re
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field

import duckdb
import uvicorn
from fakesnow.cursor import FakeSnowflakeCursor
from snowflake.connector.errors import ProgrammingError
from sqlglot import exp, parse_one
from starlette.requests import Request
from starlette.responses import JSONResponse

from tieout.demo.servers import free_port

server = importlib.import_module("fakesnow.server")  # the package has a function of that name
_MACROS = {
    "timestamp_text(x)": "strftime(x, '%Y-%m-%d %H:%M:%S.%n')",
    "milli_text(x)": "strftime(x::TIMESTAMP, '%Y-%m-%d %H:%M:%S.%g')",
    "date_text(x)": "strftime(x, '%Y-%m-%d')",
    "time_text(x)": "strftime(DATE '2000-01-01' + x, '%H:%M:%S.%n')",
    "from_hex_digits(x)": "('0x' || x)::BIGINT",
    "byte_count(x)": "strlen(x)",
    "json_text(x)": "x::JSON::VARCHAR",
    "exact_number(x)": "TRY_CAST(x AS DECIMAL(38, 18))",
    "unordered_hash(x)": "sum(hash(x))::VARCHAR",
    "exact_sum(x)": "sum(x)",
    "right_trim(x, y)": "rtrim(x, y)",
    "sha_256(x)": "sha256(x)",
    "hex_digits(x)": "hex(x)",
    # Automatic detection knows an offset only as +07:00, or as +07 or +0700 in forms that tieout does not make.
    "detected(x)": "CASE WHEN regexp_full_match(x, '[-0-9]+ [0-9:.]+ ?[+-][0-9]{2}:[0-9]{2}') THEN x END",
}
_FORMATS = {
    "YYYY-MM-DD HH24:MI:SS.FF9": "timestamp_text",
    "YYYY-MM-DD HH24:MI:SS.FF3": "milli_text",
    "YYYY-MM-DD": "date_text",
    "HH24:MI:SS.FF9": "time_text",
}
_RENAMED = {
    "OCTET_LENGTH": "byte_count",
    "TO_JSON": "json_text",
    "SUM": "exact_sum",
    "SHA2": "sha_256",
    "HEX_ENCODE": "hex_digits",
    "TRY_TO_NUMBER": "exact_number",
}
_CONSTANTS = {
    "CURRENT_ACCOUNT()": "'STAND_IN'",
    "CURRENT_REGION()": "'LOOPBACK'",
    "UNIFORM(0::FLOAT, 1::FLOAT, RANDOM())": "mended_random()",
}
_EXPIRED = {"success": False, "code": "390318", "message": "OAuth access token expired.", "data": {}}
_AT = re.compile(r"""((?:"(?:[^"]|"")+"\.?)+) AT\(TIMESTAMP => '([^']+)'::TIMESTAMP_TZ\)""")


@dataclass
class StandIn:
    login: dict
    statements: list = field(default_factory=list)
    logins: list = field(default_factory=list)
    no_time_travel: set = field(default_factory=set)
    rebuilt: set = field(default_factory=set)  # the tables that have no past at the moments asked for so far
    policies: dict = field(default_factory=dict)  # by table: what its DDL has after the column AMOUNT, and at its end
    tagged: dict = field(default_factory=dict)  # by table: a column that a tag masks, and the role may know it
    expired_tokens: set = field(default_factory=set)
    before: object = None  # called with each statement and a function that runs another
    _pasts: dict = field(default_factory=dict)
    _lock: object = field(default_factory=threading.RLock)

    def fixed(self, sql, run):
        self.statements.append(sql)
        if self.before:
            self.before(sql, run)
        if answer := self._about_objects(sql):
            return answer
        if not re.match(r"(?is)\s*select|(update|delete) .*COLLATE[(]", sql):
            return sql.replace("numeric(38,0)", "numeric(37,0)")  # it takes NUMBER(38,0) for 64 bits
        sql = _AT.sub(lambda match: self._past(match[1], match[2], run), sql)
        sql = sql.replace(" AS BIGINT) AS tieout_c", " AS NUMBER(37,0)) AS tieout_c")  # it has no integer type
        for call, constant in _CONSTANTS.items():
            sql = sql.replace(call, constant)
        # Renamed in the text, because the parser would turn each into a node of its own kind.
        sql = re.sub(
            rf"\b(RTRIM|TO_CHAR|TO_NUMBER|COLLATE|HASH_AGG|{'|'.join(_RENAMED)})\((?!n\))",
            r"MEND_\1(",
            sql,
        )
        tree = parse_one(sql, "snowflake")
        for node in reversed(list(tree.find_all(exp.Anonymous, bfs=False))):
            if node.name.startswith("MEND_"):
                node.replace(_fix(node.name.removeprefix("MEND_"), *node.expressions))
        for node in reversed(list(tree.find_all(exp.TryCast, bfs=False))):
            if node.to.is_type("timestamptz"):
                node.set("this", exp.Anonymous(this="mended_detected", expressions=[node.this]))
        return tree.sql("snowflake")

    def _about_objects(self, sql):
        if re.match(r"(?i)\s*(alter session|select system\$cancel)", sql):
            return "SELECT 'ok' AS status"
        if shown := re.match("SHOW OBJECTS LIKE ('.*') IN SCHEMA", sql):  # it gives every table one creation time
            return f"SELECT table_oid, table_name FROM duckdb_tables() WHERE table_name = {shown[1]}"
        if shown := re.match("SHOW VIEWS LIKE ('.*') IN", sql):  # it leaves out their text
            columns = "view_oid, view_name, '' AS a, database_name, schema_name, '' AS b, '' AS c, sql"
            return f"SELECT {columns} FROM duckdb_views() WHERE view_name = {shown[1]}"
        if shown := re.match("SHOW USER FUNCTIONS LIKE ('.*') IN", sql):
            return f"SELECT function_oid FROM duckdb_functions() WHERE function_name = {shown[1]} AND NOT internal"
        if asked := re.match(r"""SELECT GET_DDL\('TABLE', '.*"(\w+)"'\)""", sql):
            if self.policies.get(asked[1], ()) is None:
                raise ProgrammingError(msg="Object does not exist or not authorized.", errno=2003, sqlstate="02000")
            column, table = self.policies.get(asked[1], ("", ""))
            return f"SELECT 'create TABLE T (ID INT COMMENT ''no row access policy'', AMOUNT INT {column}) {table};'"
        if asked := re.search(r"""POLICY_REFERENCES\(REF_ENTITY_NAME => '.*"(\w+)"'""", sql):
            return f"SELECT 'MASKING_POLICY', '{self.tagged.get(asked[1])}' WHERE {asked[1] in self.tagged}"
        return None

    def _past(self, table, moment, run):
        """Time Travel: the table as it was when that moment was first asked for."""
        is_rebuilt = (table, moment) in self._pasts and any(name in table for name in self.rebuilt)
        if is_rebuilt:
            self.rebuilt.clear()
        if is_rebuilt or any(name in table for name in self.no_time_travel):
            raise ProgrammingError(
                msg=f"Time travel data is not available for table {table}.", errno=707, sqlstate="02000"
            )
        if (table, moment) not in self._pasts:
            self._pasts[table, moment] = past = f"PAST_{len(self._pasts)}"
            run(f"CREATE TABLE {past} AS SELECT * FROM {table}")
        return self._pasts[table, moment]


def _fix(name, first, *rest):
    def call(macro, argument=first):
        return exp.Anonymous(this=f"mended_{macro}", expressions=[argument])

    if name == "COLLATE":
        assert rest[0].this == ""
        return exp.Paren(this=first)
    if name == "TO_CHAR":
        return call(_FORMATS[rest[0].this])
    if name == "TO_NUMBER":
        assert set(rest[0].this) == {"X"}
        return call("from_hex_digits")
    if name == "RTRIM":  # it forgets the characters when calls are nested
        return exp.Anonymous(this="mended_right_trim", expressions=[first, *rest])
    if name == "HASH_AGG":
        return call("unordered_hash", exp.Anonymous(this="row", expressions=[first, *rest]))
    return call(_RENAMED[name])


def start():
    """It serves until the process ends, because Spark closes its cached sessions only as it stops."""
    port = free_port()
    login = {"type": "snowflake", "account": "stand-in", "user": "tester", "password": "stand-in-password"}
    stand_in = StandIn(login | {"database": "WAREHOUSE", "schema": "MARTS", "url": f"http://127.0.0.1:{port}"})
    server.logger.disabled = True
    setup = server.shared_fs.connect("WAREHOUSE", "MARTS")._duck_conn
    for signature, body in (_MACROS | {"random()": "random()"}).items():
        setup.execute(f"CREATE MACRO WAREHOUSE.main.mended_{signature} AS {body}")
    execute = FakeSnowflakeCursor.execute

    def mended_execute(cursor, command, *arguments, **options):
        with stand_in._lock:
            if options.get("server"):
                command = stand_in.fixed(command, lambda sql: execute(cursor._conn.cursor(), sql))
            try:
                return execute(cursor, command, *arguments, **options)
            except ProgrammingError as error:
                if error.errno == 2003:
                    raise ProgrammingError(
                        msg="Object does not exist or not authorized.", errno=2003, sqlstate="42S02"
                    ) from None
                raise
            except duckdb.OutOfRangeException as error:  # it would answer 500, which clients retry
                raise ProgrammingError(msg=str(error), errno=100046, sqlstate="22003") from None

    sessions = defaultdict(asyncio.Lock)

    async def app(scope, receive, send):
        if scope["path"].endswith("login-request"):
            body = await Request(scope, receive).body()
            stand_in.logins.append(json.loads(gzip.decompress(body) if body[:2] == b"\x1f\x8b" else body)["data"])
            if stand_in.logins[-1].get("TOKEN") in stand_in.expired_tokens:
                return await JSONResponse(_EXPIRED)(scope, receive, send)

            async def receive():
                return {"type": "http.request", "body": body}

        # It cannot run two statements of one session at once.
        async with sessions[dict(scope["headers"]).get(b"authorization")]:
            return await server.app(scope, receive, send)

    FakeSnowflakeCursor.execute, FakeSnowflakeCursor._describe_only = mended_execute, lambda *_: None
    running = uvicorn.Server(uvicorn.Config(app, host="127.0.0.1", port=port, log_level="critical", lifespan="off"))
    thread = threading.Thread(target=running.run, daemon=True)
    thread.start()
    while not running.started:
        assert thread.is_alive()
        time.sleep(0.02)
    return stand_in
