"""schemas/openapi.json: `POST /predict`, from the models of its messages."""

from importlib.metadata import version

from driftline.http.messages import MAX_BODY_BYTES, MAX_EVENTS, READ_SECONDS, Refusal
from driftline.records.prediction_message import Prediction

_REFUSALS = {
    400: "The body is not JSON, lists too many events, or holds one that would be rejected.",
    401: "The token is missing or wrong.",
    408: f"The request did not arrive within {READ_SECONDS:g} s.",
    413: f"The body is over {MAX_BODY_BYTES >> 20} MiB.",
    429: "Too many requests are waiting.",
    503: "This replica is restoring, is too far behind, or has too many connections.",
}
_EVENT = {
    "type": "object",
    "description": "As on the input topic, in JSON. A label in it is ignored.",
    "examples": [{"id": "p-17", "amount": 84.5, "card": {"country": "FR"}}],
}
_KEY = {
    "name": "key",
    "in": "query",
    "description": "The record's key as text, where the config names `$key`. A list shares it.",
    "schema": {"type": "string"},
}


def _part(name: str) -> dict:
    return {"$ref": f"#/components/schemas/{name}"}


def _json(schema: dict) -> dict:
    return {"content": {"application/json": {"schema": schema}}}


def _one_or_many(name: str) -> dict:
    many = {"type": "array", "items": _part(name), "maxItems": MAX_EVENTS}
    return _json({"oneOf": [_part(name), many]})


def _answer() -> dict:
    """A Prediction of an event that is in no topic."""
    schema = Prediction.model_json_schema(mode="serialization")
    nowhere = {"type": "null", "description": "A request has no place in the input topic."}
    identity = {"type": ["string", "null"], "description": "Null without `input.id`."}
    schema["properties"] |= {"id": identity, "partition": nowhere, "offset": nowhere}
    return schema | {"description": "What the predictions topic would get for the event."}


def openapi() -> dict:
    refusals = {
        str(status): {"description": meaning, **_json(_part("Refusal"))}
        for status, meaning in _REFUSALS.items()
    }
    answered = {"description": "In the order of the events.", **_one_or_many("Prediction")}
    predict = {
        "operationId": "predict",
        "summary": "Answer an event, or a list of them. Nothing is learned or counted.",
        "parameters": [_KEY],
        "requestBody": {"required": True, **_one_or_many("Event")},
        "responses": {"200": answered, **refusals},
    }
    refusal = Refusal.model_json_schema(mode="serialization")
    token = {
        "type": "http",
        "scheme": "bearer",
        "description": "The config's `http.token`, if any.",
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "driftline", "version": version("driftline")},
        "servers": [{"url": "http://127.0.0.1:8080"}],
        "security": [{"token": []}],
        "paths": {"/predict": {"post": predict}},
        "components": {
            "schemas": {"Event": _EVENT, "Prediction": _answer(), "Refusal": refusal},
            "securitySchemes": {"token": token},
        },
    }
