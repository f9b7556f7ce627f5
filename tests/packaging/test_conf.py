"""Each file in conf/, against its vendor's own model."""

import json
from fnmatch import fnmatch
from importlib.metadata import entry_points

import botocore.session
import cfnlint.api
import cfnlint.decode.cfn_yaml
import pytest
import sqlglot
import yaml
from botocore.validate import ParamValidator
from databricks.sdk.service.jobs import JobSettings

from support.lab import KEY, ROOT
from tieout.control.parsing import parse_yaml
from tieout.delivery.index import COLUMNS
from tieout.run.loading import control_from
from tieout.runtime.spark import JAVA_OPTIONS, STARTUP

CONF = ROOT / "conf"
NEEDED = STARTUP | {f"spark.{role}.extraJavaOptions": JAVA_OPTIONS for role in ("driver", "executor")}


@pytest.mark.parametrize(
    ("file", "service", "operation"),
    [("cluster.json", "emr", "RunJobFlow"), ("serverless-job.json", "emr-serverless", "StartJobRun")],
)
def test_emr(file, service, operation):
    request = json.loads((CONF / "emr" / file).read_text())
    shape = botocore.session.get_session().get_service_model(service).operation_model(operation).input_shape
    report = ParamValidator().validate(request | ({"clientToken": "t"} if service != "emr" else {}), shape)
    assert not report.has_errors(), report.generate_report()
    section, *_ = request.get("Configurations") or request["configurationOverrides"]["applicationConfiguration"]
    assert (section.get("Properties") or section["properties"]).items() >= NEEDED.items()


def test_emr_has_its_tag_its_own_delta_and_the_ca_file():
    cluster, serverless = (
        json.loads((CONF / "emr" / file).read_text()) for file in ("cluster.json", "serverless-job.json")
    )
    assert {"Key": "for-use-with-amazon-emr-managed-policies", "Value": "true"} in cluster["Tags"]
    spark, delta = (section["Properties"] for section in cluster["Configurations"])
    assert (
        delta,
        fnmatch("release/jars/delta-spark_4.1_2.13-4.4.1.jar", "*" + spark["spark.jars"].split("/")[-1]),
    ) == (
        {"delta.enabled": "true"},
        False,
    )
    authority = yaml.safe_load((CONF / "controls" / "payouts.yaml").read_text())["source"]["sslrootcert"]
    for settings in (spark, serverless["configurationOverrides"]["applicationConfiguration"][0]["properties"]):
        assert settings["spark.files"].endswith(f"/{authority}")


def test_spark_defaults_are_what_the_launcher_passes():
    lines = [
        line.split(maxsplit=1) for line in (CONF / "spark-defaults.conf").read_text().splitlines() if line[0] != "#"
    ]
    assert dict(lines) == NEEDED


def test_the_databricks_job_survives_the_sdk_model():
    (job,) = yaml.safe_load((CONF / "databricks" / "databricks.yml").read_text())["resources"]["jobs"].values()
    assert JobSettings.from_dict(job).as_dict() == job  # the model drops whatever it does not know
    assert entry_points(group="console_scripts", name=job["tasks"][0]["python_wheel_task"]["entry_point"])


def test_the_cloudformation_template():
    assert cfnlint.api.lint((CONF / "aws" / "evidence.yaml").read_text(), regions=["us-east-1"]) == []


def test_the_policies_allow_what_s3a_and_check_need():
    resources = cfnlint.decode.cfn_yaml.load(CONF / "aws" / "evidence.yaml")["Resources"]
    allowed = {
        (action, str(statement["Resource"]))
        for name in ("AuditorPolicy", "RunnerPolicy")
        for statement in resources[name]["Properties"]["PolicyDocument"]["Statement"]
        for action in statement["Action"]
    }
    assert allowed >= {
        ("s3:ListBucket", "{'Fn::GetAtt': ['Evidence', 'Arn']}"),
        ("s3:AbortMultipartUpload", "{'Fn::Sub': '${Evidence.Arn}/*'}"),
        ("s3:ListBucketMultipartUploads", "{'Fn::GetAtt': ['Work', 'Arn']}"),
    }


def test_the_postgres_grants_are_enough_for_a_run_and_its_index(books):
    books.source.sql(
        f"CREATE SCHEMA swiftpay; CREATE TABLE swiftpay.payouts AS TABLE {books.settings['source']['table']}"
    )
    books.source.sql((CONF / "grants" / "postgres.sql").read_text())
    books.source.sql("ALTER ROLE tieout_runner PASSWORD 'granted-pw'; ALTER ROLE tieout_indexer PASSWORD 'granted-pw'")
    login = {"type": "postgres", "url": books.postgres.url("source"), "password": "granted-pw"}
    books.change(source=login | {"user": "tieout_runner", "table": "swiftpay.payouts"})
    books.change(output=books.settings["output"] | {"index": login | {"user": "tieout_indexer"}}).day(10)
    books("sync", "--rebuild-index", expect=0)
    assert books.source.sql("SET ROLE tieout_auditor; SELECT count(*) FROM audit.evidence_index") == [(3,)]


def test_the_snowflake_grants_parse_and_their_index_has_its_columns():
    statements = sqlglot.parse((CONF / "grants" / "snowflake.sql").read_text(), "snowflake")
    assert [column.name for column in statements[1].find_all(sqlglot.exp.ColumnDef)] == list(COLUMNS)
    assert sum(isinstance(statement, sqlglot.exp.Grant) for statement in statements) == 10


@pytest.mark.parametrize("file", sorted((CONF / "controls").glob("*.yaml")), ids=lambda file: file.name)
def test_the_example_controls_load(file, monkeypatch):
    for name, value in {
        "TIEOUT_SIGNING_KEY": KEY,
        "KAFKA_PASSWORD": KEY,
        "TARGET_URL": "postgresql://db/x",
        "SOURCE_URL": "postgresql://db/y",
    }.items():
        monkeypatch.setenv(name, value)
    control = control_from(
        parse_yaml(file.read_bytes(), file.name), file.parent, file.name, {"aws-secret": lambda _: "a secret"}
    )
    assert control.control_id.startswith("CTL-")
