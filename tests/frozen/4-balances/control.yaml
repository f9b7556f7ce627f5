control_id: CTL-CASH
description: The cash book against the bank
source: {type: csv, path: bank.csv}
target: {type: csv, path: ledger.csv}
columns:
  id:
  day: {as: date}
  amount:
  account:
  reference: {source: text, source_pattern: "(?:INV|CHQ)-[0-9]+"}
key: [id]
period: day
amount: amount
account: account
starts_on: 2026-09-01
balances:
  opening: {MAIN: "76270.00", PAYROLL: "12000.00"}
  opening_items: [CHQ-1041]
matching:
  - {name: reference, same: [reference], days: [0, 5]}
  - {name: charges, source_like: {text: "*fee*"}, charges_up_to: "50"}
output: {delta: delta, evidence: evidence}
signing: {key_id: demo, key: "${file:sample.key}"}
