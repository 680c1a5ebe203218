"""A learner with its classes, quality scores and saved form. Nothing here knows Kafka."""
