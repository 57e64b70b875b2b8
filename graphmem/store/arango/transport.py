"""HTTP under the driver. It sends each request once: only the store knows what is safe to send again."""

import json
import ssl
import time
from collections.abc import MutableMapping
from pathlib import Path
from typing import Any

import requests
import urllib3
from arango.client import ArangoClient
from arango.http import HTTPClient
from arango.response import Response
from requests.auth import HTTPBasicAuth

from graphmem.config import ArangoConfig
from graphmem.errors import InvalidInputError, StoreError

CONNECT_SECONDS = 2.5
_TRY_LATER = (429, 502, 503, 504)

_encode = json.JSONEncoder(
    separators=(",", ":"), allow_nan=False, default=lambda array: array.tolist()
).encode


class OutageError(Exception):
    """No usable answer came, so a write may or may not have been applied."""


class _SendOnce(HTTPClient):
    """An HTTP client that raises no `ConnectionError`, which the driver would answer by resending."""

    def __init__(self, config: ArangoConfig, timeout: float) -> None:
        self._timeout = timeout
        self._trusted = Path(config.ca_file).expanduser() if config.ca_file else None
        if self._trusted:
            try:
                ssl.create_default_context(cafile=self._trusted)
            except OSError as error:
                raise InvalidInputError(
                    f"ca_file {self._trusted} cannot be read as PEM certificates: {error}", field="ca_file"
                ) from None

    def create_session(self, host: str) -> requests.Session:
        session = requests.Session()
        # Proxy variables would hand the password to a proxy, and CA variables would override `ca_file`.
        session.trust_env = False
        session.verify = str(self._trusted) if self._trusted else True
        return session

    def send_request(
        self,
        session: requests.Session,
        method: str,
        url: str,
        headers: MutableMapping[str, str] | None = None,
        params: MutableMapping[str, str] | None = None,
        data: Any = None,
        auth: tuple[str, str] | None = None,
    ) -> Response:
        deadline = time.monotonic() + self._timeout
        try:
            reply = session.request(
                method,
                url,
                params=params,
                data=data,
                headers=headers,
                auth=auth and HTTPBasicAuth(auth[0].encode(), auth[1].encode()),  # Text would go as Latin-1.
                timeout=(min(CONNECT_SECONDS, self._timeout), self._timeout),
                allow_redirects=False,
                stream=True,
            )
            with reply:
                body = bytearray()
                # The timeout above is for each read, which a reply that trickles in would never reach.
                while part := reply.raw.read1(2**20, decode_content=True):
                    body += part
                    if time.monotonic() > deadline:
                        raise TimeoutError
        except (requests.ReadTimeout, TimeoutError):
            raise OutageError(f"no answer within {self._timeout:g} s") from None
        except (OSError, urllib3.exceptions.HTTPError) as error:
            cause = _root_cause(error)
            if "CERTIFICATE" in cause:
                raise StoreError(
                    f"ArangoDB's certificate is not trusted ({cause}). Name the file of its certificate "
                    "authority in ca_file or GRAPHMEM_ARANGO_CA_FILE."
                ) from None
            raise OutageError(cause) from None
        if reply.status_code in _TRY_LATER:
            raise OutageError(f"HTTP {reply.status_code} {reply.reason}")
        if reply.status_code != 401 and "json" not in reply.headers.get("content-type", ""):
            raise StoreError(
                f"{url} does not answer like ArangoDB (HTTP {reply.status_code}). Check the URL."
            )
        return Response(method, url, reply.headers, reply.status_code, reply.reason, body.decode())


def _root_cause(error: BaseException) -> str:
    while earlier := error.__cause__ or error.__context__:
        error = earlier
    return str(error)


def open_client(url: str, config: ArangoConfig, timeout: float) -> ArangoClient:
    return ArangoClient(url, http_client=_SendOnce(config, timeout), serializer=_encode)
