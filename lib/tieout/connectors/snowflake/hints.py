"""What to do about the errors that Snowflake and its drivers give."""

HINTS = {
    "OAuth access token expired|Invalid OAuth access token": (
        "the OAuth token has expired or is wrong. One lasts about 10 minutes, and a run logs in for each read: "
        "give `private_key`, or a `token` as ${file:…} or ${aws-secret:…} that something keeps fresh"
    ),
    "Authentication token has expired": "the Snowflake session has expired: run again",
    "(?i)multi-factor authentication|MFA.* required": "Snowflake has ended password-only sign-in: give `private_key`",
    "does not exist or not authorized": (
        "Snowflake says the same when the role lacks USAGE or SELECT, as after a rebuild that did not copy grants"
    ),
}
