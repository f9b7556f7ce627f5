format: 1
control_id: CTL-1
source: {type: postgres, url: "${SOURCE_URL}", table: frozen, where: id <> 4}
target: {type: postgres, url: "${TARGET_URL}", table: frozen, where: id <> 4, arrived_at: loaded_at}
columns: {id: , amount: , day: }
key: [id]
period: day
amount: amount
thresholds: {count: 0, sum: 0.01%, rows: 0, distribution: 5%}
output: {delta: delta, evidence: evidence}
signing: {key_id: sample, key: "${file:sample.key}"}
