"""Acts in the middle of a run."""

from tieout.diff.comparison import Comparison


def before(monkeypatch, step, action, of=Comparison):
    """Act once, just before a step of the comparison: `measure`, `narrow` or `match`; or of another owner."""
    original, actions = getattr(of, step), [action]

    def acting(*arguments, **options):
        while actions:
            actions.pop()()
        return original(*arguments, **options)

    monkeypatch.setattr(of, step, acting)
