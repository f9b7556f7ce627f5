"""How Spark queries the sides that are files, catalog tables or DataFrames."""
