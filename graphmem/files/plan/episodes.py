"""An episode as an import will leave it."""

from dataclasses import dataclass, field
from typing import Any

from graphmem.episodes.ratings import rated, rating_of
from graphmem.episodes.traces import Conversation
from graphmem.files.plan import table_runs
from graphmem.files.scratch.runs import Run
from graphmem.replica.core import Core
from graphmem.store.documents import Node


@dataclass(slots=True, kw_only=True)
class Planned:
    """With neither a `run` nor a `conversation`, it is only rated. `steps` counts what the files had of it.

    `rating` replaces the stored one, and `default` is for a chat that would have none. One that
    `is_settled` is this very run as the first release read it, and keeps those steps.
    """

    policy: str
    episode: str
    name: str | None = None
    run: Run | None = None
    conversation: Conversation | None = None
    rating: float | None = None
    default: float | None = None
    steps: int = 0
    is_new: bool = False
    is_settled: bool = False
    fields: dict[str, Any] = field(default_factory=dict)

    @property
    def key(self) -> list[str]:
        return [self.policy, self.episode]

    @property
    def episodes(self) -> list[str]:
        return self.conversation.episodes if self.conversation else [self.episode]

    @property
    def is_chat(self) -> bool:
        return self.conversation is not None or bool(self.run and self.run.is_chat)

    def stored(self, core: Core | None) -> list[Node]:
        return core.store.nodes_of_episodes(self.policy, self.episodes) if core and not self.is_new else []

    def revised(self, stored: list[Node]) -> list[Node]:
        nodes, rating = stored, self.rating
        if self.run and not self.is_settled:
            own = [node for node in stored if node.episode == self.episode]
            nodes = table_runs.revised(own, self.run, self.episode) + [
                n for n in stored if n.episode != self.episode
            ]
        if self.conversation:
            nodes = self.conversation.revised(nodes)
        if rating is None and nodes and self.is_chat and rating_of(nodes) is None:
            rating = self.default
        return nodes if rating is None or not nodes else rated(nodes, rating)
