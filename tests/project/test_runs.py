"""A project's controls run side by side, in every command."""

import signal
import threading
import zipfile
from datetime import timedelta

import pytest

import tieout
from support.lab import KEY, eventually, finished
from support.projects import MORNING, warehouse
from tieout.project.sharing import Job, side_by_side
from tieout.runtime.spark import LazySpark


@pytest.mark.core
@pytest.mark.by_default("embedded")
def test_from_init_on_twelve_tables_to_the_overview_within_the_cap(either_lab, engine):
    lab, server, cap = either_lab.at(MORNING), either_lab.postgres, 5
    databases, addresses = warehouse(server), []
    for database, schema in zip(databases, ("shop", "analytics"), strict=True):
        # PostgreSQL itself refuses a session beyond the cap.
        grants = (
            f"GRANT USAGE ON SCHEMA {schema} TO {database}; GRANT SELECT ON ALL TABLES IN SCHEMA {schema} TO {database}"
        )
        server.sql(database, f"CREATE ROLE {database} LOGIN PASSWORD 'reader-1' CONNECTION LIMIT {cap}; {grants}")
        addresses.append(f"postgresql://{database}:reader-1@127.0.0.1:{server.port}/{database}")
    lab.path = lab.folder / "tieout.yaml"
    schemas = ("--source-schema", "shop", "--target-schema", "analytics")
    made = lab.command(
        "init", "--source", addresses[0], "--target", addresses[1], *schemas, "--out", lab.path, "--json"
    )
    assert (len(made["controls"]), made["left_out"]) == (12, [])
    assert "reader-1" not in lab.path.read_text()
    lab.path.write_text(lab.path.read_text().replace("type: postgres", f"type: postgres\n    max_connections: {cap}"))
    server.sql(databases[1], "UPDATE analytics.tips SET amount = amount + 1 WHERE id = 699")
    server.sql(databases[1], "DELETE FROM analytics.dim_store WHERE id = 7")
    lab.sized(rows_per_reader=10)
    results = lab("daily", "--strategy", "rows", "--jobs", 8, expect=3).json
    assert {each["engine"] for each in results} == {engine}
    assert all(check["status"] != "warn" for each in results for check in each["checks"])
    found = {each["control_id"]: each["discrepancies"] for each in results if each["status"] != "pass"}
    assert found == {"CTL-STORES": {"missing_in_target": 1}, "CTL-TIPS": {"value_mismatch": 1}}
    lab("report", "--out", lab.folder / "overview.html", expect=0)
    page = (lab.folder / "overview.html").read_text()
    assert "2 of 12 controls need attention" in page
    assert "1.00 EUR" in page
    assert len(list(lab.folder.glob("overview-runs/*/*.html"))) == 12
    lab("verify", expect=0)


def test_controls_really_run_at_once_and_a_large_one_alone(shop):
    """Each source's query fails if another control holds a snapshot just then."""
    ours = "application_name LIKE 'tieout-%' AND datname = 'source'"
    held = f"(SELECT count(DISTINCT application_name) FROM pg_stat_activity WHERE {ours})"
    for control in shop.controls.values():
        control["source"]["where"] = f"(SELECT pg_sleep(0.15)::text = '') AND 1 / (2 - LEAST({held}, 2)) > 0"
    outcome = shop("daily", expect=1)
    assert "DivisionByZero" in outcome.err
    for control in shop.controls.values():
        control["source"]["where"] = control["source"]["where"].replace("0.15", "0")
    shop("daily", "--jobs", 1)
    shop.lab.sized(alone_from_rows=5)
    shop("daily")


def test_jobs_never_hold_more_than_there_is():
    lock, held, peaks = threading.Lock(), {"a": 0, "b": 0}, []

    def job(needs):
        def run():
            for sign in (1, -1):
                with lock:
                    held.update({name: held[name] + sign * count for name, count in needs.items()})
                    peaks.append(dict(held))
                threading.Event().wait(0.002)
            return needs

        return Job(needs, run, lambda: None)

    needs = [{"a": 1 + n % 5, "b": n % 3} for n in range(60)]
    assert len(list(side_by_side(list(map(job, needs)), {"a": 5, "b": 2}, 8))) == 60
    assert [max(peak[name] for peak in peaks) for name in "ab"] == [5, 2]


def test_the_exit_code_is_the_gravest(shop):
    assert set(shop.states("daily").values()) == {"pass"}
    shop.add("A", 1)
    assert shop.states("daily", expect=3) == {"A": "fail", "B": "pass", "C": "pass"}
    shop.controls["B"]["key"] = ["idd"]
    outcome = shop("daily", expect=2)
    assert [each["status"] for each in outcome.json] == ["fail", "error", "pass"]
    assert "did you mean 'id'?" in outcome[1]["error"]
    shop.controls["C"]["source"] |= {"type": "postgres", "url": "postgresql://nobody@127.0.0.1:9/none"}
    assert shop.states("daily", expect=1) == {"A": "fail", "B": "error", "C": "error"}


def test_a_table_with_no_period_is_due_whole_each_day(shop):
    results = shop("daily", "--from", "2026-08-12", "--to", "2026-08-14").json
    assert [each["period"] for each in results if each["control_id"] == "C"] == ["all"]
    assert len(results) == 7
    shop("status")
    shop.lab.at(MORNING + timedelta(days=1))
    (line,) = shop("status", "--select", "C", expect=3).json
    assert "has not been checked since 2026-08-15 ended" in line["note"]
    shop.lab.at(MORNING + timedelta(days=60))
    shop("status", "--select", "C", "--quarter", "2026Q3", expect=3)
    shop.lab.at(MORNING + timedelta(days=1))
    shop("daily", "--select", "C")
    (line,) = shop("status", "--select", "C", "--from", "2026-08-13", "--to", "2026-08-15")[0]["periods"]
    assert line["note"].startswith("1 of its days had no run")
    shop("status", "--select", "C")
    assert [each["period"] for each in shop("full", "--quarter", "2026Q3").json] == ["2026Q3", "2026Q3", "all"]


def test_every_command_takes_a_project(shop):
    shop.defaults["output"]["extracts"] = True
    shop.add("A", 5)
    shop.add("C", 700)
    run_id = shop("daily", expect=3)[0]["run_id"]
    assert [(each["control_id"], each["key"]) for each in shop("discrepancies").json] == [("A", "2"), ("C", "2")]
    assert [each["control_id"] for each in shop("incident").json] == ["A", "C"]
    assert "tieout.yaml --select A --run" in shop("incident", "--select", "A")[0]["summary"]
    assert shop("adjustments").json == []
    assert len(shop("thresholds").json) == len(shop("sample", "--quarter", "2026Q3", "--seed", "s").json) == 3
    assert set(shop.states("sync").values()) == {"delivered"}
    assert set(shop.states("check").values()) == {"ready"}
    assert shop.states("drill", "--select", "B") == {"B": "pass"}
    assert shop("replay", run_id, "--select", "A")["discrepancies"] == 1
    assert "name it with --select" in shop("rerun", run_id, "--reason", "fixed", expect=2).err
    shop.add("A", -5)
    assert shop("rerun", run_id, "--all", "--reason", "fixed", "--select", "A")["fixed"] == 1
    for command, code in (("daily", 3), ("status", 3), ("check", 0), ("verify", 0), ("changes", 0), ("thresholds", 0)):
        shown = shop.lab.command(command, shop.lab.path)
        assert (shown.code, bool(shown.out)) == (code, True), shown.err


def test_in_python(shop):
    shop.add("A", 5)
    shop.controls["D"] = {"control_id": "D"}
    result = tieout.reconcile(shop.write(), period="2026-08-14")
    assert (bool(result), result.status, list(result.errors)) == (False, "error", ["D"])
    assert isinstance(result.errors["D"], tieout.ControlError)
    assert {name: each.status for name, each in result.results.items()} == {"A": "fail", "B": "pass", "C": "pass"}
    assert [each["control_id"] for each in result.to_dict()] == list("ABCD")
    assert "need attention" in result._repr_html_()
    assert "0.05 EUR" in result.results["A"]._repr_html_()
    assert tieout.reconcile(shop.lab.path, select=["B", "C"])


def test_a_signal_ends_the_queries_and_seals_errors(shop):
    for control in shop.controls.values():
        control["source"]["where"] = "(SELECT pg_sleep(200)::text = '')"
    shop.write()
    process = shop.lab.start_tieout("daily", "--date", "2026-08-14", "--jobs", 2)
    eventually(lambda: len(shop.lab.our_sessions("wait_event = 'PgSleep'")) == 2)
    process.send_signal(signal.SIGTERM)
    outcome = finished(process)
    assert (outcome.code, [each["error"] for each in outcome.json]) == (1, ["the run was stopped by a signal"] * 3)
    assert [bool(each.get("run_id")) for each in outcome.json] == [True, True, False]
    assert not shop.lab.our_sessions()


@pytest.mark.core
def test_each_thread_has_tieouts_settings_in_the_shared_session(spark):
    shared, seen = LazySpark(shared=True), []

    def look():
        assert shared.session is spark
        settings = spark._jvm.org.apache.spark.sql.internal.SQLConf.get()
        seen.append((settings.ansiEnabled(), settings.sessionLocalTimeZone()))

    with shared.borrowed():
        (thread := threading.Thread(target=look)).start()
        thread.join()
    assert seen == [(True, "UTC")]
    assert spark.conf.get("spark.sql.session.timeZone") == "Asia/Tokyo"


def test_the_audit_pack_holds_every_control_and_verifies_offline(shop):
    pack, key = shop.lab.folder / "pack.zip", shop.lab.write("key", KEY)
    shop.lab.at(MORNING + timedelta(days=60))
    shop.controls = {"C": shop.controls["C"], "D": shop.table("D")}
    shop("daily")

    def made(*options):
        to_do = shop("audit-pack", "--quarter", "2026Q3", "--out", pack, *options)["to_do"]
        verified = shop.lab.command("verify", "--pack", pack, "--key", key, "--json")
        assert verified.code == 0, verified.out
        return to_do

    assert made() == []
    assert made("--select", "C") == ["D is not in this pack."]
    del shop.controls["D"]
    assert made() == ["D is dropped from the project, with no approval."]
    shop("daily")
    assert made() == ["PRJ-3 weakens the project, and nobody has approved it."]
    shop("changes", "--approve", "PRJ-3", "--reason", "gone", "--by", "controller")
    assert made() == []
    with zipfile.ZipFile(pack) as whole, zipfile.ZipFile(cut := shop.lab.folder / "cut.zip", "w") as copy:
        assert "controls/D.zip" in whole.namelist()
        for name in set(whole.namelist()) - {"controls/D.zip"}:
            copy.writestr(name, whole.read(name))
    assert shop.lab.command("verify", "--pack", cut, "--key", key).code == 3


def test_a_projects_last_line_counts_no_pass_that_awaits_approval(shop):
    shop("daily")
    shop.add("A", 5000)
    shop.controls["A"] |= {"thresholds": {"rows": 99, "sum": "100%", "distribution": "100%"}}
    printed = shop.lab.command("daily", shop.write()).out
    assert "2 passed, 1 awaits approval, 0 failed" in printed
