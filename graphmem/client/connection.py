"""The connection to a server. A call yields what it waits for, and is driven in a thread or in a task."""

import os
import re
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

from graphmem import checks
from graphmem.config import is_server_url
from graphmem.errors import InvalidInputError, StoreError

# httpx and asyncio are imported with the first request, so that a program starts at once.
if TYPE_CHECKING:
    import httpx

T = TypeVar("T")


class Start(NamedTuple):
    """A request for the `time.monotonic()` at which the call first yielded a `Start`."""


class Post(NamedTuple):
    """A request to send `body`. The call gets back the response, httpx's error, or a `TimeoutError`."""

    body: bytes
    timeout: float


class Pause(NamedTuple):
    """A request to wait before the next attempt."""

    seconds: float


class Close(NamedTuple):
    """A request to close the connection."""

    pass


Steps = Generator[Start | Post | Pause | Close, Any, T]


@dataclass
class _Shared:
    """What copies of a connection share: an httpx client for each process or event loop, as sockets need."""

    clients: dict[Any, Any] = field(default_factory=dict)
    is_closed: bool = False


@dataclass(frozen=True)
class Connection:
    """A server's address and token, with the limits on a call."""

    url: str
    token: str = field(repr=False)
    timeout: float
    retries: int
    shared: _Shared = field(default_factory=_Shared, repr=False)

    @classmethod
    def checked(cls, url: object, token: object, timeout: object, retries: object) -> Self:
        """A connection with those settings. No error quotes the URL or the token, which may hold secrets."""
        url = os.environ.get("GRAPHMEM_URL") if url is None else url
        if not isinstance(url, str) or "@" in url or not is_server_url(url.strip()):
            raise InvalidInputError(
                "url, or GRAPHMEM_URL, must be the address of `graphmem serve`, such as "
                "http://127.0.0.1:8000, with no login in it.",
                field="url",
            )
        token = os.environ.get("GRAPHMEM_TOKEN", "") if token is None else token
        if not isinstance(token, str) or not re.fullmatch(r"[!-~]*", token.strip()):
            raise InvalidInputError("token must be a text in ASCII, without spaces.", field="token")
        return cls(
            re.sub(r"(?<!/)(/graphql|/mcp)?/*$", "", url.strip()),
            token.strip(),
            checks.number("timeout", timeout, 0.001, 86400),
            checks.count("retries", retries),
        )

    def _client(self, owner: object, kind: "type[httpx.Client | httpx.AsyncClient]") -> Any:
        if self.shared.is_closed:
            raise StoreError("This memory is closed. Connect again.")
        if owner not in self.shared.clients:
            import ssl

            headers = {"Content-Type": "application/json"}
            if self.token:
                headers["Authorization"] = f"Bearer {self.token}"
            # Loading the authorities' certificates takes longer than a call.
            verify = self.url.lower().startswith("https:") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            self.shared.clients.setdefault(owner, kind(headers=headers, verify=verify))
        return self.shared.clients[owner]

    def _close(self) -> None:
        self.shared.is_closed = True
        if client := self.shared.clients.pop(os.getpid(), None):
            client.close()


class Blocking(Connection):
    """A connection whose calls block their thread."""

    def run(self, steps: Steps[T]) -> T:
        """Do all that a call yields, and give its result."""
        outcome: object = None
        started = 0.0
        try:
            while True:
                if isinstance(step := steps.send(outcome), Start):
                    outcome = started = started or time.monotonic()
                else:
                    outcome = self._do(step)
        except StopIteration as done:
            result: T = done.value
            return result

    def _do(self, step: Post | Pause | Close) -> object:
        import httpx

        if isinstance(step, Pause):
            time.sleep(step.seconds)
        elif isinstance(step, Close):
            self._close()
        else:
            try:
                client = self._client(os.getpid(), httpx.Client)
                return _within(step.timeout, lambda: self._post(client, step))
            except (httpx.RequestError, httpx.InvalidURL, TimeoutError) as error:
                return error
        return None

    def _post(self, client: "httpx.Client", step: Post) -> "httpx.Response":
        """Send one request. It hangs up on a body that outlasts the timeout, so that its thread ends."""
        import httpx

        deadline, body = time.monotonic() + step.timeout, bytearray()
        with client.stream("POST", f"{self.url}/graphql", content=step.body, timeout=step.timeout) as reply:
            for chunk in reply.iter_raw():
                if time.monotonic() > deadline:
                    raise TimeoutError
                body += chunk
        return httpx.Response(reply.status_code, headers=reply.headers, content=bytes(body))


class Awaiting(Connection):
    """A connection whose calls are awaited in asyncio."""

    async def run(self, steps: Steps[T]) -> T:
        """Do all that a call yields, and give its result."""
        outcome: object = None
        started = 0.0
        try:
            while True:
                if isinstance(step := steps.send(outcome), Start):
                    outcome = started = started or time.monotonic()
                else:
                    outcome = await self._do(step)
        except StopIteration as done:
            result: T = done.value
            return result

    async def _do(self, step: Post | Pause | Close) -> object:
        import asyncio

        import httpx

        loop, clients = asyncio.get_running_loop(), self.shared.clients
        for owner in list(clients):
            if isinstance(owner, asyncio.AbstractEventLoop) and owner.is_closed():
                clients.pop(owner, None)
        if isinstance(step, Pause):
            await asyncio.sleep(step.seconds)
        elif isinstance(step, Close):
            self._close()
            if client := clients.pop(loop, None):
                await client.aclose()
        else:
            try:
                client = self._client(loop, httpx.AsyncClient)
                async with asyncio.timeout(step.timeout):
                    return await client.post(f"{self.url}/graphql", content=step.body, timeout=None)
            except (httpx.RequestError, httpx.InvalidURL, TimeoutError) as error:
                return error
        return None


def _within(seconds: float, work: Callable[[], T]) -> T:
    """Run `work` and give its result, or raise `TimeoutError` after so many seconds.

    It runs in a thread, because httpx limits only each wait for a socket, and not the look-up of a name.
    """
    from graphmem.threads import in_background  # It would slow `connect`.

    try:
        future = in_background(work, "graphmem-client")
    except RuntimeError:  # Python 3.12 starts no thread for a call that is made at exit.
        return work()
    return future.result(seconds)
