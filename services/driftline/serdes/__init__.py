"""Confluent's wire format: framing, the schema registry and deserializers."""
