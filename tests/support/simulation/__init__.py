"""Random sequences of changes, runs and kills against the product's own code, judged by looking at the two tables."""
