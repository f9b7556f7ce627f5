"""What the kinds of side that Spark reads itself have in common, and a caller's DataFrames."""
