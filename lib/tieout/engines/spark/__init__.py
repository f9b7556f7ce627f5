"""Spark, the engine at scale: partitioned JDBC reads, a distributed join, and delta-spark."""
