"""Reading many episodes or nodes at once."""

from collections.abc import Collection

from graphmem.engine.runtime.core import Core
from graphmem.engine.runtime.table import NO_EPISODE
from graphmem.store.documents import Node
from graphmem.store.protocol import Direction
from graphmem.values import arrays


def count_episodes(core: Core, policy: str) -> int:
    with core.view(policy) as view:
        episodes = view.table.rows["episode"][view.table.rows["live"]]
    return len(arrays.distinct(episodes[episodes != NO_EPISODE]))


def walk_within(
    core: Core, ids: Collection[str], direction: Direction, depth: int, budget: int
) -> dict[str, list[Node]] | None:
    """`Store.walk`, or `None` if it reaches more than `budget` nodes in all. It never loads many more.

    Each id gets an equal share of the budget, and those that fill theirs share what the others left.
    """
    found: dict[str, list[Node]] = {}
    while ids:
        share = budget // len(ids) + 1
        reached = core.store.walk(ids, direction, depth=depth, limit=share)
        if sum(map(len, reached.values())) > budget:
            return None
        whole = {id: nodes for id, nodes in reached.items() if len(nodes) < share}
        budget -= sum(map(len, whole.values()))
        found |= whole
        ids = reached.keys() - whole.keys()
    return found
