"""Matches rows that share no key, by named rules. The rules are joins, in the SQL that both engines run."""
