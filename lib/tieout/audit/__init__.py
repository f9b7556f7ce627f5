"""What auditors and controllers do: verify, report, pack, sign off, review thresholds, drill and replay."""
