name: loans-oga
kafka: {bootstrap.servers: "kafka:19092"}
input: {topic: loans}
features:
  {salary: numeric, commission: numeric, age: numeric, education: nominal, car: nominal,
   zone: nominal, house_value: numeric, house_years: numeric, loan: numeric}
target: {name: decision}
learner: {kind: oga}
metrics: {host: 0.0.0.0}
http: {host: 0.0.0.0, token: "${HTTP_TOKEN}"}
