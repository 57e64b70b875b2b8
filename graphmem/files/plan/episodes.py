"""An episode as an import will leave it."""

from dataclasses import dataclass, field
from typing import Any

from graphmem.episodes.revisions import rated
from graphmem.files.plan import table_runs
from graphmem.files.scratch.runs import Run
from graphmem.replica.core import Core
from graphmem.store.documents import Node


@dataclass(slots=True, kw_only=True)
class Planned:
    """An episode that takes a table's `run`, or a `rating` in place of its own, or both.

    `steps` counts what the files had of it. One that `is_settled` holds this very run as the first release
    read it, and keeps those steps. One that `is_chat` is planned elsewhere, and is here only to be given a
    rating, which may name it by its `traces` or its `fields` too.
    """

    policy: str
    episode: str
    name: str | None = None
    run: Run | None = None
    rating: float | None = None
    steps: int = 0
    is_new: bool = False
    is_settled: bool = False
    is_chat: bool = False
    traces: list[str] = field(default_factory=list)
    fields: dict[str, Any] = field(default_factory=dict)

    @property
    def key(self) -> list[str]:
        return [self.policy, self.episode]

    def stored(self, core: Core | None) -> list[Node]:
        return core.store.nodes_of_episodes(self.policy, [self.episode]) if core and not self.is_new else []

    def revised(self, stored: list[Node]) -> list[Node]:
        """The nodes that it will have, where it has those."""
        nodes = (
            table_runs.revised(stored, self.run, self.episode) if self.run and not self.is_settled else stored
        )
        return nodes if self.rating is None or not nodes else rated(nodes, self.rating)
