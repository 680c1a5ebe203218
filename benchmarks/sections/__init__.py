"""A section is a module here with `measure(run)`. Its figures are stored under its name."""

# These depend on driftline's speed or accuracy, and run by default.
USUAL = [
    "accuracy",
    "speed",
    "kafka",
    "whole_job",
    "capacity",
    "paper",
    "static",
    "neighbours",
    "trees",
    "associations",
    "pending",
    "payments",
    "history",
    "wire_formats",
    "file_length",
    "formats",
    "estimators",
    "matrix",
]
# These take long, and measure the peers alone, or time by the wall clock, or seldom change.
BY_NAME = ["peers", "drift", "endurance", "latency", "takeover", "handover", "many_keys", "chaos"]
BY_NAME += ["fresh", "live_changes", "cold_start", "killed_changes", "many_shards", "trickle"]
BY_NAME += ["standby", "http_cost", "http_latency"]
# These take the folder of event tables.
BY_NAME += ["events", "history_features", "decisions"]
