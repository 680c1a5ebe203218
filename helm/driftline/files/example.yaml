# Learns the loan decisions of the `agrawal` generator. The chart adds the input topic.
features:
  salary: numeric
  commission: numeric
  age: numeric
  education: nominal
  car: nominal
  zone: nominal
  house_value: numeric
  house_years: numeric
  loan: numeric
target: {name: decision}
learner: {kind: oga}
