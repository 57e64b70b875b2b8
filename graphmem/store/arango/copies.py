"""Writes that are worked out from a policy's text beforehand: its published graphs, and staged vectors."""

from collections.abc import Iterable

from graphmem.store.arango.codec import Document, color, hashed, key_of, label
from graphmem.store.arango.layout import GRAPHS, HEAD
from graphmem.store.arango.server import Session
from graphmem.store.arango.statements import Statement, execute, fence, insert, pack, purge
from graphmem.store.documents import Head, PublishedGraph, PublishedState
from graphmem.store.protocol import StaleError

_WORDINGS_SHOWN = 20


def write_copy(
    session: Session, base: Head, statements: Iterable[Statement], *, replace: bool = False
) -> None:
    """Apply the statements atomically, or raise `StaleError` if anything was erased since `base`.

    With `replace`, the policy's documents are first removed from the statements' collections.
    """
    key, statements = key_of(base.policy), list(statements)
    collections, queries = [statement.collection for statement in statements], pack(statements)
    with session.transaction(read=["policy_heads"], write=["fences", *collections]) as inside:
        execute(inside, pack([fence(key)]))
        head = inside.first(f"RETURN {HEAD}", policy_key=key)
        if head is None or (head["epoch"], head["removals"]) != (base.epoch, base.removals):
            raise StaleError
        if replace:
            for collection in collections:
                purge(inside, collection, key)
        execute(inside, queries)


def graph(name: str, policy: str, published: PublishedGraph) -> list[Statement]:
    """Statements that insert the policy's states and moves into the named graph."""
    (nodes, links), (states, moves) = GRAPHS[name], published
    owner: Document = {"policy": policy, "policy_key": key_of(policy)}
    vertices: dict[int | str, Document] = {
        i: _vertex(policy, state) | owner for i, state in enumerate(states)
    }
    for stop in {move.target for move in moves if isinstance(move.target, str)}:
        vertices[stop] = {
            "_key": hashed(policy, stop),
            "stop": stop,
            "label": f"({stop})",
            "color": stop,
        } | owner
    edges = []
    for move in moves:
        best = move.action == states[move.source].best_action
        share = "" if move.probability == 1 else f" {move.probability:.0%}"
        edges.append(
            owner
            | {
                "_from": f"{nodes}/{vertices[move.source]['_key']}",
                "_to": f"{nodes}/{vertices[move.target]['_key']}",
                "action": move.action,
                "probability": move.probability,
                "q": move.q,
                "count": move.observations,
                "mean_reward": move.mean_reward,
                "best": best,
                "label": f"{label(move.action, 24)}{share} (Q {move.q:.3g})",
                "color": "best" if best else "other",
            }
        )
    return [insert(nodes, list(vertices.values())), insert(links, edges)]


def _vertex(policy: str, state: PublishedState) -> Document:
    wordings = {"wordings": list(state.wordings[:_WORDINGS_SHOWN]), "wording_count": len(state.wordings)}
    return (wordings if state.wordings else {}) | {
        # The same in each publication, so that a start node saved in the UI stays good.
        "_key": hashed(policy, state.key, state.text if state.key is None else None),
        "state": state.text,
        "state_key": state.key,
        "value": state.value,
        "best_action": state.best_action,
        "label": label(state.text) + ("" if state.value is None else f" ({state.value:.3g})"),
        "color": "dead end" if state.value is None else color(state.value),
    }
