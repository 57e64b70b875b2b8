"""A policy's map as documents, with a start from which the web UI's viewer can draw it."""

from collections import defaultdict
from collections.abc import Sequence

from graphmem.records.maps import MapEdge, MapNode, Traffic
from graphmem.store.arango.codec import Document, hashed, key_of, label
from graphmem.store.arango.layout import GRAPHS, MAP
from graphmem.store.arango.statements import Statement, insert
from graphmem.store.documents import MapView, PublishedMap

# The viewer's default limit. It counts paths, not edges, and follows edges both ways.
_MOST_PATHS = 250
_DEEPEST = 8
_LABEL = 28


def map_statements(policy: str, published: PublishedMap) -> tuple[list[Statement], MapView | None]:
    """Statements that insert the map, and the viewer's settings for it unless it is empty."""
    (vertices, links), drawn = GRAPHS[MAP], published.map
    if not drawn.nodes:
        return [insert(vertices, []), insert(links, [])], None
    owner: Document = {"policy": policy, "policy_key": key_of(policy)}
    keys = {node.key: hashed(policy, node.key) for node in drawn.nodes}
    start, depth = _view(drawn.nodes, drawn.edges)
    habits = [
        {
            name: getattr(habit, name)
            for name in ("description", "action", "episodes", "cost", "instead", "examples")
        }
        for habit in published.habits
    ]
    nodes = [
        owner
        | _traffic(node, label(node.label, _LABEL))
        | {"_key": keys[node.key], "kind": node.kind, "text": node.label}
        | ({"depth": depth, "habits": habits} if node.key == start else {})
        for node in drawn.nodes
    ]
    edges = [
        owner
        | _traffic(
            edge, f"{label(edge.label, _LABEL - 8)} ({edge.episodes})" if edge.label else str(edge.episodes)
        )
        | {
            "_from": f"{vertices}/{keys[edge.source]}",
            "_to": f"{vertices}/{keys[edge.target]}",
            "action": edge.label,
        }
        for edge in drawn.edges
    ]
    return [insert(vertices, nodes), insert(links, edges)], MapView(f"{vertices}/{keys[start]}", depth)


def _traffic(part: Traffic, shown: str) -> Document:
    """The attributes that a map's nodes and edges share, with `shown` as the label."""
    counts = {name: getattr(part, name) for name in ("episodes", "succeeded", "failed", "mean_reward")}
    return counts | {"label": shown, "color": _color(part)}


def _color(part: Traffic) -> str:
    if part.mean_reward is None:
        return "unrated"
    share = part.succeeded / (part.succeeded + part.failed)
    if share < 1 / 3:
        return "failed"
    return "succeeded" if share > 2 / 3 else "mixed"


def _view(nodes: Sequence[MapNode], edges: Sequence[MapEdge]) -> tuple[str, int]:
    """The start node and the depth that show the most edges within the viewer's limit of paths."""
    ways = defaultdict(list)
    for number, edge in enumerate(edges):
        ways[edge.source].append((number, edge.target))
        ways[edge.target].append((number, edge.source))
    views = [(0, False, -1, nodes[0].key)]
    for node in nodes:
        paths, count, seen = [(node.key, frozenset[int]())], 0, set[int]()
        for depth in range(1, _DEEPEST + 1):
            paths = [
                (to, used | {number}) for at, used in paths for number, to in ways[at] if number not in used
            ]
            if (count := count + len(paths)) >= _MOST_PATHS:
                break
            seen.update(*(used for _, used in paths))
            views.append((len(seen), node.kind == "start", -depth, node.key))
    _, _, depth, start = max(views)
    return start, -depth
