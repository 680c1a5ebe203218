# The alerts of both the Compose stack and the chart, which puts its own job in each selector.
# docs/runbook.md has an entry for each, and tests/deploy/test_alerts.py shows when it fires.
groups:
  - name: driftline
    rules:
      # A standby is ready too, so look for a ready replica that reports on a shard.
      - alert: DriftlineDown
        expr: |
          group by (namespace, job, model) (up{job="driftline"})
          unless group by (namespace, job, model) (
            driftline_ready{job="driftline"} == 1
            and ignoring (shard) driftline_examples_learned{job="driftline"}
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A model is not running.
          description: No replica of {{ $labels.model }} is able to predict.

      - alert: DriftlineReplicaDown
        expr: |
          count by (namespace, job, model) (
            up{job="driftline"} unless on (job, instance) driftline_ready{job="driftline"} == 1
          )
          and on (namespace, job, model) driftline_ready{job="driftline"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A model has lost some of its replicas.
          description: "{{ $value }} of the replicas of {{ $labels.model }} cannot predict or stand by."

      # Transaction markers count as lag in events, so the age decides whether anything waits.
      - alert: DriftlineStalled
        expr: |
          max by (namespace, job, model) (driftline_lag_seconds{job="driftline"}) > 120
          unless sum by (namespace, job, model) (
            rate(driftline_predictions_total{job="driftline"}[2m])
          ) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Events are waiting, and a model predicts none of them.
          description: >-
            {{ $labels.model }} has stopped predicting. Its next event is
            {{ $value | humanizeDuration }} old.

      # A model that works through old events is late, but needs nobody while it gains.
      - alert: DriftlineLagging
        expr: |
          max by (namespace, job, model) (driftline_lag_seconds{job="driftline"}) > 60
          unless max by (namespace, job, model) (driftline_lag_seconds{job="driftline"})
            < 0.99 * max by (namespace, job, model) (driftline_lag_seconds{job="driftline"} offset 5m)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A model is behind its input, and is not catching up.
          description: "{{ $labels.model }} is {{ $value | humanizeDuration }} behind."

      # The margins keep a model that ties with a baseline quiet, as accuracy may on a rare class.
      # Log loss and AUC see that class, once it has 100 labels.
      - alert: DriftlineWorseThanBaseline
        expr: |
          (
            max by (namespace, job, model, shard) (driftline_accuracy_ratio{job="driftline"})
              < max by (namespace, job, model, shard) (driftline_baseline_accuracy_ratio{job="driftline"}) - 0.02
            or
            max by (namespace, job, model, shard) (driftline_mean_absolute_error{job="driftline"})
              > min by (namespace, job, model, shard) (driftline_baseline_mean_absolute_error{job="driftline"}) * 1.05
            or
            (
              max by (namespace, job, model, shard) (driftline_log_loss{job="driftline"})
                > max by (namespace, job, model, shard) (driftline_baseline_log_loss{job="driftline"}) * 1.05
              or max by (namespace, job, model, shard) (driftline_auc_ratio{job="driftline"}) < 0.53
            )
            and max by (namespace, job, model, shard) (driftline_positive_labels{job="driftline"}) >= 100
          )
          and max by (namespace, job, model, shard) (driftline_scored_labels{job="driftline"}) >= 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A model does worse than a guess that needs no features.
          description: >-
            Shard {{ $labels.shard }} of {{ $labels.model }} is beaten by repeating the previous
            label, or by always giving the commonest class or the mean; or its probabilities
            are no better than chance.

      # Compares the model's own count, which survives restarts, with that of an hour ago. With a
      # labels topic that is the labels received, since `labels.default` would hide their absence.
      - alert: DriftlineLabelsDriedUp
        expr: |
          max by (namespace, job, model) (
            max by (namespace, job, model, shard, outcome) (driftline_labels_total{job="driftline"})
              != bool max by (namespace, job, model, shard, outcome) (driftline_labels_total{job="driftline"} offset 1h)
            or on (namespace, job, model)
            max by (namespace, job, model, shard) (driftline_examples_learned{job="driftline"})
              != bool max by (namespace, job, model, shard) (driftline_examples_learned{job="driftline"} offset 1h)
          ) == 0
          and sum by (namespace, job, model) (increase(driftline_predictions_total{job="driftline"}[1h])) > 100
          unless max by (namespace, job, model) (max_over_time(driftline_frozen{job="driftline"}[1h])) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A model still predicts, but gets no labels.
          description: "{{ $labels.model }} has had no label for over an hour."

      - alert: DriftlineLabelsSuspect
        expr: |
          group by (namespace, job, model, problem) (driftline_label_problem{job="driftline", problem!="sampling"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A model cannot learn from its labels.
          description: "The labels of {{ $labels.model }} have the problem {{ $labels.problem }}."

      - alert: DriftlineRejectingRecords
        expr: |
          sum by (namespace, job, model) (rate(driftline_rejected_records_total{job="driftline"}[5m]))
          / sum by (namespace, job, model) (rate(driftline_input_records_total{job="driftline"}[5m]))
          > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of a model's input is unusable.
          description: >-
            {{ $labels.model }} rejects {{ $value | humanizePercentage }} of its records. They are
            on the topic {{ $labels.model }}.rejected.

      - alert: DriftlineFieldSuspect
        expr: |
          group by (namespace, job, model, field, problem) (driftline_field_problem{job="driftline"})
        for: 1h
        labels: {severity: info}
        annotations:
          summary: A declared field is of no use to a model.
          description: "{{ $labels.field }} of {{ $labels.model }} has the problem {{ $labels.problem }}."

      # Stale keys always go once the table is full. At this rate it turns over within 30 days.
      - alert: DriftlineHistoryEvicting
        expr: |
          max by (namespace, job, model, shard) (deriv(driftline_history_evictions_total{job="driftline"}[1h])) * 30 * 86400
            > max by (namespace, job, model, shard) (driftline_history_max_keys{job="driftline"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A model forgets entities that are still recent.
          description: "Shard {{ $labels.shard }} of {{ $labels.model }} needs a larger history.max_keys."

      # A healthy shard is saved every five minutes, idle or not.
      - alert: DriftlineCheckpointStale
        expr: |
          min by (namespace, job, model, shard) (driftline_checkpoint_age_seconds{job="driftline"}) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A model is not being saved.
          description: >-
            Shard {{ $labels.shard }} of {{ $labels.model }} was last saved
            {{ $value | humanizeDuration }} ago.
