"""Who may ask: the checks of tokens, and those that keep other sites' pages away from a local server."""

import hashlib
import ipaddress
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from graphmem.server.config import ServerConfig, is_loopback
from graphmem.server.errors import Refusal
from graphmem.server.stores import NO_TENANT
from graphmem.server.telemetry import journal
from graphmem.server.tenants import Tenant

_HOST = re.compile(r"(?:\[(?P<address>[0-9a-f:.]+)\]|(?P<name>[a-z0-9_.-]+))(?::\d*)?")


class Caller(NamedTuple):
    """The tenant that a request's token belongs to, and whether the token may write."""

    tenant: str
    may_write: bool


class Access:
    """Decides from a request's headers whether to answer it, and for which tenant."""

    def __init__(self, config: ServerConfig, tenants: Sequence[Tenant] = ()) -> None:
        self._config = config
        grants = [(t.name, t.tokens, t.read_tokens) for t in tenants]
        self._callers = {
            _digest(token): Caller(name, may_write)
            for name, writing, reading in grants or [(NO_TENANT, (config.token,), (config.read_token,))]
            for tokens, may_write in ((writing, True), (reading, False))
            for token in filter(None, tokens)
        }
        self._is_open = not (tenants or config.has_token)
        self._hosts = {host.lower() for host in ("localhost", config.host, *config.allowed_hosts)}
        self._is_local = is_loopback(config.host)
        # A page that points its own name at this server still lacks the token.
        self._any_host = not self._is_open and not self._is_local and not config.allowed_hosts

    def check_site(self, headers: Mapping[str, str]) -> None:
        """Refuse a request whose `Host` or `Origin` is a stranger's."""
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

    def caller(self, headers: Mapping[str, str]) -> Caller:
        """Whose token the request has, which the log and the metrics then know too. Refuses a stranger."""
        if self._is_open:
            return Caller(NO_TENANT, True)
        if (caller := self._callers.get(_digest(_token_in(headers)))) is None:
            raise Refusal(
                401,
                "UNAUTHENTICATED",
                "This server needs its token, in the header `Authorization: Bearer TOKEN`.",
                headers={"WWW-Authenticate": "Bearer"},
            )
        journal.tenant.set(caller.tenant)
        return caller

    def observed_tenant(self, headers: Mapping[str, str]) -> str:
        """Whose figures the caller may see. `NO_TENANT` stands for the whole server's."""
        token = self._config.metrics_token
        if token and _digest(_token_in(headers)) == _digest(token):
            return NO_TENANT
        return self.caller(headers).tenant

    def _is_ours(self, host: str) -> bool:
        """Whether a `Host` is one that no stranger can own and point here (DNS rebinding)."""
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


def _token_in(headers: Mapping[str, str]) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _digest(token: str) -> bytes:
    """A token's hash. Tokens are compared by it, so that the time of a comparison tells nothing of them."""
    return hashlib.sha256(token.encode()).digest()
