"""A bad control exits 2, and names the key and the fix."""

import json

import jsonschema
import pytest
import yaml

from support.lab import ROOT
from tieout.cli.app import run
from tieout.control.logins import PostgresLogin
from tieout.control.parsing import parse_yaml
from tieout.control.server_url import parse_server_url
from tieout.errors import ControlError
from tieout.onboarding.init import json_schema
from tieout.run.loading import load_control

GOOD = """
control_id: CTL-1
source: {type: postgres, url: "postgresql://u:s3cret-pw@db/one", table: t}
target: {type: csv, path: in/statement.csv}
key: [id]
output: {delta: out/delta, evidence: out/evidence}
signing: {key_id: k, key: a-signing-key}
"""


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("key: [id]", "key: [id]\ntreshold: {}", "treshold: unknown key: did you mean `thresholds`?"),
        ("table: t", "tabel: t", "source.tabel: unknown key: did you mean `table`?"),
        ("key: [id]", "", "key: this setting is required"),
        ("key: [id]", "key: []", "key: name each"),
        ("key: [id]", "key: [id]\nkey: [other]", "'key' is given twice"),
        ("key: [id]", "key: [id]\nthresholds: {sum: 0.01}", "thresholds.sum: a percentage needs its %"),
        ("key: [id]", "key: [id]\nthresholds: {rows: -1}", "thresholds.rows"),
        ("key: [id]", "key: [id]\nclose_out: 4", "close_out: write a duration with its unit"),
        ("key: [id]", "key: [id]\ntimezone: CET", "timezone: 'CET' is not a time zone"),
        ("key: [id]", "key: [id]\ncolumns: {other: }", "key: 'id' is not an entry of `columns`"),
        ("key: [id]", "key: [id]\ncolumns: {id: {source_factor: 0}}", "columns.id: a factor of 0"),
        ("key: [id]", "key: [id]\ncolumns: {id: , x: {mask: true}}", "output.mask_key"),
        ("key: [id]", "key: [id]\nformat: 2", "upgrade"),
        ("a-signing-key", '"${NOT_SET_ANYWHERE}"', "signing.key: the environment variable NOT_SET_ANYWHERE is not set"),
        ("a-signing-key", "${X}", "quote a ${NAME}"),
        ("type: postgres", "type: oracle", "'postgres', 'mysql'"),
        ("@db/one", "@db", "source.url: write it as postgresql://"),
        ("s3cret-pw", "s3cret-pw/x", "source.url"),
        ("table: t", "table: t, query: q", "either `table` or `query`"),
        ("CTL-1", "../up", "control_id"),
        ("out/delta, evidence: out/evidence", "s3://b/d, evidence: s3://b/e", "another bucket"),
        (GOOD, "- a list", "holds no settings"),
        (
            GOOD,
            "a: &a [x, x]\n"
            + "".join(f"{b}: &{b} [{f'*{a}, ' * 9}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)),
            "size",
        ),
        (GOOD, "#" * 1_000_001, "too large"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_control(tmp_path, capsys, old, new, said):
    (tmp_path / "c.yaml").write_text(GOOD.replace(old, new))
    assert run(["check", str(tmp_path / "c.yaml"), "--json"]) == 2
    out, err = capsys.readouterr()
    assert said in err
    assert said in json.loads(out)["error"]
    assert "s3cret-pw" not in out + err


@pytest.mark.parametrize(
    "arguments",
    [[], ["nonsense"], ["full"], ["full", "absent.yaml"], ["full", "c.yaml", "--from", "2026-01-01"], ["verify"]],
)
def test_wrong_usage_exits_2(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "c.yaml").write_text(GOOD)
    assert run(arguments) == 2


def test_values_stay_as_written_and_paths_start_at_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("FILTER", "a: b\nkey: [other]")
    extra = "columns: {id: , NO: {source_factor: 0.10}}\ndescription: ${FILTER} $${KEPT}"
    (tmp_path / "c.yaml").write_text(GOOD + extra)
    control = load_control(str(tmp_path / "c.yaml"))
    assert (str(control.columns["NO"].source_factor), control.description) == ("0.1", "a: b\nkey: [other] ${KEPT}")
    assert (control.output.delta, control.target.path) == (
        str(tmp_path / "out/delta"),
        str(tmp_path / "in/statement.csv"),
    )
    assert not any(
        secret in str(control.without_secrets()) + repr(control) for secret in ("s3cret-pw", "a-signing-key")
    )


def test_secrets_come_from_files_and_secrets_manager(tmp_path, aws):
    aws("secretsmanager").create_secret(Name="prod/db", SecretString='{"password": "from-aws"}')
    (tmp_path / "key").write_text("from-a-file\n")
    text = GOOD.replace("a-signing-key", '"${file:key}"').replace(
        "table: t", 'table: t, password: "${aws-secret:prod/db#password}", sslmode: verify-full'
    )
    (tmp_path / "c.yaml").write_text(text)
    control = load_control(str(tmp_path / "c.yaml"))
    assert (control.signing.key.get_secret_value(), control.source.address.password) == ("from-a-file", "from-aws")
    assert control.source.address.tls == {"sslmode": "verify-full"}


@pytest.mark.parametrize(
    "url",
    [
        "postgres://u:p%40ss+w@[::1]:6/d%20b?sslmode=require",
        "jdbc:postgresql://[::1]:6/d%20b?user=u&password=p%40ss%2Bw&sslmode=require",
    ],
)
def test_both_forms_of_url(url):
    address = parse_server_url(url, PostgresLogin.url_form)
    assert (address.url, address.user, address.password, address.tls) == (
        "postgresql://[::1]:6/d%20b",
        "u",
        "p@ss+w",
        {"sslmode": "require"},
    )


def test_the_published_schema_is_current_and_takes_the_examples():
    schema = json.loads((ROOT / "conf" / "control.schema.json").read_text())
    assert schema == json.loads(json_schema())
    examples = list((ROOT / "conf" / "controls").glob("*.yaml"))
    assert examples
    for example in examples:
        jsonschema.validate(json.loads(json.dumps(yaml.safe_load(example.read_text()), default=str)), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(GOOD) | {"treshold": 1}, schema)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (b"source:\n\ttype: csv\n", "line 2 is indented with a tab: use spaces$"),
        (b"source: {url: ${URL}}\n", r"line 1: .*quote a \$\{NAME\}"),
        (b"a: 1\n  b: 2\n", "line 2: .*Check its indentation and quotes$"),
        ("a: é\n".encode("cp1252"), "save it as UTF-8"),
    ],
)
def test_broken_yaml_gets_the_hint_that_fits(text, said):
    with pytest.raises(ControlError, match=said):
        parse_yaml(text, "control.yaml")


def test_a_day_in_another_form_says_how_to_write_it(lab):
    lab.control({"type": "csv", "path": "s"}, {"type": "csv", "path": "t"}, starts_on="14.03.2026")
    assert "starts_on: write it as YYYY-MM-DD" in lab("full", expect=2)["error"]


@pytest.mark.parametrize(
    "line", ["control_id:\u00a0A", "key: [id]\nperiod:\u00a0day", "key:\n-\u00a0id", "amount: a\u202f"]
)
def test_an_unusual_space_is_named(line):
    with pytest.raises(ControlError, match=r"line \d has a non-breaking or other unusual space|not a plain space"):
        parse_yaml(f"description: 5\u00a0€\n{line}\n".encode(), "c.yaml")


@pytest.mark.in_memory
@pytest.mark.parametrize("kind", ["csv", "delta"])
def test_a_query_on_files_is_refused_with_what_to_give_instead(lab, kind):
    side = {"type": kind, "path": "t", "query": "SELECT 1"}
    assert "takes no query: filter its rows with `where`" in lab.control(side, side)("full", expect=2).err
