"""No edit of a project's file turns its status green without a second person."""

import shutil

import pytest


@pytest.fixture
def failing(shop):
    shop.add("A", 1)
    shop("daily", expect=3)
    return shop


def approve(shop, by="controller", expect=0):
    (change,) = (each for each in shop("changes").json if each["state"] == "unapproved")
    return shop("changes", "--approve", change["change_id"], "--reason", "agreed", "--by", by, expect=expect)


def test_a_dropped_control_is_retired_once_someone_else_approves(failing):
    del failing.controls["A"]
    assert failing.states("status", expect=3)["A"] == "unapproved"
    assert "weakens the project" in failing("daily").err
    assert failing.states("status", "--select", "B", expect=3) == {"B": "passed", "A": "unapproved"}
    assert "someone else must approve" in approve(failing, "Runner", expect=2).err
    approve(failing)
    assert failing.states("status") == {"B": "passed", "C": "passed", "A": "retired"}
    assert failing.states("verify")["A"] == "valid"
    next(failing.lab.folder.glob("evidence/A/runs/*/manifest.json")).unlink()
    assert failing.states("verify", expect=3)["A"] == "invalid"


def test_one_that_comes_back_has_its_failure_and_needs_approval_to_go_again(failing):
    control = failing.controls.pop("A")
    failing("daily")
    approve(failing)
    failing.controls["A"] = control
    assert failing.states("status", expect=3)["A"] == "failed"
    failing("daily", "--select", "B")
    del failing.controls["A"]
    failing("daily")
    assert failing.states("status", expect=3)["A"] == "unapproved"
    failing.controls["A"] = control
    failing("daily", expect=3)
    assert [each["state"] for each in failing("changes").json] == ["approved", "withdrawn"]


def test_only_the_controls_approvers_can_retire_it_even_if_they_are_removed_first(shop):
    shop.controls["A"]["approvers"] = ["controller"]
    shop("daily")
    del shop.controls["A"]["approvers"]
    shop("daily")
    del shop.controls["A"]
    shop("daily")
    assert "must first give --claim PRJ-3" in approve(shop, expect=2).err
    shop("changes", "--claim", "PRJ-3", "--by", "engineer")
    assert "not among the control's `approvers`" in approve(shop, "colleague", expect=2).err
    approve(shop)
    shop("status")


def rename(shop):
    shop.controls["A"]["control_id"] = "A2"


def move_its_evidence(shop):
    shop.controls["A"]["output"] = {"evidence": "elsewhere", "delta": "other"}


def remove_its_evidence(shop):
    for folder in ("evidence", "delta"):
        shutil.rmtree(shop.lab.folder / folder / "A")


def rename_the_project(shop):
    del shop.controls["A"]
    shop.more["project_id"] = "another"


def remove_the_projects_chain(shop):
    del shop.controls["A"]
    shutil.rmtree(shop.lab.folder / "evidence" / "_project")


@pytest.mark.parametrize(
    "edit", [rename, move_its_evidence, remove_its_evidence, rename_the_project, remove_the_projects_chain]
)
def test_leaving_a_history_behind_is_a_weakening_too(failing, edit):
    failing.add("A", -1)
    edit(failing)
    assert "unapproved" in failing.states("status", expect=3).values()
    failing("daily")
    failing("daily")
    assert "unapproved" in failing.states("status", expect=3).values()
    approve(failing)
    failing("status")


def test_a_file_that_cannot_be_read_drops_nothing(shop):
    import yaml

    file = shop.lab.write("controls/a.yaml", sound := yaml.safe_dump(shop.controls.pop("A")))
    shop.patterns = ["controls/*.yaml"]
    shop("daily")
    file.write_text("control_id: [")
    shop("daily", expect=2)
    shop("status", expect=2)
    file.write_text(sound)
    shop("status")
    assert shop("changes").json == []


def test_a_damaged_roster_stops_no_control_and_passes_nothing(shop):
    shop("daily")
    entry = shop.lab.folder / "evidence" / "_project" / "chain" / "00000002.json"
    entry.write_text(entry.read_text().replace('"A"', '"Z"'))
    assert shop.states("daily", expect=3) == {"A": "pass", "B": "pass", "C": "pass", "(project)": "error"}
    for command in ("status", "verify", "check"):
        shop(command, expect=3)


def test_owner_tags_and_more_controls_weaken_nothing(shop):
    shop("daily")
    shop.controls["A"] |= {"owner": "treasury", "tags": ["daily"], "ignore_columns": ["_fivetran_synced"]}
    shop.controls["D"] = shop.table("D")
    shop.connections["app"]["max_connections"] = 2
    assert shop.states("status", expect=3)["D"] == "missing"
    shop("daily")
    shop("status")
    shop.defaults["thresholds"] = {"rows": 5}
    shop("daily")
    assert set(shop.states("status", expect=3).values()) == {"unapproved"}


def test_going_back_to_earlier_evidence_hides_no_failure(shop):
    shop("daily")
    move_its_evidence(shop)
    shop.add("A", 1)
    shop("daily", expect=3)
    approve(shop)
    del shop.controls["A"]["output"]
    assert shop.states("status", expect=3)["A"] == "unapproved"


def test_any_run_of_a_retired_control_ends_its_retirement(failing):
    control = failing.controls.pop("A")
    failing("daily")
    approve(failing)
    failing.controls["A"] = control
    failing("rerun", "RECON-20260815-001", "--all", "--reason", "look", "--select", "A", expect=3)
    del failing.controls["A"]
    assert failing.states("status", expect=3)["A"] == "unapproved"


def test_a_new_project_id_does_not_get_round_the_approvers(shop):
    shop.controls["A"]["approvers"] = ["controller"]
    shop("daily")
    rename_the_project(shop)
    shop("daily")
    assert shop.states("status", expect=3)["A"] == "unapproved"
    shop("changes", "--claim", "PRJ-2", "--by", "engineer")
    approve(shop, "colleague", expect=2)
    approve(shop)


def test_a_pattern_that_matches_nothing_hides_no_drop_from_a_selection(failing):
    del failing.controls["A"]
    failing.patterns = ["none/*.yaml"]
    assert failing.states("status", "--select", "B", expect=3) == {"B": "passed", "A": "error"}
