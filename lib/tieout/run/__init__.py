"""One run from start to finish. `reconcile.py` has the steps in order."""
