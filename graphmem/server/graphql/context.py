"""What the resolvers of one request share."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from graphmem.api.asking import PolicySnapshot
from graphmem.api.memory import AgentMemory
from graphmem.server.config import ServerConfig
from graphmem.server.graphql.levels import Levels

T = TypeVar("T")


class Context:
    def __init__(self, memory: AgentMemory, config: ServerConfig) -> None:
        self.memory, self.config = memory, config
        self.levels = Levels(config)
        self._known: dict[Hashable, Any] = {}

    def once(self, name: Hashable, compute: Callable[[], T]) -> T:
        """Compute it once for a query, or once for each mutation."""
        if name not in self._known:
            self._known[name] = compute()
        result: T = self._known[name]
        return result

    def forget(self) -> None:
        self._known.clear()

    def snapshot(self, policy: str) -> PolicySnapshot:
        """So that all fields of a query see one revision."""
        return self.once(("snapshot", policy), lambda: self.memory.policy(policy).snapshot())
