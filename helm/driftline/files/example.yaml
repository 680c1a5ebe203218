# Learns card fraud in the `payments` generator's stream. The chart adds the two topics.
input: {id: id, time: time}
# A chargeback means fraud. Two days of silence, by the payments' own times, mean none.
labels: {value: 1, default: 0, wait: 2d}
features:
  card_id: entity
  merchant_id: entity
  category: nominal
  channel: nominal
  amount: numeric
target: {name: is_fraud}
learner: {kind: oga}
decision:
  class: 1
  actions:
    review: {top: 0.04}
  otherwise: allow
