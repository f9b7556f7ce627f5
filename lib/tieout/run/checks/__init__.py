"""The checks: pure functions from exact numbers and thresholds to verdicts. `run/judge.py` calls them all."""
