"""One JSON object from bytes, as producers really write them."""

import json
import re
from typing import Any

import msgspec

from driftline.records.rejection import RejectionCause

# msgspec cannot name a struct's field with these.
UNFIT_FOR_STRUCT = re.compile(r'["\\\x00-\x1f\ud800-\udfff]')


class UnreadableJsonError(Exception):
    def __init__(self, cause: RejectionCause, detail: str) -> None:
        super().__init__(detail)
        self.cause: RejectionCause = cause


def parse_object(payload: bytes) -> dict[str, Any]:
    """Accepts `NaN` and `Infinity`, which Python writes although JSON has no such values."""
    try:
        value = msgspec.json.decode(payload)
    except (ValueError, RecursionError):
        value = _parse_leniently(payload)
    if not isinstance(value, dict):
        raise UnreadableJsonError("not_an_object", "the record is JSON, but not an object")
    return value


def without_nans(payload: bytes) -> bytes:
    """`NaN` and `Infinity` as nulls, which msgspec can read.

    JSON forbids a raw tab in a string, so a replacement inside one fails instead of misreading.
    """
    for word in (b"NaN", b"-Infinity", b"Infinity"):
        payload = payload.replace(word, b"null\t")
    return payload


def _parse_leniently(payload: bytes) -> object:
    try:
        return json.loads(payload.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise UnreadableJsonError("not_utf8", f"byte {error.start} is not UTF-8") from None
    except json.JSONDecodeError as error:
        detail = f"broken JSON at character {error.pos}: {error.msg}"
    except ValueError:
        detail = "an integer has too many digits"
    except RecursionError:
        detail = "the JSON is nested too deeply"
    raise UnreadableJsonError("malformed_json", detail)
