"""`POST /predict`: the server, its limits and its metrics. It knows nothing of Kafka."""
