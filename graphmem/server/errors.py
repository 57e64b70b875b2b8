"""Failures, as a client sees them: a message, a stable code, and no internals."""

import re
from collections.abc import Mapping
from typing import Any

from graphql import GraphQLError
from strawberry.utils.str_converters import to_camel_case

from graphmem.config import MemoryConfig, store_file
from graphmem.errors import GraphmemError, StoreError
from graphmem.server.telemetry import journal

_MAX_MESSAGE = 1000

# Where GraphQL has another name for an argument than Python.
_RENAMED = {"state_description": "state", "memory_id": "id"}


class Refusal(BaseException):
    """An answer that ends a whole request.

    It is no `Exception`, which the executor would pin on one field and go on. `strict_status` takes the place
    of `status` in a response of type `application/graphql-response+json`.
    """

    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        *,
        headers: Mapping[str, str] | None = None,
        strict_status: int | None = None,
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.headers = status, code, dict(headers or {})
        self.strict_status = strict_status or status

    @property
    def formatted(self) -> dict[str, Any]:
        return {"message": str(self), "extensions": {"code": self.code}}


class LimitError(GraphmemError):
    """A request is past one of the server's limits."""

    code = "LIMIT_EXCEEDED"


def past_limit(what: str, limit: int, setting: str, *, field: str | None = None) -> LimitError:
    """The error that says that `what` is past a limit, and which variable raises it."""
    return LimitError(
        f"{what} is past this server's limit of {limit:,}. "
        f"Ask for less, or raise GRAPHMEM_{setting.upper()}.",
        field=field,
    )


def bad_request(message: str) -> Refusal:
    return Refusal(400, "BAD_REQUEST", message)


def overloaded() -> Refusal:
    message = "The server is at its limit of requests. Nothing was stored: retry in a second."
    return Refusal(503, "OVERLOADED", message, headers={"Retry-After": "1"})


def stopped() -> Refusal:
    return Refusal(503, "STOPPED", "The server is stopping. Send this again.")


def store_internals(config: MemoryConfig) -> re.Pattern[str]:
    """A pattern of what only the operator sees of a `StoreError`: the store's place, its driver's words."""
    places = config.arango.url.split(",") if config.arango else [str(store_file(config))]
    place = "|".join(map(re.escape, sorted(places, key=len, reverse=True)))
    return re.compile(rf"(?: at )?(?:{place})| \(SQLite: .*\)")


def formatted(
    error: BaseException, code: str = "INVALID_INPUT", hidden: re.Pattern[str] | None = None
) -> dict[str, Any]:
    """An error as an item of a GraphQL response's `errors`, less what `hidden` matches.

    `code` is for what graphql-core itself finds wrong before anything runs.
    """
    shown: dict[str, Any] = {}
    cause: BaseException | None = error
    if isinstance(error, GraphQLError):
        shown = dict(error.formatted)
        cause = error.original_error if error.path else None
    if isinstance(cause, GraphmemError):
        return shown | _explained(cause, hidden)
    # A variable that is null where its argument cannot be is found only once the field is reached.
    if cause is None or (isinstance(cause, GraphQLError) and cause.nodes):
        return shown | {"message": _shortened(shown["message"]), "extensions": {"code": code}}
    journal.log_failure("internal_error", cause)
    message = "The server failed unexpectedly. Its log has the details, under this response's X-Request-ID."
    return shown | {"message": message, "extensions": {"code": "INTERNAL_ERROR"}}


def _explained(error: GraphmemError, hidden: re.Pattern[str] | None) -> dict[str, Any]:
    message, extensions = str(error), {"code": error.code}
    if hidden and isinstance(error, StoreError):
        message = hidden.sub("", message)
    if error.field:
        name = extensions["field"] = _RENAMED.get(error.field, to_camel_case(error.field))
        message = message.replace(error.field, name, 1).replace(f"{error.field}_key", f"{name}Key", 1)
    return {"message": _shortened(message), "extensions": extensions}


def _shortened(message: str) -> str:
    """The message without its middle if it is long, since graphql-core quotes a wrong value whole."""
    half = _MAX_MESSAGE // 2
    return message if len(message) <= _MAX_MESSAGE else f"{message[:half]} … {message[-half:]}"
