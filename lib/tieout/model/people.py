"""Who a signer is, where two people are needed."""

import re

_ROLE = re.compile(r"arn:[\w-]+:(?:sts::(\d+):assumed-role/([^/]+)/.*|iam::(\d+):role/(?:.*/)?([^/]+))")


def person(identity: str) -> str:
    """Equal for two names of one person. Whoever assumes an AWS role picks the session's name, so that is left out."""
    name = identity.strip().casefold()
    role = _ROLE.fullmatch(name)
    return "/".join(filter(None, role.groups())) if role else name
