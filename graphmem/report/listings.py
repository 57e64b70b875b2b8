"""Counts and lists a policy's episodes, and loads many nodes at once."""

from collections.abc import Collection

import numpy as np

from graphmem.episodes.steps import no_such_episode
from graphmem.models.steps import NO_EPISODE
from graphmem.replica.core import Core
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
    """The result of `Store.walk`, or `None` if the walk reaches more than `budget` nodes in all.

    It never loads many more than that. Each id gets an equal share of the budget, and those that fill their
    share divide what the others left.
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


def episode_ids(core: Core, policy: str, limit: int, after: str | None) -> list[str]:
    """Up to `limit` ids of a policy's episodes, the newest first, continuing after the id `after`."""
    with core.view(policy) as view:
        table = view.table
        numbers, first_rows = np.unique(table.rows["episode"][table.rows["live"]], return_index=True)
        newest_first = numbers[np.argsort(-first_rows)]
        newest_first = newest_first[newest_first != NO_EPISODE]
        if after is not None:
            places = np.flatnonzero(newest_first == table.episodes.numbers.get(after, -1))
            if not len(places):
                raise no_such_episode("after", after)
            newest_first = newest_first[places[0] + 1 :]
        return [str(table.episodes.items[number]) for number in newest_first[:limit].tolist()]
