"""IAM logins to RDS and Aurora."""

import re

from tieout.runtime.aws.session import client, translated


def login_token(host: str, port: int, user: str) -> str:
    """Signed here, with no request. An AWS host name says which region must sign it."""
    region = re.search(r"\.([a-z]{2}(?:-[a-z]+)+-\d)\.(?:rds\.)?amazonaws\.com(?:\.cn)?$", host)
    with translated(f"make an IAM token for {host}"):
        return str(client("rds", region and region[1]).generate_db_auth_token(host, port, user))
