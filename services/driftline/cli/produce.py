"""driftline produce"""

import sys
from typing import Annotated

import typer


def produce(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            help="A CSV, JSON Lines or Parquet file, plain or .gz; or a generator: sea, agrawal.",
        ),
    ],
    topic: Annotated[str, typer.Option(help="Created with one partition if it is absent.")],
    brokers: Annotated[str, typer.Option(help="Bootstrap servers.")] = "localhost:9092",
    rate: Annotated[float | None, typer.Option(help="Rows a second; else at full speed.")] = None,
    rows: Annotated[int | None, typer.Option(min=1, help="Stop after this many rows.")] = None,
    loop: Annotated[bool, typer.Option("--loop", help="Start again when the file ends.")] = False,
) -> None:
    """Send each row of SOURCE to a topic, as one JSON object."""
    from driftline.broker.cluster import Cluster
    from driftline.cli.progress import row_progress
    from driftline.cli.signals import stop_on_signals
    from driftline.producer.replay import replay
    from driftline.sources.opening import open_source

    with stop_on_signals() as stop, row_progress() as show:
        opened = open_source(source, rows=rows)
        sent = replay(
            opened,
            Cluster({"bootstrap.servers": brokers}),
            topic,
            rate=rate,
            rows=rows,
            loop=loop,
            stop=stop,
            report=lambda sent: show(sent.rows, rows if loop else opened.expected_rows),
        )
    for name, count in opened.unreadable.items():
        print(f"Warning: {count:,} cells of {name!r} are no number, sent as null.", file=sys.stderr)
    print(f"Sent {sent.rows:,} rows to {topic}.")
