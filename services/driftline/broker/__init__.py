"""Reaching Kafka: client settings, topics, and the embedded broker."""
