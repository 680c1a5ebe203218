"""The demo: the producer, the service and an embedded broker in one process, and their watcher."""
