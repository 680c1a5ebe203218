# Card payments with late chargebacks, a model that learns each new attack, and its dashboard.
#   docker compose up    then open http://localhost:3000
name: driftline

x-driftline: &driftline
  build: {context: .., dockerfile: docker/Dockerfile}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: on-failure
  depends_on:
    kafka: {condition: service_healthy}

services:
  kafka:
    image: apache/kafka:4.2.1
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      CLUSTER_ID: ZHJpZnRsaW5lLWxvY2FsIQ
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      # HOST is for programs on your machine, and STACK for the other containers.
      KAFKA_LISTENERS: HOST://:9092,STACK://:19092,CONTROLLER://:19093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,STACK://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,STACK:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: STACK
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:19093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # Offsets and transactions want three brokers unless told otherwise.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      # The stream never ends, so each partition keeps its last 256 MiB.
      KAFKA_LOG_RETENTION_BYTES: 268435456
      KAFKA_LOG_SEGMENT_BYTES: 67108864
      KAFKA_HEAP_OPTS: -Xms256m -Xmx512m
    healthcheck:
      test: [CMD, bash, -c, "echo > /dev/tcp/127.0.0.1/19092"]
      interval: 3s
      start_period: 120s

  producer:
    <<: *driftline
    # A day of 2,000 payments takes four seconds, and the main attack changes every two minutes.
    command:
      - produce
      - payments:fraud=0.03,attack_days=30
      - --topic=payments
      - --labels-topic=chargebacks
      - --label-value=1
      - --label-delay=2000
      - --rate=500
      - --resume # or a restart would turn the payments' time back
      - --brokers=kafka:19092

  fraud:
    <<: *driftline
    command: [serve, /etc/driftline/fraud.yaml]
    volumes: ["./models:/etc/driftline:ro"]
    ports: ["127.0.0.1:8080:8080"]
    environment:
      HTTP_TOKEN: ${HTTP_TOKEN:-local}
    stop_grace_period: 60s
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/readyz')"]
      interval: 10s
      start_period: 60s

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../helm/driftline/files/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.3.1
    ports: ["127.0.0.1:3000:3000"]
    depends_on: [prometheus]
    volumes:
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/driftline.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/driftline.yaml:ro
      - ../helm/driftline/files/dashboard.json:/etc/grafana/dashboards/driftline.json:ro
    environment:
      # Anyone on this machine may look, and nobody can sign in.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/driftline.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"

volumes:
  kafka:
  prometheus:
