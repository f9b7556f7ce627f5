"""The engine for one machine, with no Java: Arrow streams, DuckDB, and delta-rs."""
