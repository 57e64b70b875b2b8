"""Writing a policy's values where the database's own UI can show them."""

from dataclasses import dataclass
from typing import Any

from graphmem import checks
from graphmem.api.memory import AgentMemory, core_of
from graphmem.errors import NotFoundError
from graphmem.store.documents import PublishedMove, PublishedState

_STOPS = {("end",): "end", ("unfinished",): "unfinished"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Published:
    """How many states and moves the graph now has. The vertices where paths stop are not counted."""

    states: int
    moves: int


def publish_values(memory: AgentMemory, policy: str) -> Published:
    """Replace the policy's part of `state_graph` with its states, moves and values as they are now.

    Deleting or rewording any of its nodes withdraws that part, so that no erased text stays in it.
    """
    core, face = core_of(memory), memory.policy(policy)

    def attempt() -> Published:
        # Read before the graph, so that any erasure which the graph may have missed makes it stale.
        head = core.store.head(face.name)
        if head is None:
            raise NotFoundError(
                f"There is no policy {checks.quoted(face.name)} to publish. Check its name.", field="policy"
            )
        graph = face.to_networkx()
        places: dict[Any, Any] = dict(_STOPS)
        states: list[PublishedState] = []
        for node, data in graph.nodes(data=True):
            if node not in _STOPS:
                places[node] = len(states)
                states.append(
                    PublishedState(data["text"], data.get("key"), data.get("value"), data.get("best_action"))
                )
        moves = [
            PublishedMove(
                places[source],
                places[target],
                *(data[name] for name in ("action", "probability", "value", "count", "mean_reward")),
            )
            for source, target, data in graph.edges(data=True)
        ]
        core.store.publish(head, states, moves)
        return Published(states=len(states), moves=len(moves))

    return core.retrying(attempt)
