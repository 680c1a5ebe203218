"""The server as its clients meet it."""

import json
import logging
import socket
import subprocess
import sys
from contextlib import ExitStack, closing
from http.client import HTTPResponse
from types import SimpleNamespace

import pytest

from driftline.config.base import validated
from driftline.consumer import predictor
from driftline.errors import ConfigError
from driftline.http import endpoint, load, messages
from driftline.http import server as connections
from driftline.http.messages import MAX_BODY_BYTES, MAX_EVENTS
from driftline.http.options import HttpConfig
from schemas.generate import OPENAPI
from schemas.openapi import openapi
from tests.consumer.deployment import wait_until

EVENT = {"id": "p-17", "amount": 0.9, "hour": 0.5, "card": {"country": "FR"}}
BODY = json.dumps(EVENT)


def send(server, body, method="POST", path="/predict", **headers):
    connection = server.connect()
    connection.request(method, path, body, {"Authorization": f"Bearer {server.token}"} | headers)
    return connection


def reply(connection):
    with closing(connection):
        response = connection.getresponse()
        return response.status, json.loads(response.read())


def head(server, length, more=""):
    lines = f"Host: x\r\nAuthorization: Bearer {server.token}\r\nContent-Length: {length}\r\n{more}"
    return f"POST /predict HTTP/1.1\r\n{lines}\r\n".encode()


def connected(server):
    return socket.create_connection(("127.0.0.1", server.port), 30)


def raw_reply(client):
    with closing(HTTPResponse(client)) as response:
        response.begin()
        return response.status, response.read().decode()


def test_an_event_gets_an_answer_and_a_list_a_list(server, driver):
    other = EVENT | {"id": 2, "amount": 0.1, "fraud": ["never", "read"]}
    expected = driver.replica.ask([EVENT, other])
    assert [each["prediction"] for each in expected] == ["1", "0"]
    assert reply(send(server, BODY)) == (200, expected[0])
    assert reply(send(server, json.dumps([EVENT, other]))) == (200, expected)
    assert reply(send(server, iter([b" [", BODY.encode(), b"]"]))) == (200, expected[:1])
    assert reply(send(server, "[]")) == (200, [])
    assert server.count(200) == 4


def test_nan_is_read_as_on_the_topic(server):
    _, missing = reply(send(server, '{"id": 1}'))
    assert reply(send(server, '[{"id": 1, "amount": NaN}]')) == (200, [missing])


@pytest.mark.parametrize(
    ("body", "status", "cause", "index"),
    [
        ("", 400, "malformed_json", None),
        ('{"id": 1', 400, "malformed_json", None),
        ('[{"id": 1},', 400, "malformed_json", None),
        ("[" * 100_000, 400, "malformed_json", None),
        (b'{"id": "\xff"}', 400, "not_utf8", None),
        ("7", 400, "not_an_object", None),
        ('[{"id": 1}, null]', 400, "not_an_object", 1),
        ("{}", 400, "bad_id", None),
        ('[{"id": 1}, {"id": 2, "amount": "\\ud800"}]', 400, "bad_feature", 1),
        (json.dumps([EVENT] * (MAX_EVENTS + 1)), 400, "bad_request", None),
        (" " * (MAX_BODY_BYTES + 1), 413, "too_large", None),
        ([b" " * 2**16] * 17, 413, "too_large", None),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_body_is_refused_with_its_cause(server, body, status, cause, index):
    got, refusal = reply(send(server, body))
    assert (got, refusal["cause"], refusal["index"]) == (status, cause, index)
    assert server.count(status) == 1


def test_other_mistakes_are_named(server):
    assert reply(send(server, None, "GET"))[1]["cause"] == "wrong_method"
    assert reply(send(server, BODY, path="/"))[0] == 404
    assert "once" in reply(send(server, BODY, path="/predict?key=a&key=b"))[1]["detail"]
    assert "compressed" in reply(send(server, BODY, **{"Content-Encoding": "gzip"}))[1]["detail"]


def test_a_large_body_is_refused_before_it_is_sent_and_a_small_one_is_invited(server):
    with connected(server) as client:
        client.sendall(head(server, 2**40, "Expect: 100-continue\r\n"))
        assert client.recv(12) == b"HTTP/1.1 413"
    with connected(server) as client:
        client.sendall(head(server, len(BODY), "Expect: 100-continue\r\n"))
        assert client.recv(25) == b"HTTP/1.1 100 Continue\r\n\r\n"
        client.sendall(BODY.encode())
        assert raw_reply(client)[0] == 200


def test_only_the_token_gets_in_and_it_is_never_logged(server, caplog):
    caplog.set_level(logging.DEBUG)
    for given in ("", "Bearer", "Bearer hunter", "Bearer hunter22", "Basic hunter2", "Bearer é"):
        status, refusal = reply(send(server, BODY, Authorization=given))
        assert (status, refusal["cause"]) == (401, "unauthorized")
    with connected(server) as client:
        client.sendall(head(server, 0).replace(b"hunter2", b"hunter2\x00"))
        assert raw_reply(client)[0] == 400
    assert reply(send(server, BODY, Authorization="bearer hunter2"))[0] == 200
    assert "hunter" not in caplog.text


def test_slow_clients_get_408_and_hold_up_nobody(server, monkeypatch):
    monkeypatch.setattr(messages, "READ_SECONDS", 0.5)
    with connected(server) as slow_head, connected(server) as slow_body:
        slow_head.sendall(head(server, 9)[:30])
        slow_body.sendall(head(server, 9) + b"{")
        assert reply(send(server, BODY))[0] == 200
        replies = raw_reply(slow_head), raw_reply(slow_body)
        assert [(s, json.loads(body)["cause"]) for s, body in replies] == [(408, "too_slow")] * 2
        assert slow_head.recv(1) == b""


def test_a_client_that_leaves_is_no_fault(server, caplog):
    with connected(server) as client:
        client.sendall(head(server, 9) + b"{")
        reply(send(server, BODY))
    wait_until(lambda: server.count(400))
    assert [each for each in caplog.records if each.levelno > logging.INFO] == []


def test_too_many_requests_get_429_and_too_many_connections_503(server, monkeypatch):
    monkeypatch.setattr(endpoint, "MAX_OPEN_REQUESTS", 2)
    with ExitStack() as held:
        for client in (held.enter_context(connected(server)) for _ in range(2)):
            client.sendall(head(server, 9, "Expect: 100-continue\r\n"))
            client.recv(25)
        assert reply(send(server, BODY))[0] == 429
        monkeypatch.setattr(connections, "MAX_CONNECTIONS", 2)
        assert raw_reply(held.enter_context(connected(server)))[0] == 503
        monkeypatch.setattr(connections, "MAX_CONNECTIONS", 9)
    wait_until(lambda: reply(send(server, BODY))[0] == 200)


def test_too_many_waiting_events_get_429(server, monkeypatch):
    monkeypatch.setattr(load, "MAX_WAITING_EVENTS", 1)
    assert reply(send(server, json.dumps([EVENT] * 2)))[1]["cause"] == "overloaded"


def test_requests_that_come_together_keep_their_own_answers(server):
    with server.shard.lock:
        sent = [send(server, json.dumps({"id": n} if n % 3 else {})) for n in range(12)]
    replies = [body.get("id") or body["cause"] for _, body in map(reply, sent)]
    assert replies == [str(n) if n % 3 else "bad_id" for n in range(12)]


def test_a_busy_or_broken_model_ends_only_the_request(server, monkeypatch, caplog):
    monkeypatch.setattr(predictor, "LOCK_SECONDS", 0.01)
    with server.shard.lock:
        assert reply(send(server, BODY)) == (
            503,
            {"cause": "unavailable", "detail": "shard 0 is busy", "index": None},
        )
    with monkeypatch.context() as broken:
        broken.setattr(server.shard.pipeline, "predict", None)
        assert reply(send(server, BODY))[0] == 500
    assert "TypeError" in caplog.text
    assert reply(send(server, BODY))[0] == 200


def test_a_flood_gets_its_share_of_the_processor(monkeypatch):
    clock = SimpleNamespace(wall=0.0, used=0.0)

    def sleep(seconds):
        clock.wall += seconds

    fake = SimpleNamespace(
        monotonic=lambda: clock.wall, thread_time=lambda: clock.used, sleep=sleep
    )
    monkeypatch.setattr(load, "time", fake)
    budget = load.CpuBudget()
    sleep(3600)  # An idle hour earns no more than a burst.
    for _ in range(10_000):
        budget.keep()
        clock.wall, clock.used = clock.wall + 0.001, clock.used + 0.001
    assert clock.used / (clock.wall - 3600) == pytest.approx(load.CPU_SHARE, abs=0.01)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "10.1.2.3", "example.test"])
def test_any_address_but_loopback_needs_a_token(host):
    assert HttpConfig().host == "127.0.0.1"
    with pytest.raises(ConfigError, match="needs a token"):
        validated(HttpConfig, {"host": host}, "http")
    assert "hunter2" not in repr(HttpConfig(host=host, token="hunter2"))


def test_an_empty_token_and_a_taken_port_are_refused(server, monkeypatch):
    monkeypatch.setenv("EMPTY", "")
    for settings, cause in ({"token": "${EMPTY}"}, "not empty"), ({}, "Change http.host"):
        config = HttpConfig(port=server.port, **settings)
        with pytest.raises(ConfigError, match=cause), connections.serving_predictions(config, 0, 0):
            pass


def test_the_openapi_document_is_current():
    assert json.loads(OPENAPI.read_text()) == openapi(), "run `make schemas`"


# The document cannot know that a config requires an id.
@pytest.mark.parametrize("id_field", [None])
def test_schemathesis_finds_the_server_true_to_the_document(server, tmp_path):
    options = [
        f"--url=http://127.0.0.1:{server.port}",
        f"--header=Authorization: Bearer {server.token}",
        "--checks=all",
        "--max-examples=50",
        "--seed=1",
    ]
    command = [sys.executable, "-m", "schemathesis.cli", "run", OPENAPI, *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert min(map(server.count, (200, 400, 401))) > 0
