name: loans-l2gp
kafka: {bootstrap.servers: "kafka:19092"}
input: {topic: loans}
features:
  {salary: numeric, commission: numeric, age: numeric, education: nominal, car: nominal,
   zone: nominal, house_value: numeric, house_years: numeric, loan: numeric}
target: {name: decision}
learner: {kind: l2gp}
metrics: {host: 0.0.0.0}
