"""The continuous check, from Kafka's messages to sealed episodes of drift."""
