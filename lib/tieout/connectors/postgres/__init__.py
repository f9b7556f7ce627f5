"""PostgreSQL and Aurora."""
