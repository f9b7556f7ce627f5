"""How a project's file becomes its controls."""

import pytest
import yaml

from support.lab import KEY
from tieout.project.members import read_project


def loaded(shop):
    return {member.name: member.control() for member in read_project(str(shop.write())).members}


def test_a_controls_own_settings_are_merged_over_the_defaults(shop):
    shop.defaults |= {"thresholds": {"sum": "1%", "count": 2}, "columns": {"id": None, "amount": {"tolerance": "0.1"}}}
    shop.defaults["currency"] = None
    shop.controls["A"] |= {"thresholds": {"count": 0}, "columns": {"day": None, "amount": None}}
    shop.controls["B"] |= {"columns": None, "amount": None, "output": {"delta": "own"}}
    a, b, _ = loaded(shop).values()
    assert (a.thresholds.sum, a.thresholds.count, list(a.columns)) == (1, 0, ["id", "amount", "day"])
    assert a.columns["amount"].tolerance == "0.1"
    assert (b.columns, b.amount, b.thresholds.count) == (None, None, 2)
    assert (a.output.delta, b.output.delta) == (str(shop.lab.folder / "delta" / "A"), str(shop.lab.folder / "own"))


def test_a_relative_path_starts_at_the_file_that_holds_it(shop):
    shop.lab.write("signing.key", KEY)
    shop.defaults["signing"]["key"] = "${file:signing.key}"
    shop.lab.write("controls/d.yaml", "control_id: D\nsource: {type: csv, path: bank.csv}\ntarget: {table: t}")
    shop.patterns = ["controls/*.yaml", "controls/d.yaml", "*.yaml"]
    members = read_project(str(shop.write())).members
    assert [member.name for member in members] == ["A", "B", "C", "D", "*.yaml"]  # which matches only the project
    d = members[3].control()
    assert d.source.path == str(shop.lab.folder / "controls" / "bank.csv")
    assert (d.output.evidence, d.signing.key.get_secret_value()) == (str(shop.lab.folder / "evidence"), KEY)


def test_controls_that_stood_alone_keep_their_history_in_a_project(books):
    books.day(10)
    alone = books.path
    books.path = books.write("tieout.yaml", "controls: [control.yaml]")
    (result,) = books.day(11).json
    assert (result["control_id"], result["run_id"][-3:]) == ("CTL-1", "002")
    assert books("status", "--from", "2026-08-10", "--to", "2026-08-11", expect=0)[0]["counts"]["passed"] == 2
    assert books.command("changes", alone, "--json").json == []


def test_select_takes_ids_and_tags(shop):
    assert list(shop.states("daily", "--select", "sox")) == ["A"]
    assert list(shop.states("daily", "--select", "sox,C", "--select", "B")) == ["A", "B", "C"]
    assert "did you mean 'sox'?" in shop("daily", "--select", "soxx", expect=2).err


def test_a_control_whose_tags_cannot_be_read_is_selected_by_any(shop):
    shop.lab.write("controls/d.yaml", "control_id: D\ntags: [sox\n")
    shop.patterns = ["controls/*.yaml"]
    assert shop.states("daily", "--select", "sox", expect=2) == {"A": "pass", "controls/d.yaml": "error"}
    assert shop.states("daily", "--select", "A") == {"A": "pass"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"source": {"connection": "ap", "table": "t"}}, "did you mean 'app'?"),
        ({"source": {"table": "t", "max_connections": 20}}, "give it in connections.app"),
        ({"control_id": "a"}, "another control is called"),
        ({"control_id": "../A"}, "use up to 100 letters"),
        ({"control_id": None}, "give it as plain text"),
        ({"perod": "day"}, "did you mean `period`?"),
    ],
)
def test_a_wrong_control_says_how_to_mend_it_and_stops_no_other(shop, change, message):
    shop.controls["B"] |= change
    outcome = shop("daily", expect=2)
    assert message in outcome[1]["error"]
    assert (outcome[2]["control_id"], outcome[2]["status"]) == ("C", "pass")


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"controls": []}, "list the controls"),
        ({"controls": ["a.yaml"], "default": {}}, "did you mean 'defaults'?"),
        ({"controls": ["a.yaml"], "thresholds": {}}, "move it under `defaults`"),
        ({"controls": [{"control_id": f"C{n}"} for n in range(2001)]}, "split it"),
    ],
)
def test_a_wrong_project(lab, written, message):
    lab.path.write_text(yaml.safe_dump(written))
    assert message in lab("daily", expect=2)["error"]


def test_a_project_on_s3(shop, s3):
    import boto3

    client, bucket = boto3.client("s3"), "projects-of-tests"
    client.create_bucket(Bucket=bucket)
    client.put_object(Bucket=bucket, Key="conf/controls/c.yaml", Body=yaml.safe_dump(shop.controls.pop("C")))
    shop.patterns = ["controls/*.yaml"]
    client.put_object(Bucket=bucket, Key="conf/tieout.yaml", Body=shop.write().read_bytes())
    assert [each.control().control_id for each in read_project(f"s3://{bucket}/conf/tieout.yaml").members] == list(
        "ABC"
    )


def test_a_control_of_a_project_that_is_named_alone_says_how_to_name_it(shop):
    file = shop.lab.write("controls/c.yaml", yaml.safe_dump(shop.controls["C"]))
    shop.write()
    assert "tieout.yaml --select C" in shop.lab.command("daily", file).err
