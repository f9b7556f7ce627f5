"""Real MySQL and MariaDB servers on loopback, and tables in them."""

import os
import re
import signal
import subprocess
import tempfile
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pymysql
from pymysql.constants import CLIENT

from support import environments
from support.tables import base_type, is_ordinary, new_name
from tieout.demo import servers
from tieout.runtime.programs import installed

PASSWORD = "a-password-of-tieout"
GRANTS = {"mysql": "REPLICATION CLIENT", "mariadb": "SLAVE MONITOR"}


def mysql_programs():
    return installed("mysql-server", "8.4")


def mariadb_programs():
    return environments.unpacked("mariadb-server-core")


@dataclass(frozen=True)
class MySql:
    flavour: str
    port: int

    def connect(self, database="app"):
        options = {"autocommit": True, "client_flag": CLIENT.MULTI_STATEMENTS, "ssl_disabled": True}
        session = pymysql.connect(host="127.0.0.1", port=self.port, user="root", database=database, **options)
        session.query("SET time_zone = '+00:00', sql_mode = ''")
        return session

    def sql(self, statements, parameters=None, database="app"):
        with closing(self.connect(database)) as session:
            cursor = session.cursor()
            cursor.execute(statements, parameters)
            rows = cursor.fetchall()
            while cursor.nextset():
                rows = cursor.fetchall()
            return list(rows)

    def url(self, user="tieout"):
        return f"mysql://{user}:{PASSWORD}@127.0.0.1:{self.port}/app"

    def add_user(self, name, *grants):
        statements = (f"GRANT {each} TO {name}" for each in grants)
        self.sql("; ".join([f"CREATE USER {name} IDENTIFIED BY '{PASSWORD}'", *statements]), database=None)
        return self.url(name)


@contextmanager
def serving(flavour, *options):
    """Its zone is not UTC, it has no tables of zones, and its default character set is not Unicode."""
    server = MySql(flavour, servers.free_port())
    with tempfile.TemporaryDirectory(prefix="tieout-mysql-") as name:
        folder = Path(name)
        common = ["--no-defaults", f"--datadir={folder}/data", f"--tmpdir={folder}", "--innodb-flush-method=nosync"]
        common += ["--user=root"] if os.geteuid() == 0 else []
        command = (_mysql if flavour == "mysql" else _mariadb)(common, folder)
        command += ["--bind-address=127.0.0.1", f"--port={server.port}", f"--socket={folder}/socket"]
        command += ["--default-time-zone=+09:00", "--character-set-server=latin1", f"--server-id={server.port}"]
        command += ["--innodb-flush-log-at-trx-commit=0", "--sync-binlog=0", "--log-bin=log", *options]
        with servers.serving(command, folder, lambda: server.sql("SELECT 1", database=None), signal.SIGKILL):
            server.sql("CREATE DATABASE app CHARACTER SET utf8mb4", database=None)
            server.add_user("tieout", "SELECT, SHOW VIEW, LOCK TABLES ON app.*", f"{GRANTS[flavour]} ON *.*")
            yield server


def _mysql(common, folder):
    command = [mysql_programs() / "bin" / "mysqld", *common, "--innodb-doublewrite=OFF"]
    subprocess.run([*command, "--initialize-insecure"], check=True, capture_output=True)
    return [*command, "--mysqlx=OFF"]


def _mariadb(common, folder):
    """It loads the scripts of `mariadb-install-db` itself, since that program expects to be installed."""
    root, prefix = mariadb_programs()
    share = root / "usr" / "share" / "mysql"
    command = [*prefix, root / "usr" / "sbin" / "mariadbd", *common, f"--lc-messages-dir={share}"]
    scripts = (share / f"mysql_{name}.sql" for name in ("system_tables", "performance_tables", "system_tables_data"))
    opening = "CREATE DATABASE mysql;\nUSE mysql;\nSET @auth_root_socket = NULL;\n"
    (folder / "data").mkdir()
    script = opening + "".join(file.read_text() for file in scripts)
    subprocess.run([*command, "--bootstrap"], input=script, text=True, check=True, capture_output=True)
    return command


class MySqlTables:
    TYPES = {  # noqa: RUF012
        "float8": "DOUBLE", "real": "FLOAT", "varchar": "TEXT", "uuid": "CHAR(36)", "timestamp": "DATETIME(6)",
        "timestamptz": "TIMESTAMP(6) NULL", "time": "TIME(6)", "bytea": "BLOB", "jsonb": "JSON",
    }  # fmt: skip

    def __init__(self, server):
        self.server, self.sql = server, server.sql

    def holds(self, declared, value):
        is_float = base_type(declared) == "float8"
        lacks = declared.endswith("[]") or (is_float and value in ("NaN", "inf"))
        return is_ordinary(declared, value) and not lacks and (declared, self.server.flavour) != ("jsonb", "mariadb")

    def side(self, table):
        return {"type": "mysql", "url": self.server.url(), "table": table}

    def make(self, columns, rows):
        types = [self.TYPES.get(base_type(kind), re.sub(" collate.*", "", kind)) for kind in columns.values()]
        listed = ", ".join(f"`{name}` {kind}" for name, kind in zip(columns, types, strict=True))
        self.sql(f"CREATE TABLE {(name := new_name())} ({listed}) ROW_FORMAT = DYNAMIC")
        with closing(self.server.connect()) as session:
            values = [tuple(map(_value, columns.values(), row)) for row in rows]
            session.cursor().executemany(f"INSERT INTO {name} VALUES ({', '.join(['%s'] * len(columns))})", values)
        return self.side(name)

    def create(self, definition, *then):
        """`then` are statements about the new table, which they call {}."""
        name = new_name()
        self.sql("; ".join([f"CREATE TABLE {name} {definition}", *(each.replace("{}", name) for each in then)]))
        return self.side(name)


def _value(declared, value):
    if value is None:
        return None
    match base_type(declared):
        case "boolean":
            return str(value).lower() == "true"
        case "bytea":
            return bytes.fromhex(value[2:])
        case "timestamptz":
            return datetime.fromisoformat(str(value)).astimezone(UTC).replace(tzinfo=None)
    return str(value)
