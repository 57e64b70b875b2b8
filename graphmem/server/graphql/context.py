"""What the resolvers of one request share."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from graphmem import checks
from graphmem.api.memory import AgentMemory, core_of
from graphmem.engine.advice.advisor import Advisor
from graphmem.engine.runtime.snapshot import Snapshot
from graphmem.server.config import ServerConfig
from graphmem.server.graphql.levels import Levels

T = TypeVar("T")


class Context:
    def __init__(self, memory: AgentMemory, config: ServerConfig) -> None:
        self.memory, self.core, self.config = memory, core_of(memory), config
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

    def snapshot(self, policy: str) -> Snapshot:
        return self.once(("snapshot", policy), lambda: self.core.snapshot(checks.name("policy", policy)))

    def advisor(self, policy: str, horizon: int | None) -> Advisor:
        horizon = checks.horizon(horizon)
        return Advisor(self.core, self.snapshot(policy), horizon)
