"""From a request to its response."""

import asyncio
import logging
import time
from hmac import compare_digest

from aiohttp import HttpVersion11, web
from aiohttp.http import HttpProcessingError

from driftline.http import messages
from driftline.http.load import Batcher, CpuBudget
from driftline.http.messages import MAX_BODY_BYTES, Predict, Refusal, RefusedError, listed_events
from driftline.http.metrics import HttpMetrics

MAX_OPEN_REQUESTS = 256

_JSON = {"Content-Type": "application/json"}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    405: {"Allow": "POST"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}

log = logging.getLogger(__name__)


class Endpoint:
    """Handles every request. Make it on the thread that serves."""

    def __init__(self, predict: Predict, token: bytes | None, metrics: HttpMetrics) -> None:
        self._batcher, self._token, self._metrics = Batcher(predict), token, metrics
        self._budget, self._open = CpuBudget(), 0

    async def respond(self, request: web.BaseRequest) -> web.Response:
        started = time.monotonic()
        self._budget.keep()
        self._open += 1
        try:
            self._admit(request)
            body = await self._answer(request)
        except RefusedError as refused:
            refusal = refused.refusal
        except Exception:
            log.exception("Failed to answer a request")
            refusal = Refusal(cause="internal", detail="the replica's log has the cause")
        else:
            self._metrics.count_answer(time.monotonic() - started)
            return web.Response(body=body, headers=_JSON)
        finally:
            self._open -= 1
        status = refusal.status
        self._metrics.count_refusal(status)
        headers = _JSON | _HEADERS.get(status, {})
        response = web.Response(status=status, text=refusal.model_dump_json(), headers=headers)
        # A stranger must not hold a connection, and an unread body would pass for a request.
        if status == 401 or not request.content.is_eof():
            response.force_close()
        return response

    def _admit(self, request: web.BaseRequest) -> None:
        if self._token is not None:
            scheme, _, given = request.headers.get("Authorization", "").partition(" ")
            token = given.strip().encode(errors="replace")
            if scheme.lower() != "bearer" or not compare_digest(token, self._token):
                raise RefusedError("unauthorized", "send http.token as Authorization: Bearer TOKEN")
        if request.path != "/predict":
            raise RefusedError("not_found", "the only path is /predict")
        if request.method != "POST":
            raise RefusedError("wrong_method", "send the event with POST")
        if self._open > MAX_OPEN_REQUESTS:
            raise RefusedError("overloaded", "too many requests are waiting for an answer")
        if request.headers.get("Content-Encoding", "identity") != "identity":
            raise RefusedError("bad_request", "the body must not be compressed")
        _require_size(request.content_length or 0)

    async def _answer(self, request: web.BaseRequest) -> bytes:
        body = await _read(request)
        if not body:
            raise RefusedError("malformed_json", "the body is empty; send an event as JSON")
        listed = listed_events(body)
        events = [body] if listed is None else listed
        outcomes = await self._batcher.submit(events, _key(request)) if events else ()
        answers = []
        for index, outcome in enumerate(outcomes):
            if isinstance(outcome, Refusal):
                raise RefusedError(outcome.cause, outcome.detail, None if listed is None else index)
            answers.append(outcome)
        return answers[0] if listed is None else b"[%b]" % b",".join(answers)


async def _read(request: web.BaseRequest) -> bytes:
    content, body = request.content, bytearray()
    try:
        if content.is_eof():  # It came with the head, so it needs no timer.
            body += content.read_nowait()
        else:
            expects = request.headers.get("Expect", "").lower() == "100-continue"
            if expects and request.version == HttpVersion11 and request.transport:
                request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            async with asyncio.timeout(messages.READ_SECONDS):
                while len(body) <= MAX_BODY_BYTES and (piece := await content.readany()):
                    body += piece
    except TimeoutError:
        detail = f"the body did not arrive within {messages.READ_SECONDS:g} s"
        raise RefusedError("too_slow", detail) from None
    except (ConnectionError, HttpProcessingError, web.RequestPayloadError):
        raise RefusedError("bad_request", "the body broke off") from None
    _require_size(len(body))
    return bytes(body)


def _require_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise RefusedError("too_large", f"the body is larger than {MAX_BODY_BYTES >> 20} MiB")


def _key(request: web.BaseRequest) -> bytes | None:
    """What stands for the events' record key."""
    keys = request.query.getall("key", []) if request.rel_url.raw_query_string else []
    if len(keys) > 1:
        raise RefusedError("bad_request", "give key only once")
    return keys[0].encode(errors="replace") if keys else None
