"""Who may ask: tokens, and keeping other sites' pages away from a local server."""

import hashlib
import hmac
import ipaddress
import re
from collections.abc import Mapping

from graphmem.server.config import ServerConfig, is_loopback
from graphmem.server.errors import Refusal

_HOST = re.compile(r"(?:\[(?P<address>[0-9a-f:.]+)\]|(?P<name>[a-z0-9_.-]+))(?::\d*)?")


class Access:
    def __init__(self, config: ServerConfig) -> None:
        self._config = config
        self._hosts = {host.lower() for host in ("localhost", config.host, *config.allowed_hosts)}
        self._is_local = is_loopback(config.host)
        # A page that points its own name at this server still lacks the token.
        self._any_host = config.has_token and not self._is_local and not config.allowed_hosts

    def check_site(self, headers: Mapping[str, str]) -> None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not self._any_host and not self._is_ours(host):
            raise Refusal(
                403,
                "FORBIDDEN",
                "This server does not answer to that Host. Add it to GRAPHMEM_ALLOWED_HOSTS.",
            )
        if origin not in (None, f"http://{host}", f"https://{host}", *self._config.allowed_origins):
            raise Refusal(
                403,
                "FORBIDDEN",
                "Pages of that Origin may not call here. Add it to GRAPHMEM_ALLOWED_ORIGINS.",
            )

    def may_write(self, headers: Mapping[str, str]) -> bool:
        """Refuses a caller who may not even read."""
        if not self._config.has_token:
            return True
        scheme, _, token = headers.get("authorization", "").partition(" ")
        writes, reads = _matches(token, self._config.token), _matches(token, self._config.read_token)
        if scheme.lower() != "bearer" or not (writes or reads):
            raise Refusal(
                401,
                "UNAUTHENTICATED",
                "This server needs its token, in the header `Authorization: Bearer TOKEN`.",
                headers={"WWW-Authenticate": "Bearer"},
            )
        return writes

    def _is_ours(self, host: str) -> bool:
        """Whether no stranger can own the name, and so point it here (DNS rebinding)."""
        if not (match := _HOST.fullmatch(host)):
            return False
        name = match["address"] or match["name"]
        is_service_name = "." not in name and not self._is_local
        return name in self._hosts or is_service_name or _is_address(name)


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def _matches(given: str, token: str) -> bool:
    """By digest, so that the time tells nothing of the token's length either."""
    digests = (hashlib.sha256(text.strip().encode()).digest() for text in (given, token))
    return hmac.compare_digest(*digests) and bool(token)
