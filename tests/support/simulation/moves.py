"""One seeded sequence: what may happen, what must hold after each step, and how it must end."""

import random
import re
from contextlib import suppress
from datetime import date, timedelta
from functools import partial
from itertools import count

from support.simulation.optional_moves import commands_of
from support.simulation.oracle import FILTERED, UNDATED, UNSHOWN, WINDOW, Row
from support.simulation.world import FIRST, ROLES, WAIVED_UNTIL, Process, World
from tieout.audit import by_hand, signoff
from tieout.audit.run_pages import values_of
from tieout.errors import ControlError
from tieout.history.changes import changes
from tieout.history.journal_totals import days_that_owe_an_entry
from tieout.history.period_status import all_passed
from tieout.model.period import Period

_FAR_DAYS = (None, None, date(2020, 1, 1), date(2030, 1, 1))
_LIVE = ("open", "waived", "accepted")


class Sequence:
    def __init__(self, memory, folder, seed, kind):
        self.random, self.log = random.Random(seed), []
        self.world = World(memory, folder, kind)
        self.new_key, self._late = count(1).__next__, []
        self.matching = self.world.kind.matching
        self.has_payees = not (self.matching or self.world.kind.summary)  # as a compared column

    def play(self, steps):
        """Raise AssertionError, with the steps so far, if the product and the oracle disagree."""
        try:
            for _ in range(2):
                self.next_day()
            self.run(f"{FIRST}..{self.world.closed}")
            for _ in range(steps):
                for _ in range(self.random.choice([0, 1, 1, 2])):
                    self.change()
                self.command()
            self.mend()
        except Exception as error:
            error.add_note("\n".join([str(self.world.kind), *self.log]))
            raise

    def _pick(self, weights):
        return self.random.choices(list(weights), list(weights.values()))[0]

    def change(self):
        moves = {self.change_row: 10, self.copy_key: 3, self.next_day: 2, self.edit: 2}
        self._pick(moves | ({self.deliver_statement: 2, self.pay_twice: 3} if self.matching else {}))()

    def command(self):
        moves = {self.daily: 6, self.any_run: 4, self.rerun: 2, self.interrupted: 4, self.approve: 2}
        moves |= {self.cover_up: 1, self.overtaken: 1} | ({self.outlive_a_waiver: 1} if self.has_payees else {})
        moves |= {self.add_an_undated_row: 1, self.die_on_a_fault: 1} | (
            {} if self.matching else {self.move_a_wrong_row: 1}
        )
        moves |= {self.match_by_hand if self.matching else self.repair: 2}
        self._pick(moves | {partial(move, self): weight for move, weight in commands_of(self.world.kind).items()})()

    def next_day(self):
        """Two more rows. Under `matching`, one clears at once, and the other on a later day's statement."""
        world = self.world
        world.closed += timedelta(days=1)
        new = [Row(key, world.closed, 10 + key, f"p{key}") for key in (self.new_key(), self.new_key())]
        self.log.append(f"{world.closed} closes, with the keys {new[0].id} and {new[1].id}")
        world.put("target", world.rows["target"] + new, on_time=True)
        if self.matching:
            self._late.append(new.pop()._replace(day=world.closed + timedelta(days=self.random.choice([1, 2]))))
        world.put("source", world.rows["source"] + new, on_time=True)
        if self.matching and self.random.random() < 0.8:
            self.deliver_statement()

    def deliver_statement(self):
        due = [line for line in self._late if line.day <= self.world.closed]
        self._late = [line for line in self._late if line not in due]
        self.log.append(f"the statement brings {due}")
        self.world.put("source", self.world.rows["source"] + due)

    def pay_twice(self):
        """The bank books a line again, on the last day of its payout's window."""
        world = self.world
        payouts = [row for row in world.rows["target"] if row.day and row.day + WINDOW >= world.closed]
        for row in payouts[:1]:
            self._late.append(row._replace(id=self.new_key(), day=row.day + WINDOW))
            self.next_day()

    def change_row(self):
        world, choice = self.world, self.random.choice
        roles = choice([["source"], ["target"], ["target"], ROLES])
        row = choice(world.rows[roles[0]] or [Row(1, FIRST, 11, "p1")])
        day = choice([choice(_FAR_DAYS), *world.days()[-3:], world.closed + timedelta(days=1)])
        updated = row._replace(**choice([{"amount": row.amount + 100}, {"payee": f"q{row.id}"}]))
        fresh = Row(key := self.new_key(), day, 10 + key, f"p{key}")
        copied = row._replace(day=day, id=key if self.matching and self.random.random() < 0.7 else row.id)
        new = choice([[], [updated], [updated], [row._replace(day=day)], [row._replace(day=day)], [row, copied]])
        new = [row, fresh] if self.random.random() < 0.1 else new
        self.log.append(f"in {' and '.join(roles)}: {row} becomes {new}")
        for role in roles:
            rows = list(world.rows[role])
            with suppress(ValueError):
                rows.remove(row)
            if rows or new:
                world.put(role, rows + new)

    def copy_key(self):
        """Reload one key, or one day, of the target from the source."""
        source, target = self.world.rows.values()
        name = self.random.choice(["id", "day"])
        value = getattr(self.random.choice(source + target), name)
        self.log.append(f"the target's rows with the {name} {value} are reloaded")
        ours = [row for row in source if getattr(row, name) == value]
        self.world.put("target", [row for row in target if getattr(row, name) != value] + ours)

    def edit(self, way=None):
        world = self.world
        ways = ["where"] + ["view"] * (not world.kind.files) + ["columns", "waiver", "threshold"] * self.has_payees
        way = way or self.random.choice(ways + ["sample"] * 5 * world.kind.samples)
        # A new view needs no second person unless it hides a row that is known to be wrong.
        if way == "view" and not any(
            item.key.split(",")[0].strip('["') == str(UNSHOWN) and item.state in _LIVE for item in world.items()
        ):
            world.oracle.allowed.add(way)
        world.edit(world.lenient ^ {way})
        self.log.append(f"the control is now lenient in {sorted(world.lenient)}")

    def cover_up(self):
        """A row goes missing and is found. Someone then hides it, and runs its day again."""
        world = self.world
        way, key = ("where", FILTERED) if world.kind.files else ("view", UNSHOWN)
        self.log.append(f"the target loses {key}")
        world.put("target", [row for row in world.rows["target"] if row.id != key])
        self.run(str(FIRST))
        self.edit(way)
        self.run(str(FIRST))

    def die_on_a_fault(self):
        """A day goes wrong, and the run that reads it is killed before it has sealed anything."""
        world, day = self.world, self.random.choice(self.world.days())
        self.log.append(f"the target's amounts of {day} change, and the next run is killed")
        world.put("target", [r._replace(amount=r.amount + 100) if r.day == day else r for r in world.rows["target"]])
        self.run(f"{FIRST}..{world.closed}", Process("claim.json", lambda: "kill"))

    def add_an_undated_row(self):
        world, key = self.world, self.new_key()
        self.log.append(f"the target gains {key}, with no day")
        world.put("target", [*world.rows["target"], Row(key, None, 10 + key, f"p{key}")])
        self.daily()

    def move_a_wrong_row(self):
        """A row that only the target has is found. It then moves to a day that no run judges."""
        world, key = self.world, self.new_key()
        rows, day = world.rows["target"], world.closed
        for now in (day, self.random.choice(_FAR_DAYS[2:])):
            self.log.append(f"the target has {key} on {now}")
            world.put("target", [*rows, Row(key, now, 10 + key, f"p{key}")])
            self.run(str(day))

    def outlive_a_waiver(self):
        """A day passes under an approved waiver, which then ends."""
        world = self.world
        self.log.append("the target's first payee changes")
        world.put("target", [row._replace(payee="q") for row in world.rows["target"][:1]] + world.rows["target"][1:])
        if "waiver" not in world.lenient:
            self.edit("waiver")
        self.run(str(FIRST))
        self.approve()
        while world.closed < WAIVED_UNTIL:
            self.next_day()
        self.check()

    def overtaken(self):
        """A run reads a day and stalls. A row of that day goes wrong, and another run finds that first."""
        world, day = self.world, self.random.choice(self.world.days())

        def meanwhile():
            self.log.append(f"  it stalls, and the target's amounts of {day} change")
            rows = world.rows["target"]
            world.put("target", [row._replace(amount=row.amount + 100) if row.day == day else row for row in rows])
            self.run(f"{day}..{world.closed}" if day < world.closed else str(day))

        self.run(f"{FIRST}..{world.closed}", Process("claim.json", meanwhile))

    def approve(self):
        world = self.world
        for change in (each for each in changes(world.history()) if each.state == "unapproved"):
            signoff.approve_change(world.control, world.evidence("controller"), change.change_id, "agreed")
            world.oracle.allowed |= {way for sight in world.oracle.sights for way in sight.lenient}
            self.log.append(f"{change.change_id} is approved")
            return self.check()
        return None

    def match_by_hand(self):
        """The bank garbles a reference, so that a line and a payout are left over. Two such rows are then matched."""
        world = self.world
        for role, letter in zip(ROLES, "qp", strict=True):
            world.put(role, [*world.rows[role], Row(key := self.new_key(), FIRST, 7, f"{letter}{key}")])
        self.log.append(f"a line and a payout of {FIRST} have different references: {world.rows}")
        self.next_day()
        self.run(f"{FIRST}..{world.closed}")
        unmatched = [item for item in world.items() if item.state == "open"]
        lines, payouts = ([item for item in unmatched if bool(item.source_count) is own] for own in (True, False))
        if not (lines and payouts):
            return
        line, payout = self.random.choice(lines), self.random.choice(payouts)
        keys, gap = {"source": [line.key], "target": [payout.key]}, -(line.amount_delta + payout.amount_delta)
        with suppress(ControlError):
            made = by_hand.match(world.control, world.evidence("engineer"), keys, "seen", f"{gap:.2f}")
            by_hand.approve(world.control, world.evidence("controller"), made.match_id)
            matched = values_of(world.control, world.evidence()).filled([line, payout], lambda item: item.run_id)
            world.by_hand |= {(item.source_row or item.target_row)["payee"] for item in matched}
            world.by_hand |= {f"q{line.key}", f"q{payout.key}"}  # a match by hand outlasts a change of the reference
            self.log.append(f"{made.match_id} matches {keys}")

    def daily(self, process=None):
        self.run(str(self.world.closed), process)

    def any_run(self, process=None):
        days = self.world.days()
        first, last = sorted(self.random.sample(days, 2))
        open_day = self.world.closed + timedelta(days=1)
        self.run(self.random.choice([str(first), str(last), f"{first}..{last}", "all", str(open_day)]), process)

    def rerun(self, process=None):
        if failed := [run for run in self.world.history().entries.runs if run.failed]:
            run = self.random.choice(failed[-3:])
            self.run(run.period, process, rerun_of=run.run_id, whole=self.random.random() < 0.5)

    def repair(self):
        if failed := [run for run in self.world.history().entries.runs if run.failed]:
            self.world.repair(failed[-1].run_id)
            self.log.append(f"{failed[-1].run_id} is repaired: the target has {self.world.rows['target']}")
            self.run(failed[-1].period, rerun_of=failed[-1].run_id, whole=True)

    def interrupted(self):
        """A run has read its rows, and stalls. It is killed; or the data changes and another run overtakes it."""

        def meanwhile():
            self.log.append(f"  it stalls before its {place}")
            if self.random.random() < 0.6:
                self.change_row() if self.random.random() < 0.6 else self.copy_key()
                self._pick({self.daily: 1, self.any_run: 1})(Process("claim.json", lambda: self.random.choice(ends)))
            self.log.append(f"  it then goes on to: {(end := self.random.choice(ends))}")
            return end

        place, ends = self.random.choice(["claim.json", "manifest.json"]), ["kill", "finish"]
        self._pick({self.daily: 2, self.any_run: 3, self.rerun: 1})(Process(place, meanwhile))

    def run(self, label, process=None, **asked):
        self.log.append(f"run {label} {asked or ''}")
        result = self.world.run(label, process=process, **asked)
        self.log.append(f"  {result.run_id}: {result.headline}" if result else "  killed")
        self.check()
        return result

    def check(self):
        world = self.world
        lines, items = world.lines(), world.items()
        self.log.append(f"  {' '.join(f'{label}={line.status}' for label, line in lines.items())}")
        passed = {str(day) for day in world.days() if lines[str(day)].status == "passed"}
        if all_passed([lines[UNDATED]] if UNDATED in lines else list(lines.values())):
            passed.add(UNDATED)
        world.oracle.check_days(passed, world.closed, {"waiver"} if world.closed >= WAIVED_UNTIL else set())
        for item in items:
            world.oracle.check_item(item, world.found_after.get(item.run_id, 0))
        if all_passed(list(lines.values())) and "threshold" not in world.oracle.allowed:
            assert not [item.key for item in items if item.state == "open"], "false pass: the gate ignores an item"
        if world.accountant.check():
            self.log.append("  the month is prepared")

    def mend(self):
        """Once the data agrees, running each line that is not passed turns all green, and then nothing more is due."""
        world = self.world
        for match in world.history().hand_matches.values():
            by_hand.undo(world.control, world.evidence("engineer"), match.match_id, "mended")
        self._make_the_sides_agree()
        world.edit(())
        self.log.append(f"the sides agree: {world.rows}")
        for attempt in range(2):
            self.daily()
            if attempt and world.kind.files and not self.matching:
                self._own_up_to_deleted_copies()
            for label in list(world.lines()):
                self.approve()
                line = world.lines().get(label)
                if line and line.status != "passed" and not label.startswith("CHG"):
                    self.run(label, **{"rerun_of": line.latest_run, "whole": True} if label == UNDATED else {})
            self.approve()
            if all_passed(list(world.lines().values())):
                break
        left = {label: line.note for label, line in world.lines().items() if line.status != "passed"}
        assert not left, f"left unpassed: {left}"
        before = len(world.history().runs)
        assert self.run(str(world.closed)).status == "pass", "a false alarm on quiet data"
        assert len(world.history().runs) == before + 1, "the loop goes on with quiet data"
        self._close_the_month()

    def _own_up_to_deleted_copies(self):
        """A file that no longer has a copy of 2020 looks as if its oldest days had rolled off."""
        world = self.world
        runs = {item.run_id for item in world.items() if item.state == "open" and item.class_ == "duplicate_key"}
        # Of overlapping runs' items for one key, only the later is listed. The day's note names the other's run.
        runs.update(*(re.findall(r"(RECON\S+) has \d+ open", line.note or "") for line in world.lines().values()))
        for run in (run for run in world.history().entries.runs if run.run_id in runs):
            self.run(run.period, rerun_of=run.run_id, whole=True, emptied=True)

    def _close_the_month(self):
        """The runs that `close` asks for are enough, and the next daily run leaves the month closed."""
        world = self.world
        for _ in range(3):  # a correcting entry may have to wait a day for the sweep of its day's late rows
            asked = [re.findall(r"--\w+ ([-\d]+)", obstacle) for obstacle in world.accountant.month().obstacles()]
            for day in (day for ends in asked if ends for day in Period.parse("..".join(ends), "UTC").days()):
                self.run(str(day))
            if any(asked):
                self.daily()
            if any(days_that_owe_an_entry(world.history())):
                self.next_day()
                self.daily()
        signoff.approve(world.control, world.evidence("controller"), None, None)
        self.check()
        assert (close := world.accountant.month().close()).state == "prepared", f"left unclosed: {close.note}"

    def _make_the_sides_agree(self):
        world = self.world
        rows = {row.id: row._replace(payee=f"p{row.id}") for row in world.rows["source"]}
        if not self.has_payees:  # a row with no day can have no partner, and one that is years away is not followed
            rows = {key: row._replace(day=FIRST) if row.day in _FAR_DAYS else row for key, row in rows.items()}
        # A file that has lost all the rows of a day says nothing of it.
        for day in set(world.days()) - {row.day for row in rows.values()}:
            rows[key] = Row(key := self.new_key(), day, 1, f"p{key}")
        for role in ROLES:
            world.put(role, list(rows.values()))
