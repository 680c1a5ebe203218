"""Whether the service's memory and speed level off."""

from benchmarks.draining import events_of, running_broker, serving, settings_for
from benchmarks.run import Figures, Run


def measure(run: Run) -> Figures:
    table, grid = run.data.table("electricity"), {}
    with running_broker() as broker:
        for events in map(run.size, (1_000_000, 10_000_000)):
            with broker.deployment(**settings_for(table)) as deployment:
                drain = broker.drain(deployment, serving(), events_of(table), events)
            grid[f"{events:,}"] = drain.figures()
    return {"events": grid}
