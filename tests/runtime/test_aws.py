"""The ways into AWS: profiles, regions and secrets."""

import json
import os
import re

import pytest

import tieout
from support.gates import ROWS
from support.lab import ROOT, finished
from tieout.run.loading import load_control
from tieout.runtime.location import Location


@pytest.mark.jvm
def test_spark_finds_the_login_of_an_aws_profile(lab, s3, monkeypatch):
    config = lab.folder / "aws-config"
    keys = {"Version": 1, "AccessKeyId": "testing", "SecretAccessKey": os.environ["AWS_SECRET_ACCESS_KEY"]}
    (lab.folder / "keys.json").write_text(json.dumps(keys))
    config.write_text(f"[profile audit]\nregion = us-east-1\ncredential_process = cat {lab.folder}/keys.json\n")
    lab.control(
        lab.source.select(ROWS.format(20)), lab.target.select(ROWS.format(20), "UPDATE {} SET amount = 0 WHERE id = 7")
    )
    lab.change(output={"delta": f"s3://{s3.new(locked=False)}/tieout", "evidence": "evidence"})
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_DEFAULT_REGION"):
        monkeypatch.delenv(name)
    outcome = finished(lab.start_tieout("full", AWS_CONFIG_FILE=str(config), AWS_PROFILE="audit"))
    assert (outcome.code, outcome["discrepancies"]) == (3, {"value_mismatch": 1}), outcome.err


def test_files_on_s3_share_one_login_and_one_look_at_the_bucket(s3):
    from tieout.runtime.aws.session import client

    folder, asked = Location(f"s3://{s3.new(locked=False)}/files"), []
    client("s3").meta.events.register("before-call.s3.*", lambda model, **_: asked.append(model.name))
    for name in "abc":
        (folder / name).create().close()
    assert (len(folder.entries()), asked) == (3, ["HeadBucket"])


@pytest.mark.parametrize("file", ["cluster.json", "serverless-job.json", None])
def test_the_shipped_emr_control_loads_with_what_the_cluster_gives_its_driver(aws, monkeypatch, file):
    secrets = {"payments": {"password": "its-password"}, "snowflake": {"private_key": "its key"}}
    secrets["alerts"] = {"pagerduty": "its routing key", "servicenow": "its login"}
    manager = aws("secretsmanager")
    for name, fields in secrets.items():
        if not manager.list_secrets(Filters=[{"Key": "name", "Values": [f"tieout/{name}"]}])["SecretList"]:
            manager.create_secret(Name=f"tieout/{name}", SecretString=json.dumps(fields))
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    control = str(ROOT / "conf" / "controls" / "payouts.yaml")
    with pytest.raises(tieout.RunError, match="set AWS_REGION"):
        load_control(control)
    text = (ROOT / "conf" / "emr" / file).read_text() if file else '.driverEnv.AWS_REGION": "us-east-1"'
    for name, value in re.findall(r'\.(?:appMasterEnv|driverEnv)\.(AWS_\w+)": "(.*)"', text):
        monkeypatch.setenv(name, value)
    assert load_control(control).source.address.password == "its-password"
