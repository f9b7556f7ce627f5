"""What to do about the errors that PostgreSQL, its poolers and its drivers give."""

HINTS = {
    'invalid snapshot identifier|snapshot "[-0-9A-F]+" does not exist': (
        "the server was restarted, `snapshot_timeout` has passed, or this connection reached another instance. Use "
        "one instance's endpoint, not Aurora's load-balanced reader endpoint or a pooler with several hosts"
    ),
    "permission denied for view pg_(locks|stat_activity)": (
        "tieout reads pg_locks and pg_stat_activity to give way to DDL: grant the role SELECT on both"
    ),
    "row-level security": "a row-level policy would hide rows: read as a role with BYPASSRLS",
    "statement timeout": "raise the side's `statement_timeout`, or lower `chunk_rows`",
    "lock timeout": "another session holds or awaits a lock on the table: run again when it is done",
    "conflict with recovery": (
        "the standby cancelled the query: turn on hot_standby_feedback. That does not cover DDL on the primary: "
        "then run again"
    ),
    "statement pooling|hung up as a transaction began": (
        "a snapshot needs a transaction: put a pooler in transaction or session mode, or connect past it"
    ),
    "query_wait_timeout|too many connections|too many clients": (
        "lower the side's `max_connections`, or raise the limit of the role or the pooler"
    ),
    "PAM authentication failed|IAM authentication failed": (
        "an IAM token lasts 15 minutes: give `iam_auth: true` and no password, so that tieout makes its own, and "
        "allow the runner rds-db:connect"
    ),
    "Could not open SSL root certificate file": (
        "`sslrootcert` must be at that path on every node, or be shipped: see the manual's page on clusters"
    ),
}
