"""A stand-in for a schema registry, on loopback: the part of its REST API that a reader uses.

It is written from the API's documentation, since no real registry can be installed for the tests.
"""

import io
import json
import re
from base64 import b64encode
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from urllib.parse import unquote, urlsplit

import fastavro


def frame(schema_id: int, body: bytes) -> bytes:
    return b"\0" + schema_id.to_bytes(4) + body


def avro(schema, record) -> bytes:
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema, record)
    return out.getvalue()


def record_schema(name="Event", **fields) -> dict:
    listed = [{"name": key, "type": kind} for key, kind in fields.items()]
    return {"type": "record", "name": name, "fields": listed}


class StandInRegistry:
    """`trouble` is None, an HTTP status and a body, `hang` or `hang up`."""

    def __init__(self, user_info: str | None = None, tls=None) -> None:
        self.schemas: list[dict] = []
        self.requests: list[str] = []
        self.trouble = None
        self._subjects: dict[str, list[dict]] = {}
        self._authorization = user_info and f"Basic {b64encode(user_info.encode()).decode()}"
        self._closed = Event()
        registry = self

        class Handler(BaseHTTPRequestHandler):
            def handle(self):
                with suppress(ConnectionError):  # The client has timed out.
                    super().handle()

            def do_GET(self):
                registry.requests.append(self.path)
                if registry.trouble == "hang":
                    registry._closed.wait()
                if isinstance(trouble := registry.trouble, str):
                    return
                self._send(*trouble or registry._answer(self.path, self.headers))

            def do_POST(self):
                """As an OAuth token service, for the same user."""
                self.rfile.read(int(self.headers["Content-Length"]))
                if self.headers["Authorization"] == registry._authorization:
                    self._send(200, {"access_token": "t", "token_type": "Bearer", "expires_in": 99})
                else:
                    self._send(401, {"error": "invalid_client"})

            def _send(self, status, body):
                data = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
                self.send_header("Content-Length", str(len(data)))
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self._server.server_port}"
        Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def register(self, schema, subject="events-value", kind=None, references=()) -> int:
        """`references` are subjects, each of which stands for its first version."""
        versions = self._subjects.setdefault(subject, [])
        entry = {"schema": schema if isinstance(schema, str) else json.dumps(schema)}
        if kind:  # Absent for Avro.
            entry["schemaType"] = kind
        if references:
            entry["references"] = [{"name": s, "subject": s, "version": 1} for s in references]
        self.schemas.append(entry)
        place = {"subject": subject, "version": len(versions) + 1, "id": len(self.schemas)}
        versions.append(entry | place)
        return len(self.schemas)

    def framed(self, schema, records, **options) -> list[bytes]:
        schema_id, parsed = self.register(schema, **options), fastavro.parse_schema(schema)
        return [frame(schema_id, avro(parsed, record)) for record in records]

    def _answer(self, target: str, headers) -> tuple[int, dict]:
        path = urlsplit(target).path
        given = headers["Authorization"]
        if self._authorization and given not in (self._authorization, "Bearer t"):
            return 401, {"error_code": 401, "message": f"Unauthorized: {given}"}
        if match := re.fullmatch(r"/schemas/ids/(\d+)", path):
            if 1 <= int(match[1]) <= len(self.schemas):
                return 200, self.schemas[int(match[1]) - 1]
            return 404, {"error_code": 40403, "message": "Schema not found"}
        if match := re.fullmatch(r"/subjects/([^/]+)/versions/(\d+)", path):
            if versions := self._subjects.get(unquote(match[1])):
                return 200, versions[int(match[2]) - 1]
            return 404, {"error_code": 40401, "message": "Subject not found"}
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}
