format: 1
connections:
  app: {type: postgres, url: "${SOURCE_URL}"}
  warehouse: {type: postgres, url: "${TARGET_URL}"}
defaults:
  source: {connection: app, table: rides, updated_at: at}
  target: {connection: warehouse, table: rides}
  key: [id]
  period: day
  output: {delta: delta, evidence: evidence}
  signing: {key_id: sample, key: "${file:sample.key}"}
  alerts: {notify: ["${HOOK_URL}"]}
controls:
  - control_id: RIDES
    amount: [fare, tip]
    waivers: [{name: tips, reason: a known bug, until: 2999-01-01, columns: [tip], max_rows: 1, max_amount: 1}]
