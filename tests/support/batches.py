"""Shorthand for talking to a Store directly."""

import numpy as np

from graphmem.store.documents import Batch, EpisodeRecord, Message, Node, Space

SPACE = Space(id="first", model="toy", method="none", probe=[1.0, 0.0])


def node(id, policy="p", **fields):
    return Node(**{"id": id, "policy": policy, "state": f"at {id}", "action": "go", "reward": 0.0} | fields)


def turn(id, policy="p", **fields):
    return node(id, policy, **{"turn": "{}"} | fields)


def record(id, policy="p", **fields):
    return EpisodeRecord(**{"id": id, "policy": policy, "name": id, "kind": "chat"} | fields)


def said(*texts):
    return [Message("user", text) for text in texts]


def at_angle(degrees):
    return np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], np.float32)


def write(store, policy="p", **parts):
    usual = {"base": store.head(policy), "kind": "steps", "space": SPACE.id}
    usual["removing"] = bool(parts.keys() & {"deletes", "drop_vectors", "release_vectors"})
    usual["expected"] = {node.id: node.version - 1 for node in parts.get("updates", [])}
    store.commit(Batch(policy=policy, **usual | parts))


def ids(nodes):
    return [node.id for node in nodes]
