"""What the resolvers of one request share."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from graphmem.api.questions import PolicySnapshot
from graphmem.server.config import ServerConfig
from graphmem.server.graphql.levels import Levels
from graphmem.server.stores import OpenStore

T = TypeVar("T")


class Context:
    """The memory, limits and snapshots that a request's resolvers work with."""

    def __init__(self, store: OpenStore, config: ServerConfig, *, may_write: bool) -> None:
        self.memory, self.snapshots, self.tenant = store.memory, store.snapshots, store.tenant
        self.config, self.may_write = config, may_write
        self.levels = Levels(config)
        self._known: dict[Hashable, Any] = {}

    def once(self, name: Hashable, compute: Callable[[], T]) -> T:
        """The result of `compute`, which is kept under `name` for the whole query, or for one mutation."""
        if name not in self._known:
            self._known[name] = compute()
        result: T = self._known[name]
        return result

    def forget(self) -> None:
        """Drop what `once` has kept."""
        self._known.clear()

    def snapshot(self, policy: str, held: str | None = None) -> PolicySnapshot:
        """The policy at the revision `held`, or else at the one revision that all of a query's fields see."""
        if held is not None:
            return self.snapshots.get(policy, held)
        return self.once(("snapshot", policy), lambda: self.memory.policy(policy).snapshot())
