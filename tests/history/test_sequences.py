"""Sequences of real runs, after which history must say what happened."""

import json
import zipfile
from datetime import UTC, datetime

import pytest

import tieout
from support.lab import KEY
from tieout.run import chunks

DAY, RANGE = "2026-08-10", ("--from", "2026-08-10", "--to", "2026-08-12")
SPOIL, MEND = "UPDATE {} SET payee = 'wrong' WHERE id = 3", "UPDATE {} SET payee = 'p3' WHERE id = 3"


def days(lab, *span):
    return {line["period"]: line["status"] for line in lab("status", *(span or RANGE)).json}


def items(lab):
    return {row["key"]: row["state"] for row in lab("discrepancies", "--state", "all").json}


def pack(lab, quarter="2026Q3"):
    """The report and the summary of a pack that verifies."""
    file, key = lab.folder / "pack.zip", lab.folder / "key"
    key.write_text(KEY)
    lab("audit-pack", "--quarter", quarter, "--out", file, expect=0)
    verified = lab.command("verify", "--pack", file, "--key", key)
    assert verified.code == 0, verified.out
    with zipfile.ZipFile(file) as members:
        return members.read("report.html").decode(), json.loads(members.read("summary.json"))


@pytest.fixture
def long_books(books):
    """Three chunks for a longer run."""
    more = "INSERT INTO {} SELECT id, 1, DATE '2026-08-10' + id % 3, 'p' FROM generate_series(91, 300) id"
    books.source.sql(more.format(books.settings["source"]["table"]))
    books.in_target(more)
    return books.change(chunk_rows=100)


def after_chunk(monkeypatch, number, then):
    """Calls `then` once, when a run has finished that many chunks."""
    finish = chunks.Chunks.finish

    def counted(self, *arguments):
        finish(self, *arguments)
        if len(self._finished) == number:
            monkeypatch.setattr(chunks.Chunks, "finish", finish)
            then()

    monkeypatch.setattr(chunks.Chunks, "finish", counted)


def kill():
    raise SystemExit


def killed_after(lab, monkeypatch, number, *command):
    after_chunk(monkeypatch, number, kill)
    with pytest.raises(SystemExit):
        lab(*command)


def test_a_resumed_quarter_does_not_overrule_a_later_failure(long_books, monkeypatch):
    lab = long_books.change(starts_on=DAY)
    killed_after(lab, monkeypatch, 2, "full", "--quarter", "2026Q3")
    lab.in_target(SPOIL)
    lab.day(10, expect=3)
    assert lab("full", "--quarter", "2026Q3", expect=0)["resumed_chunks"] == 2
    assert (days(lab)[DAY], items(lab)) == ("failed", {"3": "open"})
    assert "began to read before" in lab("status", *RANGE).json[0]["note"]
    assert ">Needs attention<" in pack(lab)[0]


@pytest.mark.parametrize(("at_first", "then", "state"), [(MEND, SPOIL, "failed"), (SPOIL, MEND, "passed")])
def test_of_two_runs_the_one_that_read_later_stands(books, monkeypatch, at_first, then, state):
    def meanwhile():
        books.in_target(then)
        assert books.day(10, expect=None).code == (3 if state == "failed" else 0)

    books.in_target(at_first)
    after_chunk(monkeypatch, 1, meanwhile)
    books("full", *RANGE, expect=0 if state == "failed" else 3)
    assert (days(books)[DAY], items(books)) == (state, {"3": "open" if state == "failed" else "resolved"})


@pytest.mark.parametrize("how", ["filter", "column", "thresholds"])
def test_an_edit_passes_no_failed_day_until_a_second_person_approves(books, how):
    books.in_target("UPDATE {} SET amount = amount + 9 WHERE id = 3")
    books.day(10, expect=3)
    filtered = {role: books.settings[role] | {"where": "id <> 3"} for role in ("source", "target")}
    columns = dict.fromkeys(["id", "day", "payee"])
    edits = {
        "filter": filtered,
        "column": {"columns": columns, "amount": None},
        "thresholds": {"columns": columns | {"amount": {"tolerance": "10"}}, "thresholds": {"sum": "50%"}},
    }
    passed = books.change(**edits[how]).day(10)
    (change,) = books("changes").json
    assert (change["weakens"], change["author"], passed["unapproved_change"]) == (True, "runner", change["change_id"])
    assert (days(books)[DAY], items(books)) == ("failed", {"3": "open"})
    approval = ("changes", "--approve", change["change_id"], "--reason", "agreed")
    assert "someone else" in books(*approval, expect=2).err
    assert books(*approval, "--by", "controller", expect=0).json[0]["approved_by"] == "controller"
    books("status", "--to", DAY, expect=0)
    assert items(books) == {"3": "excluded"}
    assert pack(books)[1]["changes"][0]["state"] == "approved"


def test_an_unapproved_weakening_shuts_the_gate_on_days_that_had_passed(books):
    books.day(10)
    change = books.change(thresholds={"sum": "50%"}).day(11)["unapproved_change"]
    outcome = books("status", "--to", DAY, expect=3)
    assert [(line["period"], line["status"]) for line in outcome.json] == [(DAY, "passed"), (change, "missing")]


def test_a_column_that_vanishes_from_an_unlisted_mapping_is_a_weakening(books):
    books.day(10)
    books.in_target("ALTER TABLE {} DROP payee")
    books.day(11, expect=3)
    assert books("changes").json[0]["weakenings"] == ["columns.payee is no longer compared as it was"]


def test_another_address_and_spelling_of_the_same_table_need_nobody(books):
    books.day(10)
    target = books.settings["target"]
    moved = {"url": target["url"].replace("127.0.0.1", "localhost"), "table": f"public.{target['table']}"}
    books.change(target=target | moved).day(11)
    assert [(change["weakens"], len(change["changed"])) for change in books("changes").json] == [(False, 2)]
    books("status", "--to", "2026-08-11", expect=0)


@pytest.mark.parametrize("span", [("--from", DAY, "--to", "2026-08-13"), ()])
def test_a_run_into_open_days_fails_a_closed_one(books, span):
    books.at(datetime(2026, 8, 13, 12, tzinfo=UTC))("daily", *RANGE, expect=0)
    books.source.sql(f"DELETE FROM {books.settings['source']['table']} WHERE id = 3")
    books("full", *span, expect=3)
    assert [line["status"] for line in books("status", "--quarter", "2026Q3").json if line["period"] == DAY] == [
        "failed"
    ]
    books.in_target("DELETE FROM {} WHERE id = 3")
    books("full", *span, expect=0)
    books("status", *RANGE, expect=0)


@pytest.mark.parametrize(("allow_empty", "state"), [(False, "missing"), (True, "passed")])
def test_a_range_passes_an_empty_day_only_if_the_control_allows_one(books, allow_empty, state):
    span = ("--from", "2026-08-09", "--to", "2026-08-12")
    books.change(allow_empty=allow_empty)("full", *span, expect=0)
    assert list(days(books, *span).values()) == [state] + ["passed"] * 4


def test_days_that_only_the_quarter_passed_are_counted_apart(books):
    books.change(allow_empty=True)("full", "--quarter", "2026Q3", expect=0)
    lines = books("status", "--quarter", "2026Q3", expect=0).json
    assert {(line["status"], line["daily_run"]) for line in lines} == {("passed", False)}
    report, _ = pack(books)
    assert "The daily control ran on 0 of 92 due days" in report
    assert ">Needs attention<" in report


def test_complete_waits_for_each_incident_and_adjustment(lab):
    rows = "SELECT id, 10.00 AS amount, DATE '2026-09-29' + id % 2 AS day{} FROM generate_series(1, 20) id"
    source, target = lab.source.select(rows.format("")), lab.target.select(rows.format(", NULL::timestamptz AS at"))
    lab.control(source, target | {"arrived_at": "at"}, amount="amount", period="day", starts_on="2026-09-29")
    lab.target.sql(f"DELETE FROM {target['table']} WHERE id = 2")
    failed = lab("daily", "--date", "2026-09-29", expect=3)
    lab.target.sql(f"INSERT INTO {target['table']} VALUES (2, 10, '2026-09-29', '2026-09-30 09:00Z')")
    lab("daily", "--date", "2026-09-30", expect=0)
    repair = lab("daily", "--date", "2026-09-29", expect=0)
    lab("full", "--quarter", "2026Q3", expect=0)
    lab("status", "--quarter", "2026Q3", expect=0)
    report, summary = pack(lab)
    assert [each.split(":")[0] for each in summary["to_do"]] == [
        "Incidents with no recorded outcome",
        "Adjustments that nobody has approved",
    ]
    assert (">Needs attention<" in report, summary["incidents"][0]["repaired_by"]) == (True, repair["run_id"])
    lab("adjustments", "--approve", "ADJ-2026-09-29-001", "--by", "controller", expect=0)
    assert failed["incident_id"] in pack(lab)[0].split("Left to do")[1].split("</ul>")[0]
    for incident in lab("incident").json:
        lab("incident", "--id", incident["incident_id"], "--cause", "c", "--remediation", "r", expect=0)
    assert ">Complete<" in pack(lab)[0]


def test_a_token_stands_for_one_request(books):
    first = books.day(10)["run_id"]
    rerun = ("rerun", first, "--reason", "why", "--attempt", "T")
    asked = [("--key", "3"), ("--all",), ("--key", "6"), ("--all",)]
    by_key, whole, other, again = (books(*rerun, *each, expect=0) for each in asked)
    assert (whole["source_rows"], whole["run_id"]) == (30, again["run_id"])
    assert len({by_key["run_id"], whole["run_id"], other["run_id"]}) == 3


def test_a_run_on_dataframes_is_sealed_as_that_and_passes_no_day(spark, books):
    books.change(**{role: books.settings[role] | {"name": "The real one"} for role in ("source", "target")})
    books.in_target(SPOIL)
    books.day(10, expect=3)
    for day in (DAY, "2026-08-11"):
        rows = spark.sql(f"SELECT 3 AS id, 3.75 AS amount, DATE '{day}' AS day, 'p3' AS payee")
        result = tieout.reconcile(books.path, source=rows, target=rows, period=day)
    assert (result.status, result.to_dict()["checks"][0]["source_system"]) == ("pass", "DataFrame (source)")
    assert (list(days(books).values()), items(books)) == (["failed", "missing", "missing"], {"3": "open"})
    assert books("changes").json == []


def test_a_control_with_no_period_has_no_days_in_status_or_in_its_pack(books):
    books.at(datetime(2026, 9, 24, 12, tzinfo=UTC)).change(period=None)("full", expect=0)
    assert days(books, "--quarter", "2026Q3") == {"all": "passed"}
    assert ">Complete<" not in pack(books)[0]
    report, summary = pack(books.at(datetime(2026, 10, 2, tzinfo=UTC)))
    assert (summary["days"], ">Complete<" in report) == ([], True)
    books.at(datetime(2026, 12, 1, tzinfo=UTC))
    assert (days(books, "--quarter", "2026Q4"), ">Complete<" in pack(books, "2026Q4")[0]) == ({"all": "missing"}, False)


@pytest.mark.parametrize("harm", ["ALTER TABLE {} RENAME TO gone_{}", "ALTER TABLE {} DROP amount"])
def test_a_control_that_no_longer_fits_its_table_is_sealed_paged_and_shuts_the_gate(books, pagers, harm):
    books.change(alerts=pagers.settings).day(10)
    table = books.settings["target"]["table"]
    books.target.sql(harm.format(table, table))
    books.day(10, expect=2)
    (line,) = books("status", "--to", DAY, expect=3).json
    assert (line["status"], "could not finish" in line["note"], len(pagers.alerts)) == ("missing", True, 1)
    assert books("verify", expect=0)["runs"] == 2


def test_an_error_on_a_day_that_is_not_due_shuts_the_gate_until_a_run_works(books):
    books.day(10)
    books("daily", "--date", "2999-01-01", expect=1)
    books("status", "--to", DAY, expect=3)
    books.day(11)
    books("status", "--to", DAY, expect=0)


def test_what_a_long_run_found_before_its_error_is_sealed_and_is_read_again(long_books, monkeypatch):
    lab = long_books
    lab.in_target(SPOIL)
    after_chunk(monkeypatch, 2, lambda: 1 / 0)
    erred = lab("full", *RANGE, expect=1)
    assert (erred["discrepancies"], days(lab)[DAY], items(lab)) == ({"value_mismatch": 1}, "failed", {"3": "open"})
    lab.in_target(MEND)
    assert lab("full", *RANGE, expect=0)["resumed_chunks"] == 1
    assert (set(days(lab).values()), items(lab)) == ({"passed"}, {"3": "resolved"})
    lab("verify", expect=0)


def test_a_rerun_uses_no_chunk_from_before_the_mend(long_books, monkeypatch):
    lab = long_books
    lab.in_target(SPOIL)
    failed = lab("full", *RANGE, expect=3)
    killed_after(lab, monkeypatch, 1, "full", *RANGE)
    lab.in_target(MEND)
    assert lab("rerun", failed["run_id"], "--all", "--reason", "fixed", expect=0)["resumed_chunks"] == 0


def test_two_long_runs_at_once_both_end_rightly_and_neither_waits(long_books, monkeypatch):
    lab, inner = long_books, []
    lab.in_target(SPOIL)
    after_chunk(monkeypatch, 2, lambda: inner.append(lab("full", *RANGE, expect=3)))
    outer = lab("full", *RANGE, expect=3)
    assert [lab.classes(each) for each in (*inner, outer)] == [[("3", "value_mismatch")]] * 2
    assert list((lab.folder / "delta" / "_work" / "CTL-1").iterdir()) == []
    lab("verify", expect=0)


@pytest.mark.parametrize("kind", ["postgres", "parquet", "csv"])
def test_no_masked_value_reaches_a_message(either_lab, tables, kind, pagers):
    lab, columns = either_lab, {"id": "int", "born": "text"}
    source, target = lab.source.make(columns, [(1, "1971-02-28")]), tables.make(columns, [(1, "1971-02-29")])
    lab.control(source, target, columns={"id": None, "born": {"as": "date", "mask": True}}, alerts=pagers.settings)
    lab.change(output=lab.settings["output"] | {"mask_key": "a-key-for-masks"})
    outcome = lab.command("--verbose", "full", lab.path, "--json")
    sealed = "".join(file.read_text() for file in lab.evidence.rglob("*.json"))
    assert (outcome.code != 0, len(pagers.alerts)) == (True, 1)
    assert "1971-02" not in outcome.out + outcome.err + sealed + str(pagers.alerts)


def test_several_keys_are_accepted_at_once_or_none_is(books):
    books.in_target("UPDATE {} SET payee = 'wrong' WHERE id IN (3, 6, 9)")
    books.day(10, expect=3)
    terms = ("--reason", "known", "--until", "2999-01-01")
    books("discrepancies", "--accept", "9", "--accept", "12", *terms, expect=2)
    books("discrepancies", "--accept", "3", "--accept", "6", *terms, expect=0)
    assert items(books) == {"3": "accepted", "6": "accepted", "9": "open"}


@pytest.mark.parametrize("allow_empty", [False, True])
def test_the_next_months_files_clear_nothing_of_this_one(lab, allow_empty):
    def files(name, day, ledger, bank):
        for role, amount in (("source", ledger), ("target", bank)):
            (lab.folder / f"{role}-{name}.csv").write_text(f"id,day,amount\n{day[6]},{day},{amount}\n")
            yield role, {"type": "csv", "path": f"{role}-{name}.csv", "decimal_mark": "."}

    lab.control(**dict(files("august", DAY, "10.00", "99.00")), amount="amount", period="day", allow_empty=allow_empty)
    lab("daily", "--date", DAY, expect=3)
    lab.change(**dict(files("september", "2026-09-10", "5.00", "5.00")))("full", "--quarter", "2026Q3", expect=0)
    lab("daily", "--date", DAY, expect=1)
    assert (days(lab)[DAY], items(lab)) == ("failed", {"8": "open"})
    lab.change(**dict(files("corrected", DAY, "10.00", "10.00")))("daily", "--date", DAY, expect=0)
    assert (days(lab)[DAY], items(lab)) == ("passed", {"8": "resolved"})


def test_a_key_that_is_copied_into_another_day_is_not_passed_by_its_own(books):
    books.at(datetime(2026, 8, 13, 12, tzinfo=UTC))("daily", *RANGE, expect=0)
    books.in_target("INSERT INTO {} VALUES (3, 3.75, '2026-08-11', 'p3')")
    books("full", "--from", DAY, "--to", "2026-08-13", expect=3)
    books.day(10, expect=3)
    assert (days(books)[DAY], items(books)) == ("failed", {"3": "open"})
    books.in_target("DELETE FROM {} WHERE id = 3 AND day = '2026-08-11'")
    books("full", "--from", DAY, "--to", "2026-08-13", expect=0)
    assert (days(books)[DAY], items(books)) == ("passed", {"3": "resolved"})


def test_the_start_hides_no_day_that_a_range_failed(books):
    books.day(12)
    books.in_target(SPOIL)
    books("full", "--from", DAY, "--to", "2026-08-11", expect=3)
    assert days(books.change(starts_on="2026-08-12"))[DAY] == "failed"


def test_a_quarter_whose_own_run_never_finished_is_not_complete(books, monkeypatch):
    books("daily", *RANGE, expect=0)
    after_chunk(monkeypatch, 1, lambda: 1 / 0)
    books("full", "--quarter", "2026Q3", expect=1)
    books("full", expect=0)
    assert "There is no quarterly run yet." in pack(books)[1]["to_do"]


def test_a_run_with_no_period_says_nothing_of_a_quarter_long_before(books):
    books.at(datetime(2026, 10, 5, tzinfo=UTC)).change(period=None)("full", expect=0)
    assert [books("status", "--quarter", quarter).code for quarter in ("2026Q2", "2026Q3")] == [3, 0]
