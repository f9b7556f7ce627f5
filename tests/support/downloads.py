"""Fetches what the tests will need, all at once, so that no test waits for the network. Each can also fetch its own."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from support import environments, mysql_servers, s3_server, yarn
from tieout.demo.kafka import java_command
from tieout.demo.servers import postgres_18
from tieout.run.jars import jar_sets
from tieout.runtime.spark import find_spark

NEEDED = (
    lambda: find_spark().jars(jar_sets(environments.JARS)),
    lambda: java_command("kafka"),
    lambda: java_command("debezium"),
    s3_server.weed,
    yarn.java,
    postgres_18,
    environments.pgbouncer,
    mysql_servers.mysql_programs,
    mysql_servers.mariadb_programs,
    environments.chromium,
    *(partial(environments.pinned, name) for name in ("airflow", "dagster", "dbt")),
)

if __name__ == "__main__":
    os.environ.setdefault("TIEOUT_SNOWFLAKE_CONNECTOR", environments.served_snowflake_connector())
    with ThreadPoolExecutor(len(NEEDED)) as pool:
        for fetching in [pool.submit(fetch) for fetch in NEEDED]:
            fetching.result()
