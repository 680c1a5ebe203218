import socket
import struct
import threading
from contextlib import closing
from http.client import HTTPConnection

import pytest
from prometheus_client import CollectorRegistry

from driftline.errors import ConfigError
from driftline.monitoring.server import serving
from tests.consumer.deployment import get


def test_a_probe_answers_with_its_fault():
    probes = {"/healthz": lambda: None, "/readyz": lambda: "restoring"}
    with serving("127.0.0.1", 0, CollectorRegistry(), probes) as port:
        assert get(port, "/healthz?verbose") == (200, "ok\n")
        assert get(port, "/readyz") == (503, "restoring\n")
        assert get(port, "/")[0] == 404


@pytest.mark.parametrize(("host", "asked"), [("::1", "::1"), ("::ffff:127.0.0.1", "127.0.0.1")])
def test_an_ipv6_host_takes_both_kinds_of_client(host, asked):
    with (
        serving(host, 0, CollectorRegistry(), {}) as port,
        closing(HTTPConnection(asked, port)) as client,
    ):
        client.request("GET", "/metrics")
        assert client.getresponse().status == 200


def test_a_port_in_use_names_the_setting():
    with (
        serving("127.0.0.1", 0, CollectorRegistry(), {}) as port,
        pytest.raises(ConfigError, match=r"metrics\.port"),
        serving("127.0.0.1", port, CollectorRegistry(), {}),
    ):
        pass


def test_a_client_that_hangs_up_leaves_no_traceback_in_the_log(capfd):
    asked, gone, answering = threading.Event(), threading.Event(), []

    def slow_probe():
        answering.append(threading.current_thread())
        asked.set()
        gone.wait()

    with serving("127.0.0.1", 0, CollectorRegistry(), {"/healthz": slow_probe}) as port:
        with socket.create_connection(("127.0.0.1", port)) as client:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            client.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
            asked.wait()
        gone.set()
        answering[0].join()
    assert capfd.readouterr().err == ""
