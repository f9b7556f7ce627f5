"""A project's pack is not complete while a control owes its quarter, whatever the file has said of it since."""

from datetime import UTC, datetime

import pytest
import yaml

from support.lab import KEY

pytestmark = [pytest.mark.in_memory, pytest.mark.slow]
ROWS = "id,amount,day\n1,10.00,2026-09-30\n"


class Project:
    """A is complete by `to_do`. Each test decides what B does."""

    def __init__(self, lab, **b):
        self.lab, self.b, self.signing = lab, b, {"key_id": "test", "key": KEY}
        for name in ("s.csv", "t.csv", "b.csv"):
            lab.write(name, ROWS)

    def __call__(self, month, day, *command):
        sides = {"source": {"type": "csv", "path": "s.csv"}, "target": {"type": "csv", "path": "t.csv"}}
        defaults = sides | {"key": ["id"], "amount": "amount", "signing": self.signing}
        defaults |= {"output": {"delta": "delta", "evidence": "evidence"}}
        controls = [{"control_id": "A", "period": "day", "starts_on": "2026-09-30"}]
        controls += [] if self.b is None else [{"control_id": "B", "target": {"type": "csv", "path": "b.csv"}} | self.b]
        self.lab.path.write_text(yaml.safe_dump({"defaults": defaults, "controls": controls}))
        return self.lab.at(datetime(2026, month, day, 6, tzinfo=UTC) if month else None)(*command)

    def pack(self, month=10, day=3):
        self(month, day, "daily", "--select", "A", "--date", "2026-09-30")
        self(month, day, "full", "--select", "A", "--quarter", "2026Q3")
        return self(month, day, "audit-pack", "--quarter", "2026Q3", "--out", self.lab.folder / "pack.zip")

    def retire(self, dropped, approved):
        self.b = None
        self(*dropped, "daily", "--date", "2026-06-28")
        (drop,) = self(*approved, "changes").json
        assert self(*approved, "changes", "--approve", drop["change_id"], "--reason", "r", "--by", "ben").code == 0


@pytest.mark.parametrize("runs", ["A", "B"])
@pytest.mark.parametrize(("first", "to_do"), [("2026-09-29", ["B needs attention."]), ("2026-10-01", [])])
@pytest.mark.by_default("A$")
def test_a_control_with_no_verdict_cannot_be_put_off_by_editing_its_start(lab, runs, first, to_do):
    project = Project(lab, period="day", starts_on=first, approvers=["carla"])
    project(9, 30, "daily", "--select", runs if to_do else "A", "--date", "2026-09-30")
    project.b["starts_on"] = "2026-10-01"
    assert project.pack()["to_do"] == to_do


def test_a_retired_control_with_no_period_owes_a_run_in_the_quarter(lab):
    project = Project(lab)
    project(6, 29, "daily", "--select", "B")
    project.retire((10, 3), (10, 3))
    assert project.pack()["to_do"] == ["B needs attention."]


def test_a_drop_under_an_old_date_takes_no_failure_out_of_the_pack(lab):
    project = Project(lab, period="day", starts_on="2026-09-30")
    lab.write("b.csv", ROWS.replace("10.00", "99.00"))
    project(6, 29, "daily", "--date", "2026-06-28"), project(10, 1, "daily", "--select", "B")
    project.retire((6, 30), (10, 2))
    assert project.pack()["to_do"] == ["B needs attention."]


def test_nor_does_an_approval_under_an_old_date_have_trusted_time(lab, authority):
    project = Project(lab, period="day", starts_on="2026-09-30")
    project(6, 29, "daily", "--date", "2026-06-28")
    project.retire((6, 30), (6, 30))
    project.signing["timestamp"] = authority.settings
    (a,) = project.pack(None)["controls"]
    verified = lab.command("verify", "--pack", lab.folder / "pack.zip", "--key", lab.write("key", KEY), "--json")
    assert (a["assurance"]["trusted_time"], verified.code, verified["assurance"]["trusted_time"]) == (True, 0, False)
