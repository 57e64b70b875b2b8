"""From a GraphQL request's bytes to its response's. All of it runs in one thread, off the event loop."""

import contextlib
import json
from collections.abc import Callable, Mapping
from typing import Any

import graphql
from graphql import GraphQLResolveInfo, MiddlewareManager, OperationType

from graphmem.api.memory import AgentMemory
from graphmem.errors import EmbedderMismatchError, GraphmemError
from graphmem.server import limits
from graphmem.server.admission import Allowance
from graphmem.server.bodies import parsed
from graphmem.server.config import ServerConfig
from graphmem.server.errors import LimitError, Refusal, bad_request, formatted, store_internals
from graphmem.server.graphql.context import Context
from graphmem.server.graphql.documents import Documents, InvalidQueryError
from graphmem.server.graphql.schema import schema
from graphmem.server.graphql.snapshots import Snapshots
from graphmem.server.reply import Reply

_MAX_ERRORS = 20


def reply_of(result: dict[str, Any], status: int = 200) -> Reply:
    # ASCII, since an error may quote a lone surrogate.
    body = json.dumps(result, separators=(",", ":"), allow_nan=False).encode()
    return Reply(status, body, codes=[error["extensions"]["code"] for error in result.get("errors", ())])


def refused(refusal: Refusal) -> Reply:
    reply = reply_of({"errors": [refusal.formatted]}, refusal.status)
    reply.headers = refusal.headers
    return reply


class _Run(Context):
    """A request's context, with what only the executor needs of it."""

    def __init__(
        self, memory: AgentMemory, config: ServerConfig, snapshots: Snapshots, policies: Allowance
    ) -> None:
        super().__init__(memory, config, snapshots)
        self.fields: list[str] = []
        self.held = contextlib.ExitStack()
        self._policies = policies

    def start(self, info: GraphQLResolveInfo[Any], arguments: dict[str, Any]) -> None:
        """A root field is about to run. Only the first may be refused, since later ones follow a write."""
        policy = arguments.get("input", arguments).get("policy", arguments.get("name"))
        if policy and not self.fields:
            self.held.enter_context(self._policies.taking(key=policy))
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
    """strawberry builds the schema, and graphql-core runs it directly, on documents that are kept parsed."""

    def __init__(self, memory: AgentMemory, config: ServerConfig, policies: Allowance) -> None:
        self._memory, self._config, self._policies = memory, config, policies
        self._documents = Documents(schema, config)
        self._hidden = store_internals(memory.config)
        self._snapshots = Snapshots(memory)
        self._middleware = MiddlewareManager(_resolve)

    def answer(self, request: bytes | Mapping[str, str], no_mutation: Refusal | None) -> Reply:
        """`request` is a POST's body or a GET's parameters. A mutation gets `no_mutation`, if given."""
        self._snapshots.drop_expired()
        run = _Run(self._memory, self._config, self._snapshots, self._policies)
        try:
            with run.held:
                reply = reply_of(self._execute(run, request, no_mutation))
        except Refusal as refusal:
            reply = refused(refusal)
        except InvalidQueryError as invalid:
            reply = reply_of({"errors": [formatted(error, "INVALID_QUERY") for error in invalid.errors]})
        except Exception as error:
            reply = reply_of({"errors": [formatted(error)]}, 200 if isinstance(error, LimitError) else 500)
        if EmbedderMismatchError.code in reply.codes:
            # A store that was restored or embedded again may have this very model: look afresh.
            with contextlib.suppress(GraphmemError):
                self._memory.check_ready()
        reply.fields = list(dict.fromkeys(run.fields))
        return reply

    def _execute(
        self, run: _Run, request: bytes | Mapping[str, str], no_mutation: Refusal | None
    ) -> dict[str, Any]:
        if isinstance(request, bytes):
            limits.check_json(request, self._config)
        query, variables, name = _parts_of(request)
        limits.check_variables(variables, self._config)
        document = self._documents.prepared(query)
        operation = graphql.get_operation_ast(document, name)
        if operation is None:
            raise bad_request("operationName must name one of the query's operations.")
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
        errors = [
            formatted(error, hidden=self._hidden) for error in list(reversed(distinct.values()))[:_MAX_ERRORS]
        ]
        return {"data": result.data, "errors": errors} if errors else {"data": result.data}


def _parts_of(request: bytes | Mapping[str, str]) -> tuple[str, dict[str, Any], str | None]:
    if isinstance(request, bytes):
        parts = parsed(request)
    else:
        parts = {**request, "variables": parsed(request.get("variables") or "null")}
    if not isinstance(parts, dict) or not isinstance(query := parts.get("query"), str):
        raise bad_request('The request must be one JSON object with a "query" text.')
    variables, name = parts.get("variables"), parts.get("operationName")
    if not isinstance(variables, dict | None) or not isinstance(name, str | None):
        raise bad_request("variables must be a JSON object, and operationName a text.")
    return query, variables or {}, name or None
