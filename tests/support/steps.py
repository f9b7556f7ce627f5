"""Acts in the middle of a run."""

from tieout.diff.comparison import Comparison


def before(monkeypatch, step, action):
    """Act once, just before a step of the comparison: `measure`, `narrow` or `match`."""
    original, actions = getattr(Comparison, step), [action]

    def acting(*arguments, **options):
        while actions:
            actions.pop()()
        return original(*arguments, **options)

    monkeypatch.setattr(Comparison, step, acting)
