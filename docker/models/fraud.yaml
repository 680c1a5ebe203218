name: fraud
kafka: {bootstrap.servers: "kafka:19092"}
input: {topic: payments, id: id, time: time}
# A chargeback means fraud. Two days of silence, by the payments' own times, mean none.
labels: {topic: chargebacks, value: 1, default: 0, wait: 2d}
features:
  card_id: entity
  merchant_id: entity
  category: nominal
  channel: nominal
  amount: numeric
target: {name: is_fraud}
learner: {kind: oga}
# Scored on the same labels. `driftline status` says which of the two is better.
challenger: {learner: {kind: ensemble}}
decision:
  class: 1
  actions:
    review: {top: 0.04}
  otherwise: allow
metrics: {host: 0.0.0.0}
http: {host: 0.0.0.0, token: "${HTTP_TOKEN}"}
