"""A register of the secrets this process has seen, so that no message repeats one."""

import re
from urllib.parse import quote

HIDDEN = "***"
_known: set[str] = set()
_IN_IAM_TOKEN = re.compile(r"(X-Amz-(?:Signature|Security-Token)=)[\w%.~-]+")  # too many are made to remember each


def remember(secret: str) -> None:
    # Blanking one or two characters everywhere would garble a message and give the secret away.
    if len(secret) > 3:
        _known.update((secret, quote(secret, safe="")))


def scrub(text: str) -> str:
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return _IN_IAM_TOKEN.sub(rf"\1{HIDDEN}", text)
