-- The runner reads one table. Set its password with \password, and add BYPASSRLS if the table has row-level policies.
-- The limit leaves room over `max_connections` (6) for sessions that are closing.
CREATE ROLE tieout_runner LOGIN CONNECTION LIMIT 12;
ALTER ROLE tieout_runner SET default_transaction_read_only = on;
GRANT USAGE ON SCHEMA swiftpay TO tieout_runner;
GRANT SELECT ON swiftpay.payouts TO tieout_runner;
-- On a standby of a quiet primary, this shortens the wait and shows how recent the data is. It shows the role other sessions' statements too.
-- GRANT pg_read_all_stats TO tieout_runner;
-- For `iam_auth` on RDS and Aurora, in place of the password:
-- GRANT rds_iam TO tieout_runner;

-- Only where the evidence index is in PostgreSQL. The auditor needs nothing else here.
CREATE SCHEMA audit;
CREATE TABLE audit.evidence_index (
    control_id TEXT, entry_number BIGINT, kind TEXT, run_id TEXT, period TEXT, sealed_at TEXT,
    location TEXT, version_id TEXT, sha256 TEXT
);
CREATE ROLE tieout_indexer LOGIN;
CREATE ROLE tieout_auditor;
GRANT USAGE ON SCHEMA audit TO tieout_indexer, tieout_auditor;
GRANT SELECT, INSERT, DELETE ON audit.evidence_index TO tieout_indexer;
GRANT SELECT ON audit.evidence_index TO tieout_auditor;
