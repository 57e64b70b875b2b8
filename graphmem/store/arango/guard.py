"""The AQL that decides, in a batch's own snapshot, whether the batch is stale or was applied already."""

import uuid
from collections.abc import Iterator
from typing import NamedTuple

from graphmem.store.arango.codec import Document, digits, episode_key, hashed, key_of
from graphmem.store.arango.layout import HEAD, SPACE, VECTORS
from graphmem.store.arango.queries import KNOWN_VECTORS
from graphmem.store.documents import Batch

_START = f"""
    LET stored = {HEAD}
    LET head = NOT_NULL(stored, @new_head)
    LET space = {SPACE}
    LET repeats = (FOR entry IN change_log FILTER entry.operation == @operation RETURN 1)
    LET faults = [
        @clashes,
        @epoch != null AND head.epoch != @epoch,
        @removals != null AND head.removals != @removals,
        @kind != null AND head.kind != null AND head.kind != @kind
"""
_VERDICT = """]
    LET verdict = LENGTH(repeats) > 0 ? "repeat"
        : (@space != null AND space.id != @space) ? "other space"
        : (true IN faults) ? "stale"
        : (stored == null) != @creating ? "other head"
        : "go"
"""


class Guard(NamedTuple):
    """AQL that sets `head`, `space` and `verdict`, with its bind `values` and the collections it `reads`.

    It also needs the value `creating`, for whether the policy is new. If that is wrong, it says "other head".
    """

    text: str
    values: Document
    reads: set[str]

    @classmethod
    def of(cls, batch: Batch, operation: str) -> "Guard":
        """The guard of a batch that is logged under the id `operation`."""
        base, places = batch.base, _new_places(batch)
        changed = (*batch.updates, *batch.deletes)
        values = {
            "policy_key": key_of(batch.policy),
            "new_head": _new_head(batch.policy),
            "operation": operation,
            "epoch": base and base.epoch,
            "removals": (base.removals if base else 0) if batch.copies_texts else None,
            "kind": batch.kind,
            "space": (batch.space or "") if batch.vectors else None,
            "clashes": len({node.id for node in batch.inserts}) < len(batch.inserts)
            or len(set(places)) < len(places)
            or not {(node.episode, node.index) for node in batch.updates}.isdisjoint(places),
            "vacated": {key_of(node.id): True for node in changed},
        }
        checks = [check for check in _checks(batch) if check.rows]
        return cls(
            ",\n".join([_START, *(check.fault for check in checks)]) + _VERDICT,
            values | {check.name: check.rows for check in checks},
            {"policy_heads", "store_meta", "change_log", *(check.collection for check in checks)},
        )


def request_keys(batch: Batch) -> list[str]:
    """The key of the batch's request id in `request_ids`, if it has one."""
    return [] if batch.request_id is None else [hashed(batch.request_id)]


class _Check(NamedTuple):
    """An AQL condition on `collection` that holds if the batch is stale, with `rows` bound as `name`."""

    name: str
    rows: list[object]
    collection: str
    fault: str


def _any(name: str, rows: list[object], collection: str, condition: str) -> _Check:
    """A check that fails if some `row` has a document `d` which meets the condition."""
    matches = f"FOR row IN @{name} FOR d IN {collection} FILTER {condition} RETURN 1"
    return _Check(name, rows, collection, f"LENGTH({matches}) > 0")


def _each(name: str, rows: list[object], collection: str, condition: str) -> _Check:
    """A check that fails unless each `row` has a document `d` which meets the condition."""
    matches = f"FOR row IN @{name} FOR d IN {collection} FILTER {condition} RETURN 1"
    return _Check(name, rows, collection, f"LENGTH({matches}) < LENGTH(@{name})")


def _checks(batch: Batch) -> Iterator[_Check]:
    policy, by_key, by_version = batch.policy, "d._key == row", "d._key == row[0] AND d.version == row[1]"
    inserted, deleted = {node.id for node in batch.inserts}, {node.id for node in batch.deletes}

    yield _each("expected", [(key_of(id), v) for id, v in batch.expected.items()], "reward_nodes", by_version)
    versions = {episode_key(policy, id): version for id, version in batch.expected_episodes.items()}
    yield _each(
        "kept", [pair for pair in versions.items() if pair[1] is not None], "episode_records", by_version
    )
    yield _any("unused", [key for key, v in versions.items() if v is None], "episode_records", by_key)

    yield _any("new_keys", [key_of(id) for id in inserted - deleted], "reward_nodes", by_key)
    yield _any(
        "new_places",
        [(episode_key(policy, episode), index) for episode, index in _new_places(batch)],
        "reward_nodes",
        "d.episode_key == row[0] AND d.index == row[1] AND NOT HAS(@vacated, d._key)",
    )
    yield _any("requests", [*request_keys(batch)], "request_ids", by_key)

    # ArangoDB has no foreign keys. Without these two, a node that went meanwhile could come back, or leave
    # edges and messages behind, and one that was stored again under its id could take its old position.
    ends = {end for edge in batch.edges for end in (edge.source, edge.target)}
    used = {*ends, *batch.messages, *(node.id for node in batch.updates)} - inserted - batch.expected.keys()
    yield _each("used", [key_of(id) for id in used], "reward_nodes", by_key)
    positions: list[object] = [(key_of(n.id), n.position) for n in (*batch.updates, *batch.deletes)]
    yield _any("positions", positions, "reward_nodes", "d._key == row[0] AND d.position != row[1]")

    needed = set(batch.needed_vectors) - batch.vectors.keys()
    for kind, collection in VECTORS.items():
        digests: list[object] = [digits(digest) for of_kind, digest in needed if of_kind == kind]
        yield _Check(kind, digests, collection, f"LENGTH({KNOWN_VECTORS[kind]}) < LENGTH(@{kind})")


def _new_places(batch: Batch) -> list[tuple[str, int]]:
    """The episode and index of each inserted node that has both."""
    return [(n.episode, n.index) for n in batch.inserts if n.episode is not None and n.index is not None]


def _new_head(policy: str) -> Document:
    counts = dict.fromkeys(("revision", "written", "removals", "analyzed"), 0)
    named = {"_key": key_of(policy), "policy": policy}
    return named | {"kind": None, "settings": {}, "epoch": uuid.uuid4().hex, **counts}
