"""Signing in to Amazon MSK with IAM, which librdkafka can do only through a token callback."""

import logging
import os
import re
from collections.abc import Mapping
from typing import Any

from driftline.errors import ConfigError, needing_extra

# As Java clients call it. On the wire it is OAUTHBEARER.
MSK_IAM = "AWS_MSK_IAM"
MECHANISM_KEYS = ("sasl.mechanism", "sasl.mechanisms")

_REGION_IN_HOST = re.compile(r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.(?:amazonaws\.com|api\.aws)")

log = logging.getLogger(__name__)


def uses_msk_iam(settings: Mapping[str, Any]) -> bool:
    return MSK_IAM in map(settings.get, MECHANISM_KEYS)


def security_protocol(settings: Mapping[str, Any]) -> str:
    default = "sasl_ssl" if uses_msk_iam(settings) else "plaintext"
    return str(settings.get("security.protocol", default)).lower()


class MskSigner:
    """Makes tokens with AWS's own signer, from the credentials that its SDK finds.

    Nothing is looked for until the first client is made.
    """

    def __init__(self, brokers: str) -> None:
        named = _REGION_IN_HOST.search(brokers.lower())
        own = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
        if not (region := named[1] if named else own):
            raise ConfigError(
                f"{MSK_IAM} needs the cluster's region, and the names in bootstrap.servers do not "
                "show it. Set the environment variable AWS_REGION."
            )
        self._region = region
        # Kept, and renewed by the SDK. Found anew, a role would get a new session name, and a
        # broker ends a connection whose principal changes.
        self._credentials: Any = None
        # Its debug log quotes session tokens and signatures.
        logging.getLogger("botocore").setLevel(logging.WARNING)

    def client_settings(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """`settings` as librdkafka takes them."""
        self._token()  # A client would wait ten seconds for one, and then not say what is wrong.
        others = {key: value for key, value in settings.items() if key not in MECHANISM_KEYS}
        signing_in = {"sasl.mechanism": "OAUTHBEARER", "oauth_cb": self._renew}
        return {"security.protocol": security_protocol(settings), **others, **signing_in}

    def _renew(self, _config: str | None) -> tuple[str, float]:
        try:
            return self._token()
        except ConfigError as error:  # The client tries again in ten seconds, and says nothing.
            log.warning("Cannot renew the token for Kafka: %s", error)
            raise

    def _token(self) -> tuple[str, float]:
        """A token, and when it expires in seconds since 1970."""
        with needing_extra("msk", f"sasl.mechanism {MSK_IAM}"):
            from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
            from botocore.credentials import CredentialProvider
            from botocore.exceptions import BotoCoreError, ClientError
            from botocore.session import Session
        try:
            self._credentials = self._credentials or Session().get_credentials()
            if self._credentials is None:
                raise ConfigError(
                    f"{MSK_IAM} finds no AWS credentials. Give this process a role, or set "
                    "AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
                )
            provider = CredentialProvider()
            # Frozen, so that a renewal cannot come between the key and its secret.
            provider.load = self._credentials.get_frozen_credentials
            sign = MSKAuthTokenProvider.generate_auth_token_from_credentials_provider
            token, expires_ms = sign(self._region, provider)
        except (BotoCoreError, ClientError, OSError, RuntimeError, ValueError) as error:
            raise ConfigError(f"{MSK_IAM} cannot get AWS credentials: {error}") from None
        return token, expires_ms / 1000
