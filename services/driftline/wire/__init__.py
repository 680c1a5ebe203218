"""Confluent's wire format: the schema registry, and Avro."""
