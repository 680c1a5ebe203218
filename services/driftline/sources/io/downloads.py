"""Files behind http and https URLs."""

import re
from collections.abc import Iterator
from http.client import responses
from urllib.parse import urlsplit
from weakref import WeakValueDictionary

from driftline.errors import InputError
from driftline.sources.io.origins import Recording

TIMEOUT_SECONDS = 30.0
_PIECE_BYTES = 2**16
# Also a mistyped one with a password in it, which a path's error message would repeat.
_SCHEME = re.compile(r"[a-z][a-z0-9]*://|[a-z]{2,}[:/]+[^/@:]+:[^/@]+@", re.IGNORECASE)
_in_use: WeakValueDictionary[str, Recording] = WeakValueDictionary()


def is_url(spec: str) -> bool:
    return _SCHEME.match(spec) is not None


def download(url: str, *, lazily: bool) -> Recording:
    """Fetch a URL: all of it at once unless `lazily`, since servers hang up on slow readers."""
    if (recording := _in_use.get(url)) is None:
        name = _without_secrets(url)
        pieces = _pieces(url, name)
        recording = Recording(name, lambda size: next(pieces, b""), whole=True)
    if not lazily:
        recording.receive_all()
    _in_use[url] = recording
    return recording


def _without_secrets(url: str) -> str:
    try:
        parts = urlsplit(url)
        # Where a password holds one of these marks, its start is taken for the port.
        valid = parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise InputError(
            "The URL has no valid host and port. In a password, write / ? # as %2F %3F %23."
        )
    if parts.scheme not in ("http", "https"):
        raise InputError(f"URLs must be http or https, not {parts.scheme}. Pipe the file to -.")
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.partition(';')[0]}"


def _pieces(url: str, name: str) -> Iterator[bytes]:
    import requests  # Slow to import, and most runs need no URL.

    try:
        with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response:
            if response.ok:
                yield from response.iter_content(_PIECE_BYTES)
                return
            status = f"{response.status_code} {responses.get(response.status_code, '')}"
            cause = f"the server answered {status.strip()}"
    except (OSError, ValueError) as error:
        cause = _cause(error)
    raise InputError(f"Cannot download {name}: {cause}.")


def _cause(error: BaseException) -> str:
    """In our words or the system's, since the library's own messages quote the URL."""
    from requests import exceptions

    root = error
    while (earlier := root.__cause__ or root.__context__) is not None:
        root = earlier
    if isinstance(root, TimeoutError):
        return f"the server was silent for {TIMEOUT_SECONDS:g} s"
    if isinstance(error, exceptions.ChunkedEncodingError):
        return "the download was cut short"
    if isinstance(error, exceptions.TooManyRedirects):
        return "too many redirects"
    return getattr(root, "strerror", None) or f"the request failed ({type(root).__name__})"
