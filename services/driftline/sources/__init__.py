"""Where rows come from outside Kafka: files and generators. Start at `opening.open_source`."""
