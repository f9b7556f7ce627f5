"""A class for each kind of stored record. docs/reference/evidence-format.md describes their fields."""
