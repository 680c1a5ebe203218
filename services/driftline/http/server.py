"""The server's thread and its connections."""

import asyncio
import logging
import socket
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from http import HTTPStatus

from aiohttp import web

from driftline.errors import ConfigError
from driftline.http import messages
from driftline.http.endpoint import Endpoint
from driftline.http.messages import Predict, Refusal
from driftline.http.metrics import HttpMetrics
from driftline.http.options import HttpConfig

if sys.platform == "win32":
    from asyncio import run
else:
    from uvloop import run

# Half of the usual limit on open files, so that Kafka's clients can always connect.
MAX_CONNECTIONS = 512
# Longer than most proxies keep a connection that they do not use.
IDLE_SECONDS = 75.0
_STOP_SECONDS = 1.0

# aiohttp logs the lines that it cannot parse, and one may hold the token.
_UNHEARD = logging.Logger("aiohttp", logging.CRITICAL + 1)


class _Server(web.Server):
    """Refuses a connection that is one too many, or that is slow to make its first request."""

    def __init__(self, endpoint: Endpoint, metrics: HttpMetrics) -> None:
        super().__init__(
            self._respond,
            logger=_UNHEARD,
            access_log=None,
            auto_decompress=False,
            keepalive_timeout=IDLE_SECONDS,
            lingering_time=messages.READ_SECONDS,
        )
        self._endpoint, self._metrics, self._count = endpoint, metrics, 0
        self._silent: dict[web.RequestHandler, asyncio.TimerHandle] = {}

    def connection_made(self, handler: web.RequestHandler, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        self._count += 1
        wait = messages.READ_SECONDS
        refusal = Refusal(cause="too_slow", detail=f"no request arrived within {wait:g} s")
        if self._count > MAX_CONNECTIONS:
            wait, refusal = 0, Refusal(cause="unavailable", detail="there are too many connections")
        later = asyncio.get_running_loop().call_later
        self._silent[handler] = later(wait, self._turn_away, handler, refusal)

    def connection_lost(
        self, handler: web.RequestHandler, exc: BaseException | None = None
    ) -> None:
        super().connection_lost(handler, exc)
        self._count -= 1
        self._cancel_timer(handler)

    async def _respond(self, request: web.BaseRequest) -> web.Response:
        self._cancel_timer(request.protocol)
        return await self._endpoint.respond(request)

    def _cancel_timer(self, handler: web.RequestHandler) -> None:
        if timer := self._silent.pop(handler, None):
            timer.cancel()

    def _turn_away(self, handler: web.RequestHandler, refusal: Refusal) -> None:
        status, body = HTTPStatus(refusal.status), refusal.model_dump_json()
        self._metrics.count_refusal(status)
        if handler.transport and not handler.transport.is_closing():
            handler.transport.write(
                f"HTTP/1.1 {status} {status.phrase}\r\nContent-Type: application/json\r\n"
                f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n{body}".encode()
            )
        handler.force_close()


@contextmanager
def serving_predictions(
    config: HttpConfig, predict: Predict, metrics: HttpMetrics
) -> Iterator[int]:
    """Answer requests on a background thread. Yields the port, which matters when it was 0."""
    token, stopper = config.expanded_token(), Future[Callable[[], object]]()

    async def serve(listener: socket.socket) -> None:
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        stopper.set_result(lambda: loop.call_soon_threadsafe(stop.set))
        server = _Server(Endpoint(predict, token, metrics), metrics)
        listening = await loop.create_server(server, sock=listener, backlog=MAX_CONNECTIONS)
        await stop.wait()
        listening.close()
        server.pre_shutdown()
        await server.shutdown(_STOP_SECONDS)

    with _listen(config) as listener, ThreadPoolExecutor(1, "driftline-predict") as thread:
        port = listener.getsockname()[1]
        served = thread.submit(run, serve(listener))
        try:
            yield port
        finally:
            stopper.result()()
            served.result()


def _listen(config: HttpConfig) -> socket.socket:
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    try:
        address, both = (config.host, config.port), family == socket.AF_INET6
        return socket.create_server(address, family=family, dualstack_ipv6=both)
    except (OSError, TypeError) as error:  # The latter for a name that cannot be a host's.
        raise ConfigError(
            f"Cannot serve predictions on {config.host}:{config.port}: "
            f"{getattr(error, 'strerror', error)}. Change http.host or http.port."
        ) from None
