"""Values that are kept out of a config: in the environment, or in files."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from driftline.errors import ConfigError

MAX_FILE_BYTES = 2**20

_REFERENCE = re.compile(
    r"\$(?P<escaped>\$?)\{(?:(?P<name>[A-Za-z_]\w*)|file:(?P<path>[^}]+?)(?::(?P<key>[\w.]+))?)\}"
)
_SECRET_KEY = re.compile(r"password|passphrase|secret|user\.info|token$|\.pem$|\.config$", re.I)
# A password, or a token that stands alone.
_LOGIN_IN_URL = re.compile(r"://([^/:]*:[^/]+|[^/:]+)@")
_PROPERTY = re.compile(r"([\w.-]+)\s*[=:]\s*(.*)")


def has_reference(value: object) -> bool:
    return any(not match["escaped"] for match in _REFERENCE.finditer(str(value)))


def is_literal_secret(key: str, value: object) -> bool:
    """Whether a secret is spelled out, beyond the colon of `${USER}:${PASSWORD}`."""
    rest = _REFERENCE.sub(lambda match: match["escaped"], str(value))
    return bool((_SECRET_KEY.search(key) and rest not in ("", ":")) or _LOGIN_IN_URL.search(rest))


class Redactor:
    """Blots out the credentials among some settings, and any value that a reference stood for."""

    def __init__(self, written: Mapping[str, object], expanded: Mapping[str, object]) -> None:
        self._hidden: list[str] = []
        for key, value in expanded.items():
            if _SECRET_KEY.search(key):
                self._hidden.append(str(value))
            elif has_reference(written.get(key)) or _LOGIN_IN_URL.search(str(value)):
                # librdkafka quotes a list's items one by one.
                self._hidden += [str(value), *str(value).split(",")]

    def __call__(self, text: str) -> str:
        for secret in filter(None, self._hidden):
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "[redacted]", text)
        return text


def expand(text: str, where: str) -> str:
    """Replace `${NAME}`, `${file:PATH}` and `${file:PATH:KEY}`. `$${` stands for `${`."""

    def replacement(match: re.Match[str]) -> str:
        if match["escaped"]:
            return match[0][1:]
        if name := match["name"]:
            if name not in os.environ:
                raise ConfigError(f"{where} needs the environment variable {name}; set it.")
            return os.environ[name]
        path, key = Path(match["path"]), match["key"]
        if not key:
            # `echo` and editors end a file with a line break, which is no part of a password.
            return _read(path, where).rstrip("\n")
        if key not in (properties := read_properties(path, where)):
            raise ConfigError(f"{where} needs the key {key} in {path}; add it.")
        return properties[key][0]

    return _REFERENCE.sub(replacement, text)


def read_properties(path: Path, where: str) -> dict[str, tuple[str, int]]:
    """Each key's value and line number in a kcat-style file. A wrong line is not quoted."""
    properties = {}
    for number, line in enumerate(map(str.strip, _read(path, where).split("\n")), 1):
        if line and not line.startswith(("#", "!")):
            if not (match := _PROPERTY.fullmatch(line)):
                raise ConfigError(f"{path}, line {number}: write key=value, on one line.")
            properties[match[1]] = match[2], number
    return properties


def _read(path: Path, where: str) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{where}: cannot read {path}: {error.strerror}.") from None
    except ValueError:
        raise ConfigError(f"{where}: {path} is not text. Save it as UTF-8.") from None
    if len(text) > MAX_FILE_BYTES:
        raise ConfigError(f"{where}: {path} is larger than 1 MiB.")
    return text
