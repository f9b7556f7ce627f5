"""Reads the two sides. Each kind of side has a folder here, and a line in `registry.py`."""
