"""A whole policy at a glance."""

from dataclasses import dataclass
from typing import Literal

MAP_NODES = 20
MapNodeKind = Literal["start", "end", "tool", "command", "reply", "state", "situation"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Traffic:
    """The `episodes` that went one way, which `key` finds. Of them, so many `succeeded` and `failed`."""

    key: str
    label: str
    episodes: int
    succeeded: int
    failed: int
    mean_reward: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class MapNode(Traffic):
    """In chats, a tool, a shell's command, or the last reply. For a planner, a situation or a state."""

    kind: MapNodeKind


@dataclass(frozen=True, slots=True, kw_only=True)
class MapEdge(Traffic):
    """From one node's key to another's. A planner's has its action as `label`."""

    source: str
    target: str


@dataclass(frozen=True, slots=True, kw_only=True)
class PolicyMap:
    """The most used nodes and edges, in that order. `all_nodes` and `all_edges` count the rest too."""

    nodes: list[MapNode]
    edges: list[MapEdge]
    all_nodes: int
    all_edges: int
