"""No sequence of changes, runs, kills, edits and approvals turns a wrong day green, or leaves a right one red.

This drives `history` alone, with runs as format 2 sealed them. `schedule/test_simulation.py` drives the whole product.

The oracle knows the data, and when each run read each row. It knows nothing of the chain's order.
"""

from dataclasses import dataclass, field, replace
from itertools import count

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from support.story import Story, wrong
from tieout.evidence.records.follow_up import ChangeApproval
from tieout.history import coverage, item_tables, standing
from tieout.history.changes import changes

DAYS = {"1": "2026-08-10", "2": "2026-08-10", "3": "2026-08-11"}  # of each key
RANGE, COLUMNS = "2026-08-10..2026-08-11", frozenset({"amount", "payee"})
WAIVER = {"name": "payee", "reason": "known", "until": "2027-01-01", "columns": ["payee"], "max_rows": 9}
keys, days = st.sampled_from(sorted(DAYS)), st.sampled_from(sorted(set(DAYS.values())))


@dataclass(frozen=True)
class Control:
    hidden: str | None = None  # the key that its filter leaves out
    columns: frozenset = COLUMNS
    user: str = "a"
    waives: bool = False  # differences in just the payee
    lag: bool = False

    def sees_all_of(self, other):
        return (
            self.hidden in (None, other.hidden)
            and self.columns >= other.columns
            and self.waives <= other.waives
            and self.lag <= other.lag
        )


@dataclass
class Reading:
    """A run: for each key that it has got to, when that was and which columns differed."""

    period: str
    control: Control
    begun: dict
    asked: list
    partial: bool = False
    read: dict = field(default_factory=dict)
    pins: list = field(default_factory=list)
    run_id: str | None = None
    surely_counts: bool = False

    def found(self, day):
        return {key for key, (_, columns) in self.read.items() if self.fails(columns) and DAYS[key] == day}

    def fails(self, columns):
        return bool(columns) and not (self.waives and columns == {"payee"})

    @property
    def waives(self):
        return self.control.waives and not self.partial

    def passes(self, day):
        whole = not self.partial and self.period in (day, RANGE)
        return whole and not any(self.fails(columns) for _, columns in self.read.values())


class Sequences(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.story, self.ticks = Story(), count()
        self.wrong = {key: frozenset() for key in DAYS}
        self.control, self.approved = Control(), [Control()]
        self.going, self.killed, self.sealed = None, None, []

    @initialize()
    def first_run(self):
        self.daily("2026-08-11")

    @rule(key=keys, columns=st.sampled_from([frozenset(), frozenset({"amount"}), frozenset({"payee"})]))
    def change_data(self, key, columns):
        self.wrong[key] = columns

    @rule(key=keys, columns=st.sampled_from([frozenset(), frozenset({"payee"})]))
    def change_data_and_run(self, key, columns):
        self.change_data(key, columns)
        self.daily(DAYS[key])

    @rule(hidden=st.sampled_from([None, None, "1"]), payee=st.booleans(), user=st.sampled_from("ab"))
    def edit(self, hidden, payee, user):
        self.control = Control(hidden, COLUMNS if payee else COLUMNS - {"payee"}, user)

    @rule(waives=st.booleans(), lag=st.booleans())
    def edit_what_is_borne(self, waives, lag):
        self.control = replace(self.control, waives=waives, lag=lag)

    @precondition(lambda self: self.control.lag)
    @rule(key=keys)
    def daily_while_a_row_arrives(self, key):
        self.wrong[key] = frozenset()
        self.finish(self.begin(DAYS[key], [each for each in DAYS if DAYS[each] == DAYS[key]]), in_flight=[key])

    @rule(day=days)
    def daily(self, day):
        self.finish(self.begin(day, [key for key in DAYS if DAYS[key] == day]))

    @rule(key=keys)
    def rerun(self, key):
        self.finish(self.begin(DAYS[key], [key], partial=True))

    @precondition(lambda self: not self.going)
    @rule(first_chunk=st.sampled_from([1, 3]))
    def start_a_range(self, first_chunk):
        self.going = self.begin(RANGE, sorted(DAYS))
        self.read(self.going, self.going.asked[:first_chunk])

    @precondition(lambda self: self.going)
    @rule()
    def kill(self):
        self.going, self.killed = None, self.going

    @precondition(lambda self: self.going or (self.killed and self.killed.control == self.control))
    @rule()
    def end_or_resume_the_range(self):
        if not self.going:
            self.going, self.killed = self.killed, None
            self.going.begun["loaded_after"] = len(self.story.entries)
        self.finish(self.going)
        self.going = None

    @precondition(lambda self: self.story.history.versions.unapproved)
    @rule(by=st.sampled_from(["controller", "controller", "runner"]))
    def approve(self, by):
        change = [each for each in changes(self.story.history) if each.state == "unapproved"][-1]
        self.story.add(ChangeApproval(change_id=change.change_id, reason="agreed"), by)
        if by != "runner":  # who is the author of every change
            (run,) = (each for each in self.sealed if each.run_id == change.run_id)
            run.surely_counts = True
            self.approved.append(run.control)
        self.check()

    def begin(self, period, asked, partial=False):
        return Reading(period, self.control, self.story.begin(), asked, partial)

    def read(self, run, chunk):
        if chunk:
            run.pins.append(self.story.tick())
            tick, control = next(self.ticks), run.control
            run.read |= {
                key: (tick, set() if key == control.hidden else self.wrong[key] & control.columns) for key in chunk
            }

    def finish(self, run, in_flight=()):
        self.read(run, [key for key in run.asked if key not in run.read])
        found = [wrong(key, DAYS[key], differing_columns=sorted(each)) for key, (_, each) in run.read.items() if each]
        control = run.control
        source = {"user": control.user} | ({"where": f"id <> {control.hidden}"} if control.hidden else {})
        borne = ({"waivers": [WAIVER]} if control.waives else {}) | ({"lag": "60s"} if control.lag else {})
        self.story.edit(source=source, columns=["id", "day", *sorted(control.columns)], **borne)
        waived = [row for row in found if not run.fails(set(row["differing_columns"]))]
        uses = {"waivers": [WAIVER | {"state": "applied", "rows": len(waived)}]} if run.waives else {}
        failed = len(found) > len(waived)
        found += [wrong(key, DAYS[key], "in_flight") for key in in_flight if key != control.hidden]
        run.surely_counts = all(control.sees_all_of(each.control) for each in self.sealed)
        limited = run.asked if run.partial else None
        run.run_id = self.story.run(
            run.period,
            "fail" if failed else "pass",
            found=found,
            keys=limited,
            begun=run.begun,
            pins=run.pins,
            waived=waived,
            **uses,
        )
        self.sealed.append(run)
        self.check()

    def check(self):
        lines, items = self.story.lines(), self.story.items()
        by_id = {run.run_id: run for run in self.sealed}
        allowed = [run for run in self.sealed if any(run.control.sees_all_of(each) for each in self.approved)]
        for day in set(DAYS.values()):
            found = [(run, key) for run in self.sealed for key in run.found(day)]
            if lines[day].status == "passed":
                last_word = (run for run in allowed if all(run.read.get(k, (-1,))[0] > f.read[k][0] for f, k in found))
                assert any(run.passes(day) for run in last_word), f"false pass of {day}"
            else:
                sure = (run for run in self.sealed if run.surely_counts and run.passes(day))
                # A difference counts against an earlier pass even if its own run waived it.
                saw = [run for run in self.sealed if any(DAYS[key] == day and got[1] for key, got in run.read.items())]
                last = (all(each is run or is_after(run, each) for each in saw) for run in sure)
                assert not any(last), f"{day} is left failed"
        for item in items:
            finder, key = by_id[item.run_id], item.key
            since = [run for run in allowed if key in run.read and run.read[key][0] > finder.read[key][0]]
            agreed = [run for run in since if not run.read[key][1]]
            if item.state == "logged":
                assert not finder.read[key][1], "falsely logged"
            elif item.state == "waived":
                assert finder in allowed, "falsely waived"
                assert not finder.fails(finder.read[key][1]), "falsely waived"
            elif item.state == "open":
                assert not any(run.surely_counts and is_after(run, finder) for run in agreed), "an item is left open"
            elif item.state == "excluded":
                # If that run lists the key too, its own item stands beside the excluded one.
                weaker = [run for run in since if not run.control.sees_all_of(finder.control)]
                others = [each for each in items if each.key == key and each is not item]
                assert any(run in agreed or others for run in weaker), "falsely excluded"
            else:
                looked = (run.control for run in agreed if run.control.hidden != key)
                assert any(each.columns >= set(item.differing_columns) for each in looked), "falsely resolved"


def is_after(run, other):
    """Whether it read all of its rows after the other had, and under a control that was not outdated by then."""
    later = min(tick for tick, _ in run.read.values()) > max(tick for tick, _ in other.read.values())
    return (later and run.control.sees_all_of(other.control)) or run.begun["begun_after"] >= other.begun["sealed_as"]


def test_history_agrees_with_the_oracle():
    run_state_machine_as_test(
        Sequences, settings=settings(max_examples=60, stateful_step_count=25, phases=[Phase.generate])
    )


@pytest.mark.parametrize(
    ("broken", "caught"),
    [
        ({"read_after": lambda later, earlier: later.sequence > earlier.sequence}, "false|left"),
        ({"PastRun.counts": True}, "false"),
        ({"weakened": lambda earlier, later: []}, "falsely resolved"),
        ({"covers": lambda later, earlier, **_: True}, "false"),
        ({"covers": lambda later, earlier, **_: False}, "left"),
    ],
)
@pytest.mark.sweep
def test_the_oracle_notices_when_covers_is_broken(monkeypatch, broken, caught):
    for name, fault in broken.items():
        monkeypatch.setattr(f"{coverage.__name__}.{name}", fault)
        for module in (item_tables, standing):
            monkeypatch.setattr(module, name, fault, raising=False)
    searching = settings(max_examples=500, stateful_step_count=25, phases=[Phase.generate], report_multiple_bugs=False)
    with pytest.raises(AssertionError, match=caught):
        run_state_machine_as_test(Sequences, settings=searching)
