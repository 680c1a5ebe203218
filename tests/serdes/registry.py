"""A stand-in for a schema registry, on loopback: the part of its REST API that clients use.

It is written from the API's documentation, since no real registry can be installed for the tests.
"""

import io
import json
import re
from base64 import b64encode
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from urllib.parse import parse_qs, unquote, urlsplit
from uuid import UUID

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


def _in_format(entry: dict, query: dict) -> dict:
    """Protobuf comes as text, unless it is asked for as it was registered."""
    as_text = entry.get("schemaType") == "PROTOBUF" and query.get("format") != ["serialized"]
    return entry | {"schema": 'syntax = "proto3";'} if as_text else entry


class StandInRegistry:
    """`trouble` is None, an HTTP status and a body, `hang` or `hang up`.

    `contexts` has, for a subject in a context of its own, the registry that holds its ids.
    """

    def __init__(self, user_info: str | None = None, tls=None) -> None:
        self.schemas: list[dict] = []
        self.requests: list[str] = []
        self.trouble = None
        self.contexts: dict[str, StandInRegistry] = {}
        self.no_such_schema = 404, {"error_code": 40403, "message": "Schema not found"}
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
                """Registers a schema, or acts as an OAuth token service for the same user."""
                body = self.rfile.read(int(self.headers["Content-Length"]))
                if match := re.match(r"/subjects/([^/?]+)", self.path):
                    self._send(200, registry._add(unquote(match[1]), json.loads(body)))
                elif self.headers["Authorization"] == registry._authorization:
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
        entry = {"schema": schema if isinstance(schema, str) else json.dumps(schema)}
        if kind:  # Absent for Avro.
            entry["schemaType"] = kind
        if references:
            entry["references"] = [{"name": s, "subject": s, "version": 1} for s in references]
        return self._add(subject, entry, again=True)["id"]

    def _add(self, subject: str, entry: dict, again=False) -> dict:
        versions = self._subjects.setdefault(subject, [])
        if again or not any(each["schema"] == entry["schema"] for each in versions):
            self.schemas.append(entry)
            number = len(self.schemas)
            place = {"subject": subject, "version": len(versions) + 1, "id": number}
            versions.append(entry | place | {"guid": str(UUID(int=number))})
        return next(each for each in versions[::-1] if each["schema"] == entry["schema"])

    def framed(self, schema, records, **options) -> list[bytes]:
        schema_id, parsed = self.register(schema, **options), fastavro.parse_schema(schema)
        return [frame(schema_id, avro(parsed, record)) for record in records]

    def _answer(self, target: str, headers) -> tuple[int, dict]:
        path, query = urlsplit(target).path, parse_qs(urlsplit(target).query)
        given = headers["Authorization"]
        if self._authorization and given not in (self._authorization, "Bearer t"):
            return 401, {"error_code": 401, "message": f"Unauthorized: {given}"}
        if match := re.fullmatch(r"/schemas/(ids|guids)/([-\w]+)", path):
            number = int(match[2]) if match[1] == "ids" else UUID(match[2]).int
            schemas = self.contexts.get(query.get("subject", [""])[0], self).schemas
            if 1 <= number <= len(schemas):
                return 200, _in_format(schemas[number - 1], query)
            return self.no_such_schema
        if match := re.fullmatch(r"/subjects/([^/]+)/versions/(\d+|latest)", path):
            if versions := self._subjects.get(unquote(match[1])):
                at = -1 if match[2] == "latest" else int(match[2]) - 1
                return 200, _in_format(versions[at], query)
            return 404, {"error_code": 40401, "message": "Subject not found"}
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}
