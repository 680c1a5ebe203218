"""driftline serve"""

import gc
from pathlib import Path
from typing import Annotated

import typer

ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG.yaml", help="The service's config.")]

# A turn makes and frees tens of thousands of objects, none of them in a cycle.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000


def serve(config: ConfigFile) -> None:
    """Learn from a Kafka topic, and publish predictions, rules and metrics."""
    from driftline.cli.signals import stop_on_signals

    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    with stop_on_signals() as stop:
        from driftline.consumer.config import load_config
        from driftline.consumer.service import Service
        from driftline.monitoring.logs import log_as_json

        settings = load_config(config)
        log_as_json(settings.name)
        Service(settings, stop=stop).run()
