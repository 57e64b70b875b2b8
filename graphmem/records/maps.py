"""The records of a policy's map, which shows the whole policy as a small graph."""

from dataclasses import dataclass
from typing import Literal

MAP_NODES = 20
MapNodeKind = Literal["start", "end", "tool", "command", "reply", "state", "situation"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Traffic:
    """The counts of the `episodes` that passed one node or edge, and of those that `succeeded` and `failed`.

    `key` finds those episodes.
    """

    key: str
    label: str
    episodes: int
    succeeded: int
    failed: int
    mean_reward: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class MapNode(Traffic):
    """A node of a map.

    In chats it is a tool, a command or the last reply; otherwise a situation or a state.
    """

    kind: MapNodeKind


@dataclass(frozen=True, slots=True, kw_only=True)
class MapEdge(Traffic):
    """An edge of a map, between the nodes whose keys are `source` and `target`.

    For a planner, `label` is the action.
    """

    source: str
    target: str


@dataclass(frozen=True, slots=True, kw_only=True)
class PolicyMap:
    """A policy's most used nodes and edges, with the most used first.

    `all_nodes` and `all_edges` also count those that were left out.
    """

    nodes: list[MapNode]
    edges: list[MapEdge]
    all_nodes: int
    all_edges: int
