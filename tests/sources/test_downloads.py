import base64
import gzip
import socket
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import pytest

from driftline.errors import InputError
from driftline.sources.io import downloads
from driftline.sources.open import open_source
from tests.sources.reading import rows_of

ROWS = [(n, "ab"[n % 2]) for n in range(500)]
CSV = ("x,y\n" + "".join(f"{x},{y}\n" for x, y in ROWS)).encode()
SECRET = "hunter2"
REPLIES = {
    "/data.csv": (200, {}, CSV),
    "/DATA.CSV.GZ": (200, {}, gzip.compress(CSV)),
    "/export": (200, {"Content-Encoding": "gzip"}, gzip.compress(CSV)),
    "/moved": (302, {"Location": "/data.csv"}, b""),
    "/absent.csv": (404, {}, CSV),
    "/private.csv": (403, {}, b""),
    "/page.csv": (200, {}, b"\n<!DOCTYPE html>\n<p>Sign in, please</p>\n<p>a, b</p>"),
    "/cut.csv": (200, {"Content-Length": len(CSV) + 9}, CSV),
    "/cut-chunk.csv": (200, {"Transfer-Encoding": "chunked"}, b"8\r\nx,y\n1,a\n\r\n"),
    "/circle": (302, {"Location": f"/circle?token={SECRET}"}, b""),
    "/broken.csv": (200, {}, CSV + b"1,2,3\n"),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Authorization"]))
        if (reply := REPLIES.get(self.path.partition("?")[0])) is None:
            self.server.over.wait()
            return
        status, headers, body = reply
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.over = [], Event()
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.over.set()
        server.shutdown()


def with_secrets(port, path):
    return f"http://ann:{SECRET}@127.0.0.1:{port}{path}?token={SECRET}"


def refusal(url, message):
    with pytest.raises(InputError, match=message) as caught:
        rows_of(open_source(url))
    assert SECRET not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("rows", [None, 9])
@pytest.mark.parametrize("path", ["/data.csv", "/DATA.CSV.GZ", "/export", "/moved"])
def test_url_gives_the_rows_under_a_name_without_secrets(server, path, rows):
    source = open_source(with_secrets(server.server_port, path), rows=rows)
    assert rows_of(source) == ROWS[:rows]
    assert source.name == f"http://127.0.0.1:{server.server_port}{path}"


def test_one_request_with_the_credentials_serves_every_pass(server):
    url = with_secrets(server.server_port, "/data.csv")
    source = open_source(f"{url}+drift:at=500+{url}")
    assert rows_of(source) == rows_of(source) == ROWS * 2
    assert SECRET not in source.name
    login = base64.b64encode(f"ann:{SECRET}".encode()).decode()
    assert server.requests == [(f"/data.csv?token={SECRET}", f"Basic {login}")]


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("/absent.csv", "absent.csv: the server answered 404 Not Found"),
        ("/private.csv", "403 Forbidden"),
        ("/page.csv", "is an HTML or XML page, not a table. Use the link to the raw file"),
        ("/cut.csv", "cut short"),
        ("/cut-chunk.csv", "cut short"),
        ("/circle", "too many redirects"),
        ("/broken.csv", "broken.csv, line 502"),
    ],
)
def test_failure_names_its_cause_and_no_secret(server, path, message):
    refusal(with_secrets(server.server_port, path), message)


def test_silent_server_times_out(server, monkeypatch):
    monkeypatch.setattr(downloads, "TIMEOUT_SECONDS", 0.1)
    refusal(with_secrets(server.server_port, "/silent"), "silent for 0.1 s")


def test_port_where_nothing_listens_is_reported(server):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        refusal(with_secrets(unused.getsockname()[1], "/a.csv"), "Connection refused")


def test_other_schemes_and_unescaped_passwords_are_refused(server):
    url = with_secrets(server.server_port, "/data.csv")
    refusal(url.replace("http", "ftp"), "must be http or https, not ftp")
    refusal(url.replace("@", "/x@"), "write / . # as %2F")
    refusal(url.replace("://", ":/"), "no valid host")
