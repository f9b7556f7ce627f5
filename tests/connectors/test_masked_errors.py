"""No message quotes the value of a masked column."""

import pytest

COLUMNS = {"id": "int", "born": "text"}


def masked_control(lab, target):
    columns = {"id": None, "born": {"as": "date", "mask": True}}
    lab.control(lab.source.make(COLUMNS, [(1, "1971-02-28")]), target, columns=columns)
    return lab.change(output=lab.settings["output"] | {"mask_key": "a-key-for-masks"})


@pytest.mark.parametrize(
    "text", ["1,1971-02-28\n2,1971-02-27\n", "id,born\n1,1971-02-28,x\n", 'id,born\n1,"1971-02-28"x\n']
)
def test_of_a_broken_file(lab, text):
    (lab.folder / "bank.csv").write_text(text)
    outcome = masked_control(lab, {"type": "csv", "path": "bank.csv"})("full", expect=2)
    sealed = "".join(file.read_text() for file in lab.evidence.rglob("*.json"))
    assert "bank.csv" in outcome.err
    assert "1971-" not in outcome.err + sealed


def test_of_a_check_that_meets_a_day_which_does_not_exist(lab, engine):
    outcome = masked_control(lab, lab.target.make(COLUMNS, [(1, "1971-02-29")]))("check")
    assert outcome.code
    assert "1971-" not in outcome.out + outcome.err
