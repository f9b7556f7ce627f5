# yaml-language-server: $schema=../control.schema.json
# Aurora payouts against the Snowflake earnings mart, as run on EMR.
control_id: CTL-CDE-SWR-003-002
description: Driver payouts against the earnings mart
source:
  type: postgres
  # One instance's endpoint: a snapshot cannot follow the load-balanced reader endpoint.
  url: postgresql://payments-replica-1.example.internal:5432/payments
  user: tieout_runner
  password: ${aws-secret:tieout/payments#password}
  sslmode: verify-full
  # Amazon's CA bundle for RDS. The files in conf/emr ship it to each container, as spark-submit.sh does in cluster mode.
  sslrootcert: global-bundle.pem
  table: swiftpay.payouts
  updated_at: updated_at
target:
  type: snowflake
  account: example-analytics
  user: TIEOUT_RUNNER
  private_key: ${aws-secret:tieout/snowflake#private_key}
  role: TIEOUT_RUNNER
  warehouse: TIEOUT
  database: ANALYTICS
  table: marts.fct_driver_earnings
  where: not is_deleted
  arrived_at: loaded_at
columns:
  payout_id:
  driver_id:
  status:
  business_unit:
  country_code:
  amount: {source: amount_paid_cents, source_factor: "0.01", target: gross_earnings_usd}
  day: {source: created_at, target: payout_date, as: date}
key: [payout_id]
period: day
amount: amount
segments: [business_unit, country_code]
close_out: 4h
starts_on: 2026-07-01
thresholds: {count: 0, sum: 0.01%, sum_cap: 500, rows: 0, distribution: 5%}
output:
  delta: s3://example-tieout-work/CTL-CDE-SWR-003-002
  evidence: s3://example-tieout-evidence/sox
  index:
    type: snowflake
    account: example-analytics
    user: TIEOUT_RUNNER
    private_key: ${aws-secret:tieout/snowflake#private_key}
    role: TIEOUT_RUNNER
    warehouse: TIEOUT
    database: ANALYTICS
signing: {algorithm: ECDSA-P256, key_id: payouts-2026, kms_key: alias/tieout-evidence}
alerts:
  pagerduty:
    routing_key: ${aws-secret:tieout/alerts#pagerduty}
  servicenow:
    url: https://example.service-now.com
    user: tieout
    password: ${aws-secret:tieout/alerts#servicenow}
