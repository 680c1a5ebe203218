"""driftline serve"""

from driftline.cli.arguments import ConfigFile


def serve(config: ConfigFile) -> None:
    """Learn from a Kafka topic, and publish predictions, rules and metrics."""
    from driftline.cli.signals import stop_on_signals

    with stop_on_signals() as stop:
        from driftline.consumer.config import load_config
        from driftline.consumer.service import Service
        from driftline.monitoring.logs import log_as_json

        settings = load_config(config)
        log_as_json(settings.name)
        Service(settings, stop=stop).run()
