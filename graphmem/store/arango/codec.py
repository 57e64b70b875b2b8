"""Records as ArangoDB documents and back: exact, and readable in the web UI."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, fields
from datetime import datetime, timedelta
from typing import Any

from graphmem.embedders.protocol import Vectors
from graphmem.errors import DamagedStoreError, GraphmemError
from graphmem.store.documents import Edge, EpisodeRecord, Head, Message, Node, Space, Tombstone
from graphmem.store.soundness import (
    UNSOUND,
    sound_episode,
    sound_head,
    sound_message,
    sound_node,
    sound_space,
    with_sound_context,
)
from graphmem.store.terms import spaced_words

Document = dict[str, Any]

LABEL_LENGTH = 40

_is_plain = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}").fullmatch
_UNIX_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)


@contextmanager
def expecting_damage(where: object) -> Iterator[None]:
    """Turn the errors of reading an unsound value into a `DamagedStoreError` that names `where`."""
    try:
        yield
    except GraphmemError:
        raise
    except UNSOUND as error:
        raise DamagedStoreError(
            f"A document in ArangoDB is not as graphmem wrote it ({where}). {DamagedStoreError.CURE}."
        ) from error


def hashed(*texts: str | None) -> str:
    """A document key of 32 hexadecimal digits for those texts."""
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:32]


def key_of(name: str) -> str:
    """A document key for any name. Indexes hold keys, since they may compare other text by locale.

    >>> key_of("step-1"), key_of("step 1")[:9]
    ('step-1', '_8f516604')
    """
    return name if _is_plain(name) else "_" + hashed(name)


def episode_key(policy: str, episode: str | None) -> str:
    """The key of an episode's record, which its nodes and traces have as `episode_key`."""
    return hashed(policy, episode)


def node_handle(id: str) -> str:
    """The `_id` of that node's document."""
    return f"reward_nodes/{key_of(id)}"


def digits(digest: int) -> str:
    """A 64-bit digest as twenty digits, which sort like it in any locale, and which the UI cannot round."""
    return f"{digest + 2**63:020}"


def digest_of(digits: str) -> int:
    return int(digits) - 2**63


def timestamp(microseconds: int) -> str:
    return (_UNIX_EPOCH + microseconds * _MICROSECOND).isoformat(timespec="microseconds") + "Z"


def microseconds_of(timestamp: str) -> int:
    return (datetime.fromisoformat(timestamp[:-1]) - _UNIX_EPOCH) // _MICROSECOND


def label(text: str, length: int = LABEL_LENGTH) -> str:
    """The text on one line of at most `length` characters.

    >>> label("The  printer\\nis on fire", 16)
    'The printer is…'
    """
    words = " ".join(text[: 8 * length].split())
    return words if len(words) <= length else words[: length - 1].rstrip() + "…"


def color(value: float) -> str:
    """The word for a value's sign. The UI colours each distinct word, so there must be few."""
    return "gain" if value > 0 else "loss" if value < 0 else "zero"


_NODE_FIELDS = [field.name for field in fields(Node)]
_EPISODE_FIELDS = [field.name for field in fields(EpisodeRecord)]
_DIGESTS = ("state_id", "next_state_id", "observation_id", "opening", "ending")
_TIMES = ("created_at", "rated_at", "started_at", "updated_at", "assigned_at")
_WRITERS = dict.fromkeys(_DIGESTS, digits) | dict.fromkeys(_TIMES, timestamp)
# The server gives 1.0 back as 1.
READERS: dict[str, Any] = {
    **dict.fromkeys(_DIGESTS, digest_of),
    **dict.fromkeys(_TIMES, microseconds_of),
    **dict.fromkeys(("reward", "final_reward", "total_reward", "initial_q", "rating", "holdout"), float),
}


def _attributes(record: object, names: Sequence[str]) -> Document:
    """Those fields of a record as they are stored. One that is `None` is left out."""
    document = {name: value for name in names if (value := getattr(record, name)) is not None}
    return document | {name: write(document[name]) for name, write in _WRITERS.items() if name in document}


def _fields(document: Document, names: Sequence[str]) -> dict[str, Any]:
    """The inverse of `_attributes`."""
    values = {name: value for name in names if (value := document.get(name)) is not None}
    return values | {name: read(values[name]) for name, read in READERS.items() if name in values}


def node_document(node: Node) -> Document:
    document = _attributes(node, _NODE_FIELDS)
    if node.episode is not None:
        document["episode_key"] = episode_key(node.policy, node.episode)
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
    with expecting_damage(document.get("_id")):
        return with_sound_context(sound_node(Node(**_fields(document, _NODE_FIELDS))))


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


def episode_document(record: EpisodeRecord) -> Document:
    key = episode_key(record.policy, record.id)
    return _attributes(record, _EPISODE_FIELDS) | {
        "_key": key,
        "policy_key": key_of(record.policy),
        "episode_key": key,
        "name_key": episode_key(record.policy, record.name),
    }


def read_episode(document: Document) -> EpisodeRecord:
    with expecting_damage(document.get("_id")):
        return sound_episode(EpisodeRecord(**_fields(document, _EPISODE_FIELDS)))


def messages_document(policy: str, id: str, messages: Sequence[Message]) -> Document:
    """The messages of the node `id`. In their `words`, a bar keeps a phrase from spanning two of them."""
    return {
        "_key": key_of(id),
        "policy_key": key_of(policy),
        "messages": [{"role": role, "text": text} for role, text in messages],
        "words": "|".join(spaced_words(text) for _, text in messages),
    }


def read_messages(id: str, stored: Sequence[Document]) -> list[Message]:
    """The messages of the node `id`, from the attribute `messages` of their document."""
    with expecting_damage(f"turn_messages/{key_of(id)}"):
        return [sound_message(each["role"], each["text"]) for each in stored]


def trace_document(policy: str, trace: str, episode: str) -> Document:
    return {
        "_key": hashed(policy, trace),
        "policy_key": key_of(policy),
        "trace": trace,
        "episode": episode,
        "episode_key": episode_key(policy, episode),
    }


def tombstone_document(policy: str, tombstone: Tombstone) -> Document:
    name, opening = map(digits, tombstone)
    return {
        "_key": hashed(policy, name, opening),
        "policy_key": key_of(policy),
        "name": name,
        "opening": opening,
    }


def read_tombstone(document: Document) -> Tombstone:
    with expecting_damage(document.get("_id")):
        return Tombstone(digest_of(document["name"]), digest_of(document["opening"]))


def read_head(document: Document) -> Head:
    with expecting_damage(document.get("_id")):
        values = {field.name: document[field.name] for field in fields(Head)}
        values["settings"] = {name: json.loads(text) for name, text in document["settings"].items()}
        return sound_head(Head(**values))


def space_tag(space_id: str) -> str:
    """The short name of an embedding space, which ends the keys of its vectors."""
    return hashed(space_id)[:12]


def embedding_field(tag: str) -> str:
    """The attribute that holds a space's vectors, so that another space can be staged beside its index."""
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
