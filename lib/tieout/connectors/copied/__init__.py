"""The general way to read a database, which trusts it for little.

The database only filters rows, prints their values, and counts and sums them. tieout copies the rows that a query
needs into Parquet files, and the engine does the rest there. A new database needs a `Product` and a `Driver`.
"""
