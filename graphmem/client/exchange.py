"""One request, sent again for as long as that may help, and its failures as graphmem's errors."""

import json
import random
import re
import time
from collections.abc import Mapping
from typing import Any

from graphmem import errors
from graphmem.client.connection import Connection, Pause, Post, Start, Steps
from graphmem.errors import GraphmemError, InvalidInputError, StoreError, StoreUnavailableError
from graphmem.records.steps import Listing

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0
_PASSING = (408, 429, 502, 503, 504)
# Its own generator, so that retries leave a caller's seeded `random` alone.
_jitter = random.SystemRandom()


_ERRORS: dict[str, type[GraphmemError]] = {
    **{kind.code: kind for kind in vars(errors).values() if "code" in getattr(kind, "__dict__", ())},
    **dict.fromkeys(("LIMIT_EXCEEDED", "RESULT_TOO_LARGE"), InvalidInputError),
    **dict.fromkeys(("UNAUTHENTICATED", "FORBIDDEN"), StoreError),
    "OVERLOADED": StoreUnavailableError,
}


def exchange(connection: Connection, query: str, variables: Mapping[str, Any], timeout: float) -> Steps[Any]:
    """Send a GraphQL request, again where that may help, and give the response's data.

    Each attempt sends the same bytes, and so the same ids. `timeout` counts from the first request of the
    call that this one is a part of.
    """
    try:
        body = json.dumps({"query": query, "variables": variables}, separators=(",", ":")).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInputError(f"An argument is not plain JSON: {error}") from None
    deadline, attempts = (yield Start()) + timeout, 0
    while True:
        left = deadline - time.monotonic()
        outcome = (yield Post(body, left)) if left > 0 else TimeoutError()
        try:
            return _data_of(outcome, connection.url, timeout)
        except StoreUnavailableError:
            backoff = min(_FIRST_PAUSE * 2 ** min(attempts, 10), _LONGEST_PAUSE) * _jitter.uniform(0.5, 1)
            pause, attempts = max(backoff, _retry_after(outcome)), attempts + 1
            if _is_down(outcome) or attempts > connection.retries or time.monotonic() + pause >= deadline:
                raise
        yield Pause(pause)


def _is_down(outcome: object) -> bool:
    """Whether no connection could be made. One that was lost may only have been idle for too long."""
    import httpx

    return isinstance(outcome, httpx.ConnectError | httpx.ProxyError | httpx.InvalidURL)


def _data_of(outcome: Any, url: str, timeout: float) -> Any:
    """The data in the outcome of a `Post`. Raises the error that it holds instead, if any."""
    import httpx

    if isinstance(outcome, TimeoutError | httpx.TimeoutException):
        raise StoreUnavailableError(
            f"The server at {url} does not answer in time (Timeout after {timeout:g} s). "
            "Check the address, or give a longer `timeout`."
        )
    if isinstance(outcome, Exception):
        cause = f"{type(outcome).__name__}: {outcome}".removesuffix(": ")
        raise StoreUnavailableError(
            f"The server at {url} does not answer ({cause}). "
            "Check the address, and that `graphmem serve` runs."
        )
    try:
        reply = outcome.json()
        if not reply.get("errors"):
            data = dict(reply["data"])
            for name in reply.get("extensions", {}).get("truncated", ()):
                data[name] = Listing(data[name])
                data[name].truncated = True
            return data
        failure = _error_of(reply["errors"], url)
    except (ValueError, LookupError, TypeError, AttributeError):
        if outcome.status_code in _PASSING:
            raise StoreUnavailableError(
                f"The server at {url} is unavailable (HTTP {outcome.status_code})."
            ) from None
        moved = f", which leads to {outcome.headers['location']}" if outcome.has_redirect_location else ""
        raise StoreError(
            f"{url} does not answer as graphmem does (HTTP {outcome.status_code}{moved}). "
            "Give the address that `graphmem serve` prints."
        ) from None
    if outcome.status_code in _PASSING and not isinstance(failure, StoreUnavailableError):
        raise StoreUnavailableError(str(failure))
    raise failure


def _error_of(reported: list[dict[str, Any]], url: str) -> GraphmemError:
    """The first of a response's errors as graphmem's own, with Python's name for its argument."""
    message, details = reported[0]["message"], reported[0]["extensions"]
    code, field = details["code"], details.get("field")
    if code == "INVALID_QUERY":
        return _lacking([each["message"] for each in reported], url)
    if code == "UNAUTHENTICATED":
        message = f"The server at {url} needs its token. Give the right one as `token`, or in GRAPHMEM_TOKEN."
    if field:
        in_python = re.sub(r"(?<=[a-z])[A-Z]|(?<=K)[A-Z]", lambda letter: f"_{letter[0]}", field).lower()
        message = message.replace(f"{field}Key", f"{in_python}_key", 1).replace(field, in_python, 1)
        field = in_python
    error = _ERRORS.get(code, GraphmemError)(message, field=field)
    error.code = code
    return error


def _lacking(messages: list[str], url: str) -> StoreError:
    """The error for a request that does not fit the server's schema, which names what that lacks."""
    # graphql-core's messages start by quoting what is unknown.
    names = {found[1] for message in messages if (found := re.search(r"'(\w+)'", message))}
    return StoreError(
        f"The server at {url} is of another version of graphmem, and lacks this call or a part of it: "
        f"{', '.join(sorted(names)) or messages[0]}. Upgrade the server to this client's version."
    )


def _retry_after(outcome: Any) -> float:
    """The seconds that a response's `Retry-After` header asks to wait, as a number or a date; else 0."""
    from email.utils import parsedate_to_datetime

    header = getattr(outcome, "headers", {}).get("retry-after", "0")
    try:
        return (
            float(header) if header[:1].isdigit() else parsedate_to_datetime(header).timestamp() - time.time()
        )
    except ValueError:
        return 0
