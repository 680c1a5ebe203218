"""From Kafka records, frames and Python rows to Batches."""
