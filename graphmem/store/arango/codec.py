"""Records as ArangoDB documents and back: exact, and readable in the web UI."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from datetime import datetime, timedelta
from typing import Any

from graphmem.embedders.protocol import Vectors
from graphmem.errors import DamagedStoreError, GraphmemError
from graphmem.store.documents import Edge, Head, Node, Space
from graphmem.store.soundness import UNSOUND, sound_head, sound_node, sound_space, with_sound_context

Document = dict[str, Any]

LABEL_LENGTH = 40

_is_plain = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}").fullmatch
_UNIX_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)


@contextmanager
def expecting_damage(where: object) -> Iterator[None]:
    try:
        yield
    except GraphmemError:
        raise
    except UNSOUND as error:
        raise DamagedStoreError(
            f"A document in ArangoDB is not as graphmem wrote it ({where}). {DamagedStoreError.CURE}."
        ) from error


def hashed(*texts: str | None) -> str:
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:32]


def key_of(name: str) -> str:
    """A document key for any name. Indexes hold keys, since they may compare other text by locale.

    >>> key_of("step-1"), key_of("step 1")[:9]
    ('step-1', '_8f516604')
    """
    return name if _is_plain(name) else "_" + hashed(name)


def node_handle(id: str) -> str:
    return f"reward_nodes/{key_of(id)}"


def digits(digest: int) -> str:
    """Twenty digits, which sort like the signed number in any locale, and which the UI cannot round."""
    return f"{digest + 2**63:020}"


def digest_of(digits: str) -> int:
    return int(digits) - 2**63


def timestamp(microseconds: int) -> str:
    return (_UNIX_EPOCH + microseconds * _MICROSECOND).isoformat(timespec="microseconds") + "Z"


def microseconds_of(timestamp: str) -> int:
    return (datetime.fromisoformat(timestamp[:-1]) - _UNIX_EPOCH) // _MICROSECOND


def label(text: str, length: int = LABEL_LENGTH) -> str:
    """
    >>> label("The  printer\\nis on fire", 16)
    'The printer is…'
    """
    words = " ".join(text[: 8 * length].split())
    return words if len(words) <= length else words[: length - 1].rstrip() + "…"


def color(value: float) -> str:
    """The UI gives each distinct value of an attribute a colour, so there must be few."""
    return "gain" if value > 0 else "loss" if value < 0 else "zero"


_NODE_FIELDS = [field.name for field in fields(Node)]
_DIGESTS, _TIMES = ("state_id", "next_state_id", "observation_id"), ("created_at", "rated_at")
_WRITERS = dict.fromkeys(_DIGESTS, digits) | dict.fromkeys(_TIMES, timestamp)
# The server gives 1.0 back as 1.
READERS: dict[str, Any] = {
    **dict.fromkeys(_DIGESTS, digest_of),
    **dict.fromkeys(_TIMES, microseconds_of),
    **dict.fromkeys(("reward", "final_reward", "total_reward", "initial_q"), float),
}


def node_document(node: Node) -> Document:
    document = {name: value for name in _NODE_FIELDS if (value := getattr(node, name)) is not None}
    document |= {name: write(document[name]) for name, write in _WRITERS.items() if name in document}
    if node.episode is not None:
        document["episode_key"] = hashed(node.policy, node.episode)
    return document | {
        "_key": key_of(node.id),
        "policy_key": key_of(node.policy),
        "total_reward": node.total_reward,
        # An index serves a sort only if all its attributes run the same way.
        "reward_order": 0.0 - node.total_reward,
        "label": f"{label(node.state)} → {label(node.action, 24)}",
        "color": color(node.total_reward),
    }


def read_node(document: Document) -> Node:
    values = {name: value for name in _NODE_FIELDS if (value := document.get(name)) is not None}
    with expecting_damage(document.get("_id")):
        values |= {name: read(values[name]) for name, read in READERS.items() if name in values}
        return with_sound_context(sound_node(Node(**values)))


def edge_document(policy: str, edge: Edge) -> Document:
    return {
        "_key": hashed(*edge),
        "_from": node_handle(edge.source),
        "_to": node_handle(edge.target),
        "relation": "state_transition",
        "action": edge.action,
        "label": label(edge.action),
        "policy": policy,
        "policy_key": key_of(policy),
    }


def note_key(policy: str, episode: str) -> str:
    """Its key in `store_meta`."""
    return f"note-{hashed(policy, episode)}"


def read_head(document: Document) -> Head:
    with expecting_damage(document.get("_id")):
        values = {field.name: document[field.name] for field in fields(Head)}
        values["settings"] = {name: json.loads(text) for name, text in document["settings"].items()}
        return sound_head(Head(**values))


def space_tag(space_id: str) -> str:
    return hashed(space_id)[:12]


def embedding_field(tag: str) -> str:
    """Each space has its own attribute, so that a new one can be staged beside the old one's vector index."""
    return f"embedding_{tag}"


def space_document(space: Space) -> Document:
    tag = space_tag(space.id)
    return asdict(space) | {"_key": "space", "tag": tag, "field": embedding_field(tag)}


def read_space(document: Document) -> Space:
    with expecting_damage(document.get("_id")):
        named = {name: document[name] for name in ("id", "model", "method")}
        return sound_space(Space(**named, probe=[float(number) for number in document["probe"]]))


def vector_document(policy_key: str, tag: str, digest: int, vector: Vectors) -> Document:
    return {
        "_key": f"{digits(digest)}-{tag}",
        "digest": digits(digest),
        "policy_key": policy_key,
        "space": tag,
        embedding_field(tag): vector,
    }
