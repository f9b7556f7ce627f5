"""The moves that only some kinds of control have. Each takes the `Sequence` that plays it."""

from support.simulation.kinds import TOLERANCE
from support.simulation.oracle import Row
from support.simulation.world import ROLES, WAIVED_UNTIL
from tieout.audit import signoff


def commands_of(kind):
    """Return the moves with their weights."""
    moves = {drift: 10 * kind.tolerance, arrive_late: 8 * bool(kind.arrivals), accept: 8 * kind.accepts}
    return {move: weight for move, weight in (moves | {hide_from_the_totals: 8 * kind.samples}).items() if weight}


def drift(sequence):
    """A few right rows of the target gain as much as the tolerance allows."""
    world = sequence.world
    right = [row for row in world.rows["target"] if row in world.rows["source"]]
    chosen = sequence.random.sample(right, min(len(right), sequence.random.randint(1, 3)))
    sequence.log.append(f"in the target, these drift: {chosen}")
    world.put("target", [r._replace(amount=r.amount + TOLERANCE) if r in chosen else r for r in world.rows["target"]])
    sequence.random.choice([sequence.daily, sequence.any_run])()


def arrive_late(sequence):
    """Both sides get a row of a closed day, which may be wrong in the target. The next day's run sweeps it."""
    world, choice = sequence.world, sequence.random.choice
    row = Row(key := sequence.new_key(), choice(world.days()), 10 + key, f"p{key}")
    copy = row._replace(amount=row.amount + choice([0, 0, 100, TOLERANCE]))
    sequence.log.append(f"{row} arrives late, and is {copy} in the target")
    for role, own in zip(ROLES, (row, copy), strict=True):
        world.put(role, [*world.rows[role], own])
    if sequence.random.random() < 0.4:
        sequence.any_run()
    sequence.next_day()
    choice([sequence.daily, sequence.daily, sequence.interrupted])()


def hide_from_the_totals(sequence):
    """A row goes wrong in a way that its own day's totals, or those of all days, cannot show."""
    world, choice = sequence.world, sequence.random.choice
    rows = world.rows["target"]
    row = choice(rows)
    new = row._replace(**choice([{"payee": "q"}, {"day": choice(world.days())}]))
    sequence.log.append(f"in the target, {row} becomes {new}")
    world.put("target", [new if other is row else other for other in rows])
    choice([sequence.daily, sequence.any_run])()


def accept(sequence):
    """A row goes wrong, its day is run, and a second person accepts the open items. The row may then change again."""
    world, choice = sequence.world, sequence.random.choice
    if world.closed >= WAIVED_UNTIL:
        return sequence.daily()
    if not any(item.state == "open" for item in world.items()):
        sequence.change_row()
        sequence.run(f"{world.days()[0]}..{world.closed}")
    items = [item for item in world.items() if item.state == "open"]
    keys = sorted({item.key for item in items})
    list(signoff.accept(world.control, world.evidence("controller"), keys, "known", WAIVED_UNTIL))
    for item in items:
        world.oracle.has_accepted(item, world.found_after.get(item.run_id, 0))
    sequence.log.append(f"{keys} are accepted")
    if sequence.random.random() < 0.5:
        role = choice(ROLES)
        sequence.log.append(f"the {role}'s amounts of those keys change")
        world.put(role, [r._replace(amount=r.amount + 100) if str(r.id) in keys else r for r in world.rows[role]])
    choice([sequence.daily, sequence.any_run, sequence.rerun])()
    while sequence.random.random() < 0.3:
        sequence.next_day()
    return sequence.check()
