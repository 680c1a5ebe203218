"""The HTTP endpoints: /metrics, /healthz and /readyz."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import ThreadingHTTPServer
from socket import AF_INET, AF_INET6, IPPROTO_IPV6, IPV6_V6ONLY
from threading import Thread
from urllib.parse import urlsplit

from prometheus_client import CollectorRegistry, MetricsHandler

from driftline.errors import ConfigError

# Returns what is wrong, or None if nothing is.
Probe = Callable[[], str | None]


@contextmanager
def serving(
    host: str, port: int, metrics: CollectorRegistry, probes: dict[str, Probe]
) -> Iterator[int]:
    """Answer requests on a background thread. Yields the port, which matters when it was 0."""

    class Handler(MetricsHandler):
        registry = metrics
        timeout = 10

        def handle(self) -> None:
            with suppress(ConnectionError):  # A probe or a scraper that gave up is no fault.
                super().handle()

        def do_GET(self) -> None:  # noqa: N802
            path = urlsplit(self.path).path
            if path == "/metrics":
                super().do_GET()
            elif path not in probes:
                self._answer(HTTPStatus.NOT_FOUND, f"Try /metrics, {', '.join(probes)}")
            elif fault := probes[path]():
                self._answer(HTTPStatus.SERVICE_UNAVAILABLE, fault)
            else:
                self._answer(HTTPStatus.OK, "ok")

        def _answer(self, status: HTTPStatus, text: str) -> None:
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; charset=utf-8")
            self.end_headers()
            self.wfile.write(f"{text}\n".encode())

    class Server(ThreadingHTTPServer):
        address_family = AF_INET6 if ":" in host else AF_INET

        def server_bind(self) -> None:
            if self.address_family == AF_INET6:  # Then :: takes IPv4 too, on every system.
                self.socket.setsockopt(IPPROTO_IPV6, IPV6_V6ONLY, 0)
            super().server_bind()

    try:
        server = Server((host, port), Handler)
    except (OSError, TypeError) as error:  # The latter for a name that cannot be a host's.
        raise ConfigError(
            f"Cannot serve metrics on {host}:{port}: {getattr(error, 'strerror', error)}. "
            "Change metrics.host or metrics.port."
        ) from None
    with server:
        Thread(target=server.serve_forever, args=[0.1], name="driftline-http", daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
