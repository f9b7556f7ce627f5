"""A class for each kind of stored record. docs/evidence-format.md describes their fields."""
