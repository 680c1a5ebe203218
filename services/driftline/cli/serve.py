"""driftline serve"""

import sys

from driftline.cli.arguments import ConfigFile

# How long a request may wait for the interpreter, each time that it has let go of it.
_SWITCH_SECONDS = 0.0005


def serve(config: ConfigFile) -> None:
    """Learn from a Kafka topic, and publish predictions, rules and metrics."""
    from driftline.cli.signals import stop_on_signals

    with stop_on_signals() as stop:
        from driftline.consumer.config import load_config
        from driftline.consumer.service import Service
        from driftline.monitoring.logs import log_as_json

        settings = load_config(config)
        log_as_json(settings.name)
        if settings.http:
            sys.setswitchinterval(_SWITCH_SECONDS)
        Service(settings, stop=stop).run()
