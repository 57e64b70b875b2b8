"""The levels of a query, each resolved as a whole, though graphql-core goes depth first.

When a field is first reached, it is resolved for every object at that place in the response. So a resolver
can load a whole level in one store call, as with a DataLoader but with no event loop. And a level's size is
known before any of it is written out, so a query that fans out is refused on its first way down.
"""

from collections.abc import Callable, ItemsView, Sequence, ValuesView
from itertools import chain
from typing import Any, NamedTuple

from graphql import GraphQLResolveInfo, OperationType, get_named_type, is_leaf_type
from graphql.pyutils import Path

from graphmem.records.steps import Listing
from graphmem.server import limits
from graphmem.server.config import ServerConfig
from graphmem.server.errors import Refusal

# What a field is taken to cost in a response, apart from its name and its text.
_FIELD_BYTES = 32

Place = tuple[str, ...]


class ForEach(NamedTuple):
    """What a resolver returns to answer for a whole level: `load(parents)` gives a result for each."""

    load: Callable[[list[Any]], Sequence[Any]]


class Levels:
    """One request's results, by place in the response, and what is left of its budget."""

    def __init__(self, config: ServerConfig) -> None:
        self._config = config
        self._objects: dict[Place, list[Any]] = {(): [None]}
        self._results: dict[Place, dict[int, Any]] = {}
        self.nodes_left = config.max_result_nodes
        self._bytes_left = config.max_result_bytes
        self._written = ""
        # The root fields whose lists a limit has cut short.
        self.truncated: list[str] = []

    def resolve(
        self,
        resolver: Callable[..., Any],
        parent: Any,
        info: GraphQLResolveInfo[Any],
        arguments: dict[str, Any],
    ) -> Any:
        """The field's value, or else its exception, which the executor raises."""
        place = _place_of(info.path)
        if place not in self._results:
            if info.operation.operation is OperationType.MUTATION:
                self._written = f" The mutations up to and including {place[0]!r} were stored."
            parents = self._objects[place[:-1]]
            try:
                limits.check_arguments(arguments, self._config)
                results = _resolve_all(parents, lambda each: resolver(each, info, **arguments))
            except Exception as error:
                results = [error] * len(parents)
            else:
                self._charge(place, results, is_leaf=is_leaf_type(get_named_type(info.return_type)))
            if len(place) == 1 and isinstance(results[0], Listing) and results[0].truncated:
                self.truncated.append(place[0])
            self._results[place] = dict(zip(map(id, parents), results, strict=True))
        return self._results[place][id(parent)]

    def too_many_nodes(self) -> Refusal:
        return self._too_large(f"{self._config.max_result_nodes:,} objects", "MAX_RESULT_NODES")

    def _too_large(self, limit: str, variable: str) -> Refusal:
        return Refusal(
            200,
            "RESULT_TOO_LARGE",
            f"The result would be larger than this server's limit of {limit}. Ask for fewer levels, fields "
            f"or items, or raise GRAPHMEM_{variable}.{self._written}",
            strict_status=422,
        )

    def _charge(self, place: Place, results: Sequence[Any], *, is_leaf: bool) -> None:
        self._bytes_left -= len(results) * (_FIELD_BYTES + len(place[-1]))
        if is_leaf:
            self._bytes_left -= sum(len(str(each)) for each in results if isinstance(each, str | list | dict))
        else:
            objects = self._objects[place] = []
            for result in results:
                if type(result) in (list, tuple, Listing):
                    objects += chain.from_iterable(result) if result and type(result[0]) is list else result
                elif result is not None:
                    objects.append(result)
                if len(objects) > self.nodes_left:
                    raise self.too_many_nodes()
            self.nodes_left -= len(objects)
        if self._bytes_left < 0:
            raise self._too_large(f"{self._config.max_result_bytes:,} bytes", "MAX_RESULT_BYTES")


def _resolve_all(parents: list[Any], resolve: Callable[[Any], Any]) -> Sequence[Any]:
    results = []
    for parent in parents:
        result = resolve(parent)
        if type(result) is ForEach:
            return result.load(parents)
        # Introspection gives its lists as views of dicts.
        results.append(list(result) if isinstance(result, ItemsView | ValuesView) else result)
    return results


def _place_of(path: Path | None) -> Place:
    keys = []
    while path:
        if isinstance(path.key, str):
            keys.append(path.key)
        path = path.prev
    return tuple(reversed(keys))
