control_id: CTL-BANK
source: {type: csv, path: bank.csv}
target: {type: csv, path: books.csv}
key: [id]
period: day
amount: amount
allow_empty: true
matching:
  - {name: single, same: [reference], days: [0, 2]}
output: {delta: delta, evidence: evidence}
signing: {key_id: sample, key: "${file:sample.key}"}
