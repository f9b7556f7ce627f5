"""The SQL of the two engines, in which the rules run and files are read."""
