"""The database's collections, indexes and graphs. A release that changes them raises the format's version."""

from typing import NamedTuple

from graphmem.store.arango.codec import Document
from graphmem.store.documents import VectorKind

FORMAT_VERSION = 4
SITUATIONS, MAP = "situation_graph", "policy_map"

# How many revisions of a policy the change log covers. A reader further behind reloads.
LOG_LENGTH = 10_000

VECTORS: dict[VectorKind, str] = {
    "state": "state_vectors",
    "observation": "observation_vectors",
    "action": "action_vectors",
    "dead_end": "dead_end_vectors",
}
# The kinds of vectors that nodes have, under the digests in their `state_id` and `observation_id`.
SEARCHED_KINDS: tuple[VectorKind, ...] = ("state", "observation")


class Collection(NamedTuple):
    """What a collection `holds`, the attributes of its persistent `indexes`, and whether it has `edges`."""

    holds: str
    indexes: tuple[tuple[str, ...], ...] = ()
    edges: bool = False


# `store_meta` comes first: its presence tells this store's collections from another program's.
COLLECTIONS = {
    "store_meta": Collection(
        "The format's version, the embedding space, and an upgrade or a re-embedding under way."
    ),
    "policy_heads": Collection(
        "Each policy's settings and revision. Every write advances its policy's head."
    ),
    "reward_nodes": Collection(
        "One document for each observation. A chat's turn is one, with the attribute turn.",
        (
            ("policy_key", "position"),
            ("policy_key", "reward_order", "position"),
            ("episode_key", "index"),
            ("state_id",),
            ("observation_id",),
        ),
    ),
    "memory_relations": Collection("Transitions between reward nodes.", (("policy_key", "revision"),), True),
    "episode_records": Collection(
        "One document for each episode: its id, kind, context, rating and times.",
        (("policy_key", "episode_key"), ("name_key",)),
    ),
    "turn_messages": Collection(
        "The whole messages of each chat turn, under its node's key, and their words for searches.",
        (("policy_key",),),
    ),
    "episode_traces": Collection(
        "The episode that each trace belongs to.", (("policy_key",), ("episode_key",))
    ),
    "episode_tombstones": Collection(
        "Digests of the name and the opening of each forgotten episode.", (("policy_key", "name"),)
    ),
    **{
        name: Collection(
            f"One embedding for each policy and distinct {kind} text.", (("policy_key", "space"),)
        )
        for kind, name in VECTORS.items()
    },
    "change_log": Collection(
        "A ring of each policy's latest writes: their ids, and the positions that they updated or deleted.",
        (("policy_key", "revision"), ("operation",)),
    ),
    "request_ids": Collection("Hashes of the request ids that have been used.", (("policy_key",),)),
    "analyses": Collection("Each policy's analysis, in parts of base64.", (("policy_key",),)),
    "fences": Collection(
        "Written by erasures and by whatever copies a policy's data, so that they conflict."
    ),
    "state_nodes": Collection("Published states, with their values and best actions.", (("policy_key",),)),
    "state_moves": Collection("Published moves, with action, probability and Q.", (("policy_key",),), True),
    "situation_nodes": Collection("Published situations, with some of their wordings.", (("policy_key",),)),
    "situation_moves": Collection("Published moves between situations.", (("policy_key",),), True),
    "map_nodes": Collection(
        "The published map's tools or states. Its start has the habits.", (("policy_key",),)
    ),
    "map_moves": Collection("Its edges, with how their episodes ended.", (("policy_key",),), True),
}

# Each graph's vertices and edges.
GRAPHS = {
    "reward_graph": ("reward_nodes", "memory_relations"),
    "state_graph": ("state_nodes", "state_moves"),
    SITUATIONS: ("situation_nodes", "situation_moves"),
    MAP: ("map_nodes", "map_moves"),
}
# The collections that hold copies for the web UI.
PUBLISHED = [name for graph in ("state_graph", SITUATIONS, MAP) for name in GRAPHS[graph]]

# Queries look documents up in loops: in a cluster, DOCUMENT() may read outside the query's snapshot.
HEAD = "FIRST(FOR h IN policy_heads FILTER h._key == @policy_key RETURN h)"
SPACE = 'FIRST(FOR m IN store_meta FILTER m._key == "space" RETURN UNSET(m, "probe"))'


def describe() -> Document:
    """The layout as JSON, which is what schema/arango.json holds."""
    return {
        "format_version": FORMAT_VERSION,
        "collections": {
            name: {"type": "edge" if edges else "document", "holds": holds, "persistent_indexes": indexes}
            for name, (holds, indexes, edges) in COLLECTIONS.items()
        },
        "graphs": {
            name: {"vertices": vertices, "edges": edges} for name, (vertices, edges) in GRAPHS.items()
        },
    }
