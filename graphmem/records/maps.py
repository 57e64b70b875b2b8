"""The records of a policy's map, which shows the whole policy as a small graph."""

from dataclasses import dataclass
from typing import Literal

MAP_NODES = 20
MapNodeKind = Literal["start", "end", "tool", "command", "reply", "state", "situation"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Traffic:
    """The episodes that passed one node or edge of a map.

    Attributes:
        key: Its name on the map. Pass it to `find_episodes` as `having` to list its episodes.
        label: A node's name or text, cut at 300 characters. An edge has a label only for a planner, where it
            is the action.
        episodes: The number of episodes that passed here.
        succeeded: How many of those episodes succeeded.
        failed: How many of those episodes failed.
        mean_reward: The mean rating of those episodes. `None` if none is rated.
    """

    key: str
    label: str
    episodes: int
    succeeded: int
    failed: int
    mean_reward: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class MapNode(Traffic):
    """A node of a map: a tool, a command or the last reply of chats, or a planner's state or situation.

    Attributes:
        kind: What the node stands for.
    """

    kind: MapNodeKind


@dataclass(frozen=True, slots=True, kw_only=True)
class MapEdge(Traffic):
    """An edge of a map, with the episodes that went straight from one node to another.

    Attributes:
        source: The key of the node at which the edge starts.
        target: The key of the node at which the edge ends.
    """

    source: str
    target: str


@dataclass(frozen=True, slots=True, kw_only=True)
class PolicyMap:
    """A whole policy as a small graph.

    Attributes:
        nodes: The most used nodes, most used first.
        edges: The main edges into and out of each node, and the most used of the other edges.
        all_nodes: The number of nodes, including those that were left out.
        all_edges: The number of edges, including those that were left out.
    """

    nodes: list[MapNode]
    edges: list[MapEdge]
    all_nodes: int
    all_edges: int
