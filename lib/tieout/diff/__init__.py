"""Takes two sides, and gives their discrepancies, each with its class, cause and money."""
