"""camt.053 and MT940: a statement adds up, follows on from the last, and counts once."""

from decimal import Decimal

import pytest

from support import files

LINES = [("A1", "-12.50"), ("A2", "40.00")]
COLUMNS = {"reference": "text", "amount": "numeric(12,2)", "booked_on": "date", "valued_on": "date"}
COLUMNS |= {"currency": "text", "counterparty": "text", "text": "text"}


@pytest.fixture(params=["mt940", "camt053"])
def kind(request):
    return request.param


def prepare(lab, kind, statements, booked):
    """`booked` has the target's lines of each day."""
    for name, arguments in statements.items():
        lab.write(f"in/{name}", getattr(files, kind)(*arguments) if isinstance(arguments, tuple) else arguments)
    rows = [
        (reference, amount, *[f"2026-08-{day:02}"] * 2, "EUR", "Müller", f"For {reference}")
        for day, lines in booked.items()
        for reference, amount in lines
    ]
    target = lab.target.make(COLUMNS, rows)
    return lab.control({"type": kind, "path": "in"}, target, key=["reference"], amount="amount", period="booked_on")


@pytest.mark.by_default("embedded")
def test_each_line_is_a_row(either_lab, kind):
    statements = {"a": (3, 100, LINES), "b": (4, "127.50", [("A3", "-200")])}
    outcome = prepare(either_lab, kind, statements, {3: LINES, 4: [("A3", "-200.01")]})("full", expect=3)
    assert [(row["key"], row["amount_delta"]) for row in either_lab.rows(outcome)] == [("A3", Decimal("-0.01"))]
    assert outcome.check("statement_continuity")["status"] == "pass"
    assert [(file["statements"], file["rows"]) for file in either_lab.inputs(outcome)["files"]] == [(1, 2), (1, 1)]


def test_a_lines_id_depends_only_on_its_statement(lab, kind):
    def ids(statements):
        prepare(lab, kind, statements, {}).change(columns={"id": {"target": "reference"}}, key=["id"], amount=None)
        return {key for key, _ in lab.classes(lab.change(period=None)("full", expect=3))}

    twice = [("A1", "-1"), ("A1", "-1")]
    alone = ids({"z": (3, 100, twice, None, 1)})
    more = ids({"z": (3, 100, twice, None, 1, "DOWNLOADED AGAIN"), "a": (3, 98, twice, None, 1)})
    assert (len(alone), len(more), alone < more) == (2, 4, True)


def test_a_statement_that_does_not_add_up_is_refused(lab, kind):
    error = prepare(lab, kind, {"a": (3, 100, LINES, "127.51")}, {3: LINES})("full", expect=2)["error"]
    assert "come to 127.50, but its closing balance is 127.51" in error


def test_a_statement_given_twice_is_refused(lab, kind):
    statements = {"a": (3, 100, LINES), "b": (3, 100, LINES[::-1], None, 9, "AGAIN")}
    assert "is the same statement as" in prepare(lab, kind, statements, {3: LINES})("full", expect=2)["error"]


def test_a_cut_off_statement_is_refused(lab, kind):
    whole = getattr(files, kind)(3, 100, LINES)
    lab = prepare(lab, kind, {"a": whole[: whole.index(":62F:" if kind == "mt940" else "</Stmt>")]}, {3: LINES})
    assert "get it again" in lab("full", expect=2)["error"]


@pytest.mark.by_default("embedded|mt940")
def test_a_gap_fails_the_days_that_it_touches(either_lab, kind):
    lab, booked = either_lab, {3: LINES, 5: [("A5", "1")], 6: [("A6", "1")]}
    prepare(lab, kind, {"a": (3, 100, LINES), "c": (5, 120, booked[5]), "d": (6, 121, booked[6])}, booked)
    check = lab("daily", "--date", "2026-08-05", expect=3).check("statement_continuity")
    assert (check["status"], "closes at 127.50" in check["warnings"][0]) == ("fail", True)
    lab("daily", "--date", "2026-08-06", expect=0)


def test_numbers_that_skip_at_one_balance_warn(lab, kind):
    prepare(lab, kind, {"a": (3, 100, LINES), "c": (5, "127.50", [])}, {3: LINES})
    assert lab("full", expect=0).check("statement_continuity")["status"] == "warn"


def test_mt940_in_its_envelope_with_a_reversal(lab):
    text = files.mt940(3, 100, LINES).replace("D12,50", "RC12,50").replace("For A2", "For\r\n?21 A2")
    lab = prepare(lab, "mt940", {"a": "{1:F01}{2:O940}{4:\r\n" + text.replace("-\r\n", "-}{5:}\r\n")}, {3: LINES})
    (file,) = lab.inputs(lab("full", expect=0))["files"]
    assert file["lines"] - sum(file["omitted_lines"].values()) == 5


def test_a_pending_entry_is_a_listed_omission(lab):
    text = files.camt053(3, 100, LINES, "140").replace("BOOK", "PDNG", 1)
    outcome = prepare(lab, "camt053", {"a": text}, {3: LINES[1:]})("full", expect=0)
    assert lab.inputs(outcome)["files"][0]["omitted_entries"][0]["entry"] == 1


def test_xml_with_entities_is_refused(lab):
    text = files.camt053(3, 100, LINES).replace("<Document", '<!DOCTYPE d [<!ENTITY a "b">]><Document')
    assert "DOCTYPE" in prepare(lab, "camt053", {"a": text}, {})("full", expect=2)["error"]


def test_a_gap_shows_between_runs_and_no_removal_of_a_file_closes_it(lab, kind):
    booked = {3: LINES, 4: [("A4", "-7.50")], 5: [("A5", "1")]}
    prepare(lab, kind, {"latest": (3, 100, LINES)}, booked)("daily", "--date", "2026-08-03", expect=0)
    for day, opening, code in ((5, 120, 3), (5, 120, 3), (4, "127.50", 0), (5, 120, 0)):
        lab.write("in/latest", getattr(files, kind)(day, opening, booked[day]))
        outcome = lab("daily", "--date", f"2026-08-0{day}", expect=code)
        assert outcome.check("statement_continuity")["status"] == outcome["status"]


@pytest.mark.parametrize(("pages", "code"), [([0], 3), ([1], 3), ([0, 1], 0)])
def test_a_statement_that_lacks_a_page_fails(lab, kind, pages, code):
    first, second = getattr(files, kind)(3, 100, LINES[:1]), getattr(files, kind)(3, "87.50", LINES[1:])
    texts = (
        first.replace(":62F", ":62M").replace("CLBD", "ITBD"),
        second.replace(":60F", ":60M").replace("OPBD", "ITBD"),
    )
    prepare(lab, kind, {str(at): texts[at] for at in pages}, {3: [LINES[at] for at in pages]})("full", expect=code)


def test_an_indented_statement_is_not_passed_over(lab):
    text = files.mt940(3, 100, LINES) + " " + files.mt940(4, "127.50", [("A4", 1)]).replace("\n", "\n ")
    assert "a field must start its line" in prepare(lab, "mt940", {"a": text}, {3: LINES})("full", expect=2)["error"]


def test_a_reference_may_hold_slashes(lab):
    text = files.mt940(3, 100, LINES[:1]).replace(
        "166?20SVWZ+For A1?32Müller", "/EREF/INV/2026/17//NAME/A/S Ørsted/REMI/x"
    )
    (row,) = lab.rows(prepare(lab, "mt940", {"a": text}, {})("full", expect=3))
    assert (row["key"], row["source_row"]["counterparty"]) == ("INV/2026/17", "A/S Ørsted")


def test_two_statements_of_a_day_may_have_the_same_figures(lab, kind):
    lines = [[(f"{name}{amount}", amount) for amount in ("5", "-5")] for name in "AB"]
    statements = {str(at): (3, 100, own, None, at + 1) for at, own in enumerate(lines)}
    prepare(lab, kind, statements, {3: [*lines[0], *lines[1]]})("full", expect=0)


@pytest.mark.parametrize(("pages", "code"), [([1], 3), ([2], 3), ([1, 2], 0)])
def test_a_message_that_lacks_a_page_fails(lab, pages, code):
    def page(number):
        header = f"<GrpHdr><MsgPgntn><PgNb>{number}</PgNb><LastPgInd>{number - 1}</LastPgInd></MsgPgntn></GrpHdr>"
        return (
            files.camt053(3, 1, [LINES[number - 1]]).replace("DE00", f"DE{number}").replace("<Stmt>", f"{header}<Stmt>")
        )

    prepare(lab, "camt053", {str(n): page(n) for n in pages}, {3: [LINES[n - 1] for n in pages]})("full", expect=code)


def test_a_missing_page_that_nets_to_nothing_fails(lab):
    first = files.mt940(3, 100, LINES[:1]).replace(":62F", ":62M")
    third = files.mt940(3, "87.50", LINES[1:]).replace(":60F", ":60M").replace(":28C:3/1", ":28C:3/3")
    prepare(lab, "mt940", {"a": first + third}, {3: LINES})("full", expect=3)
