"""From a GraphQL request's bytes to its response's. All of it runs in one thread, off the event loop."""

import contextlib
import json
from collections.abc import Callable, Mapping
from typing import Any

import graphql
from graphql import GraphQLResolveInfo, GraphQLSyntaxError, MiddlewareManager, OperationType

from graphmem.errors import EmbedderMismatchError, GraphmemError
from graphmem.server import limits
from graphmem.server.bodies import parsed
from graphmem.server.config import ServerConfig
from graphmem.server.errors import LimitError, Refusal, formatted
from graphmem.server.graphql.context import Context
from graphmem.server.graphql.documents import Documents, InvalidQueryError
from graphmem.server.graphql.schema import schema
from graphmem.server.reply import Reply
from graphmem.server.stores import OpenStore

_MAX_ERRORS = 20
# The statuses that GraphQL over HTTP adds, for responses of its own media type. Those are called strict here.
_PARTIAL_SUCCESS, _UNPROCESSABLE = 294, 422


def reply_of(result: dict[str, Any], status: int = 200) -> Reply:
    # ASCII, since an error may quote a lone surrogate.
    body = json.dumps(result, separators=(",", ":"), allow_nan=False).encode()
    return Reply(status, body, codes=[error["extensions"]["code"] for error in result.get("errors", ())])


def refused(refusal: Refusal, *, is_strict: bool = False) -> Reply:
    reply = reply_of({"errors": [refusal.formatted]}, refusal.strict_status if is_strict else refusal.status)
    reply.headers = refusal.headers
    return reply


class _Run(Context):
    """A request's context, with what only the executor needs of it."""

    def __init__(self, store: OpenStore, config: ServerConfig, *, may_write: bool) -> None:
        super().__init__(store, config, may_write=may_write)
        self.fields: list[str] = []
        self.held = contextlib.ExitStack()
        self.store = store

    def start(self, info: GraphQLResolveInfo[Any], arguments: dict[str, Any]) -> None:
        """Note that a root field starts. Only the first may be refused, since later ones follow a write."""
        policy = arguments.get("input", arguments).get("policy", arguments.get("name"))
        if policy and not self.fields:
            self.held.enter_context(self.store.policies.taking(key=policy))
        if info.operation.operation is OperationType.MUTATION:
            self.forget()
        self.fields.append(info.field_name)


def _resolve(
    resolver: Callable[..., Any], parent: Any, info: GraphQLResolveInfo[Any], /, **arguments: Any
) -> Any:
    run: _Run = info.context
    if info.path.prev is None:
        run.start(info, arguments)
    return run.levels.resolve(resolver, parent, info, arguments)


class Api:
    """Answers GraphQL requests. strawberry builds the schema, and graphql-core runs parsed queries on it."""

    def __init__(self, config: ServerConfig) -> None:
        self._config = config
        self._documents = Documents(schema, config)
        self._middleware = MiddlewareManager(_resolve)

    def answer(
        self,
        store: OpenStore,
        request: bytes | Mapping[str, str],
        no_mutation: Refusal | None,
        *,
        is_strict: bool,
    ) -> Reply:
        """Run a request, which is a POST's body or a GET's parameters, on a store.

        A mutation gets `no_mutation`, if that is given. If it `is_strict`, the status tells of errors too.
        Else it is 200 for any well-formed request.
        """
        store.snapshots.drop_expired()
        run = _Run(store, self._config, may_write=not (no_mutation and no_mutation.code == "FORBIDDEN"))
        try:
            with run.held:
                reply = self._execute(run, request, no_mutation, is_strict)
        except Refusal as refusal:
            reply = refused(refusal, is_strict=is_strict)
        except InvalidQueryError as invalid:
            status = 400 if isinstance(invalid.errors[0], GraphQLSyntaxError) else _UNPROCESSABLE
            errors = [formatted(error, "INVALID_QUERY") for error in invalid.errors]
            reply = reply_of({"errors": errors}, status if is_strict else 200)
        except LimitError as error:
            reply = reply_of({"errors": [formatted(error)]}, _UNPROCESSABLE if is_strict else 200)
        except Exception as error:
            reply = reply_of({"errors": [formatted(error, hidden=store.hidden)]}, 500)
        if EmbedderMismatchError.code in reply.codes:
            # A store that was restored or embedded again may have this very model: look afresh.
            with contextlib.suppress(GraphmemError):
                store.memory.check_ready()
        run.forget()  # It is part of a cycle, and would keep its tables until the next collection of garbage.
        reply.fields = list(dict.fromkeys(run.fields))
        return reply

    def _execute(
        self, run: _Run, request: bytes | Mapping[str, str], no_mutation: Refusal | None, is_strict: bool
    ) -> Reply:
        if isinstance(request, bytes):
            limits.check_json(request, self._config)
        query, variables, name = _parts_of(request, is_strict)
        limits.check_variables(variables, self._config)
        document = self._documents.prepared(query)
        operation = graphql.get_operation_ast(document, name)
        if operation is None:
            raise _ill_formed("operationName must name one of the query's operations.")
        if no_mutation and operation.operation is not OperationType.QUERY:
            raise no_mutation
        result = graphql.execute_sync(
            schema,
            document,
            context_value=run,
            variable_values=variables,
            operation_name=name,
            middleware=self._middleware,
            max_coercion_errors=_MAX_ERRORS,
        )
        # A level that fails does so once for each of its objects.
        distinct = {id(error.original_error or error): error for error in reversed(result.errors or ())}
        shown = list(reversed(distinct.values()))[:_MAX_ERRORS]
        more = {"extensions": {"truncated": run.levels.truncated}} if run.levels.truncated else {}
        if not (errors := [formatted(error, hidden=run.store.hidden) for error in shown]):
            return reply_of({"data": result.data} | more)
        if is_strict and result.data is None and not any(error.path for error in shown):
            return reply_of({"errors": errors}, _UNPROCESSABLE)  # The variables do not fit, so nothing ran.
        return reply_of(
            {"data": result.data, "errors": errors} | more, _PARTIAL_SUCCESS if is_strict else 200
        )


def _parts_of(request: bytes | Mapping[str, str], is_strict: bool) -> tuple[str, dict[str, Any], str | None]:
    """A request's query, variables and name of the operation."""
    if isinstance(request, bytes):
        parts = parsed(request)
    else:
        in_json = ("variables", "extensions") if is_strict else ("variables",)
        parts = {**request, **{name: parsed(request.get(name) or "null") for name in in_json}}
    if not isinstance(parts, dict) or not isinstance(query := parts.get("query"), str):
        raise _ill_formed('The request must be one JSON object with a "query" text.')
    variables, name = parts.get("variables"), parts.get("operationName")
    if not isinstance(variables, dict | None) or not isinstance(name, str | None):
        raise _ill_formed("variables must be a JSON object, and operationName a text.")
    if is_strict and not isinstance(parts.get("extensions"), dict | None):
        raise _ill_formed("extensions must be a JSON object.")
    return query, variables or {}, name or None


def _ill_formed(message: str) -> Refusal:
    return Refusal(400, "BAD_REQUEST", message, strict_status=_UNPROCESSABLE)
