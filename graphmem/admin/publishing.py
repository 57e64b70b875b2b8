"""Writing a policy's values where the database's own UI can show them."""

from typing import Any

from graphmem import checks
from graphmem.engine.reports.state_graph import to_networkx
from graphmem.engine.runtime.core import Core
from graphmem.errors import NotFoundError
from graphmem.reports import PublishReport
from graphmem.store.documents import PublishedMove, PublishedState

_STOPS = {("end",): "end", ("unfinished",): "unfinished"}


def publish(core: Core, policy: str) -> PublishReport:
    def attempt() -> PublishReport:
        # Read before the graph, so that any erasure which the graph may have missed makes it stale.
        head = core.store.head(policy)
        if head is None:
            raise NotFoundError(
                f"There is no policy {checks.quoted(policy)} to publish. Check its name.", field="policy"
            )
        graph = to_networkx(core.snapshot(policy))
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
        return PublishReport(states=len(states), moves=len(moves))

    return core.retrying(attempt)
