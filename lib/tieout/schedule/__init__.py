"""Decides what to read, from history and the clock, and sees each run through. No run starts another."""
