"""Sending requests to a server on loopback, at little cost to the sender."""

import asyncio
import re
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import uvloop

_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


@dataclass
class Replies:
    statuses: Counter = field(default_factory=Counter)
    # For each request: when it was due, how long it took from then, and the reply's body.
    due: list[float] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    bodies: list[bytes] = field(default_factory=list)


def send_requests(
    port: int, bodies: Sequence[bytes], seconds: float, connections: int, rate: float | None = None
) -> Replies:
    """Each connection sends as fast as it is answered, or else all together keep to `rate`.

    A request is then timed from when it was due, however late it is sent.
    """
    head = b"POST /predict HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\n"
    requests = [b"%bContent-Length: %d\r\n\r\n%b" % (head, len(each), each) for each in bodies]
    replies = Replies()

    async def keep_asking(number: int, streams: tuple, started: float) -> None:
        reader, writer = streams
        while (due := started + number / rate if rate else time.monotonic()) < started + seconds:
            while (early := due - time.monotonic()) > 0:
                await asyncio.sleep(max(early, 0.001))
            writer.write(requests[number % len(requests)])
            lines = await reader.readuntil(b"\r\n\r\n")
            replies.bodies.append(await reader.readexactly(int(_LENGTH.search(lines)[1])))
            replies.seconds.append(time.monotonic() - due)
            replies.due.append(due)
            replies.statuses[int(lines[9:12])] += 1
            number += connections
        writer.close()

    async def main() -> None:
        opened = [await asyncio.open_connection("127.0.0.1", port) for _ in range(connections)]
        started = time.monotonic()
        await asyncio.gather(*(keep_asking(*each, started) for each in enumerate(opened)))

    uvloop.run(main())
    return replies
