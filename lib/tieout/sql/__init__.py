"""Builds the statements that count, sum, fingerprint and read a side. It names no database, and connects to none."""
