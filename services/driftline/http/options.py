"""The config's `http` block."""

from ipaddress import ip_address
from typing import Self

from pydantic import Field, model_validator

from driftline.broker.secrets import expand
from driftline.config.base import Settings
from driftline.config.durations import Duration, milliseconds
from driftline.errors import ConfigError


class HttpConfig(Settings):
    """Where `POST /predict` is served. Without this block, it is not."""

    host: str = Field(
        default="127.0.0.1", min_length=1, description="Any but a loopback address needs `token`."
    )
    port: int = Field(
        default=8080, ge=0, le=65535, description="0 takes a free port, which the log gives."
    )
    token: str | None = Field(
        default=None,
        repr=False,
        description="What requests must send as `Authorization: Bearer TOKEN`. Write `${NAME}` or "
        "`${file:PATH}`, as under `kafka`.",
    )
    max_lag: Duration = Field(
        default="10s",
        description="How far a replica may be behind the predictions topic, or out of touch with "
        "Kafka, before it answers 503 and is not ready. At least `1s`.",
    )

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.token is None and not _is_loopback(self.host):
            raise ValueError(
                f"other machines can reach {self.host}, so http needs a token, such as "
                "token: ${HTTP_TOKEN}"
            )
        if self.max_lag_seconds < 1:
            raise ValueError("http.max_lag must be at least 1s")
        return self

    @property
    def max_lag_seconds(self) -> float:
        return milliseconds(self.max_lag) / 1000

    def expanded_token(self) -> bytes | None:
        if self.token is None:
            return None
        token = expand(self.token, "http.token").strip()
        if not token or not token.isascii() or not token.isprintable():
            raise ConfigError("http.token must be one line of ASCII, and not empty.")
        return token.encode()


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
