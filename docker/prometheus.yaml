global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: driftline
    # Each target has its model's label too, so that `up` can name a model that never answers.
    honor_labels: true
    static_configs:
      - {targets: ["fraud:9464"], labels: {model: fraud}}
