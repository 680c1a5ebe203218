apiVersion: v2
name: driftline
description: Models that keep learning, and say why they answered, on Kafka topics.
type: application
version: 0.3.0
appVersion: "0.3.0"
kubeVersion: ">=1.27.0-0"
keywords: [kafka, online-learning, concept-drift]
