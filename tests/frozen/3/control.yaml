control_id: CTL-FROZEN
source: {type: csv, path: source.csv}
target: {type: csv, path: target.csv}
key: [id]
period: day
amount: amount
output: {delta: delta, evidence: evidence}
signing: {key_id: sample, key: "${file:sample.key}"}
