"""The two Spark peers. The arguments are `plain` or `datacompy`, and the job in JSON.

Plain is the job that a team would write itself: 8 JDBC partitions, fetchsize 10000, an MD5 per row, a full outer
join, and the mismatched keys written to Delta.
"""

import json
import os
import sys
from pathlib import Path
from urllib.parse import urlsplit

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as f

KEY = "payout_id"
tool, job = sys.argv[1], json.loads(sys.argv[2])
spark = (
    SparkSession.builder.master("local[*]")
    .config("spark.driver.memory", os.environ["PEER_MEMORY"])
    .config("spark.driver.extraClassPath", os.environ["PEER_JARS"])
    .config("spark.ui.enabled", "false")
    .config("spark.sql.extensions", "io.delta.sql.DeltaSparkSessionExtension")
    .config("spark.sql.catalog.spark_catalog", "org.apache.spark.sql.delta.catalog.DeltaCatalog")
    .getOrCreate()
)


def read(role: str) -> DataFrame:
    if Path(job[role]).is_absolute():
        return spark.read.format("delta").load(job[role])
    url = urlsplit(os.environ[f"{role.upper()}_URL"])
    login = {"user": url.username, "password": url.password, "fetchsize": "10000", "driver": "org.postgresql.Driver"}
    relation = f"(SELECT * FROM {job[role]} WHERE {job['where']}) AS t"
    address = f"jdbc:postgresql://{url.hostname}:{url.port}{url.path}"
    if job["keys"]:
        return spark.read.jdbc(address, relation, KEY, *job["keys"], 8, properties=login)
    eighths = [f"{KEY} BETWEEN '{2 * n:x}{'0' * 31}' AND '{2 * n + 1:x}{'f' * 31}'" for n in range(8)]
    return spark.read.jdbc(address, relation, predicates=eighths, properties=login)


def hashed(frame: DataFrame, name: str) -> DataFrame:
    values = [f.coalesce(f.col(column).cast("string"), f.lit("∅")) for column in frame.columns if column != KEY]
    return frame.select(KEY, f.md5(f.concat_ws("|", *values)).alias(name))


source, target = read("source"), read("target")
if job["cents"]:
    source = source.withColumn("amount", f.expr("CAST(amount * 0.01 AS DECIMAL(38, 4))"))
if tool == "plain":
    pairs = hashed(source, "ours").join(hashed(target, "theirs"), KEY, "full_outer")
    pairs.where("NOT ours <=> theirs").select(KEY).write.format("delta").save(job["output"])
else:
    from datacompy.spark import SparkSQLCompare

    compared = SparkSQLCompare(spark, source, target, join_columns=KEY)
    frames = (compared.all_mismatch(), compared.df1_unq_rows, compared.df2_unq_rows)
    found = [row[0] for frame in frames for row in frame.select(next(c for c in frame.columns if KEY in c)).collect()]
    Path(job["output"]).write_text("\n".join(map(str, found)))
