"""How the embedded engine queries files. What it cannot read just as Spark does, it leaves to Spark."""
