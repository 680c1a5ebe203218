"""Prometheus metrics of `POST /predict`."""

from prometheus_client import CollectorRegistry, Counter, Histogram

from driftline.http.messages import STATUSES

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class HttpMetrics:
    """Counts requests by status, and times those that were answered."""

    def __init__(self, model: str, registry: CollectorRegistry) -> None:
        requests = Counter(
            "driftline_http_requests", "HTTP requests.", ["model", "status"], registry=registry
        )
        self._requests = {
            status: requests.labels(model, status) for status in (200, 400, *STATUSES.values())
        }
        self._seconds = Histogram(
            "driftline_http_request_duration_seconds",
            "From reading a request's head to having its answer.",
            ["model"],
            registry=registry,
            buckets=_SECONDS,
        ).labels(model)

    def count_answer(self, seconds: float) -> None:
        self._requests[200].inc()
        self._seconds.observe(seconds)

    def count_refusal(self, status: int) -> None:
        self._requests[status].inc()
