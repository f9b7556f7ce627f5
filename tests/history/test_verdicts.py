"""Nothing that looks at less may undo a failure."""

import zipfile

from support.lab import KEY


def day_status(lab):
    return lab("status", "--to", "2026-08-10").json[0]["status"]


def test_a_rerun_repeats_the_daily_checks_that_failed(books):
    """The segment's sum is the only check that this drift breaks."""
    books.in_target("UPDATE {} SET amount = amount + 0.01 WHERE id = 3")
    columns = {"id": None, "day": None, "payee": None, "amount": {"tolerance": "0.01"}}
    failed = books.change(columns=columns, segments=["payee"]).day(10, expect=3)
    assert failed["discrepancies"] == {}
    books("rerun", failed["run_id"], "--all", "--reason", "nothing changed", expect=3)
    books("full", "--from", "2026-08-10", "--to", "2026-08-12", expect=0)
    assert day_status(books) == "failed"


def test_wrong_rows_stay_failed_through_a_run_without_rows_and_a_later_start(books):
    books.in_target("UPDATE {} SET payee = 'wrong' WHERE id = 3")
    books.day(10, expect=3)
    books.change(row_check="none").day(10)
    assert day_status(books.change(starts_on="2026-08-11")) == "failed"
    books.in_target("UPDATE {} SET payee = 'p3' WHERE id = 3")
    later_start = books.change(row_check="all").day(10)["unapproved_change"]
    assert day_status(books) == "failed"
    books("changes", "--approve", later_start, "--reason", "agreed", "--by", "controller", expect=0)
    assert day_status(books) == "passed"


def test_rows_of_another_period_are_not_rerun_by_their_day(books):
    books.sized(rerun_keys=1)
    books.in_target("UPDATE {} SET day = day - 1 WHERE id IN (2, 5)")
    failed = books("full", "--from", "2026-08-10", "--to", "2026-08-11", expect=3)
    again = books("rerun", failed["run_id"], "--reason", "nothing changed", expect=3)
    assert (again["fixed"], again["remaining"]) == (0, 2)


def test_a_pack_holds_no_file_of_another_quarters_run(books):
    books.day(10)
    other = books.change(allow_empty=True)("daily", "--date", "2026-06-30", expect=0)["run_id"]
    pack, key = books.folder / "pack.zip", books.folder / "secret.key"
    key.write_text(KEY)
    books("audit-pack", "--quarter", "2026Q3", "--out", pack, expect=0)
    assert books.command("verify", "--pack", pack, "--key", key).code == 0
    with zipfile.ZipFile(pack, "a") as file:
        file.writestr(f"evidence/runs/{other}/02-sum_match.json", "{}")
    assert books.command("verify", "--pack", pack, "--key", key).code == 3
