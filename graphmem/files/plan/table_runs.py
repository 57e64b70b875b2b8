"""How far a run is a stored episode, and what that episode becomes with it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from graphmem.chats.chat import Heard
from graphmem.chats.credentials import HIDDEN
from graphmem.episodes.node_credentials import reworded
from graphmem.episodes.ratings import move_ending
from graphmem.files.scratch.runs import Run, chained
from graphmem.records.identity import normalized
from graphmem.store.documents import Node
from graphmem.store.nodes import moved
from graphmem.store.turns import StoredTurn, beside, with_beside

# Two runs that differ in one of these are two, whatever their ids and turns.
_TELLING = ("uuid", "trial", "epoch", "seed")


def shared_steps(held: Sequence[Node], run: Run) -> int:
    """How many steps both start with. Rewards take no part."""
    if run.is_chat:
        return _shared_turns(held, run)
    for place, (old, new) in enumerate(zip(held, run.nodes, strict=False)):
        # A late reward ends an episode that may still grow.
        old_ends = old.is_end and old.final_reward is None
        other_goes_on = place + 1 < len(run.nodes if old_ends else held)
        ends_alone = old_ends != new.is_end and other_goes_on
        if ends_alone or not is_same_step(old, new) or (run.is_dated and old.created_at != new.created_at):
            return place
    return min(len(held), len(run.nodes))


def is_same_step(old: Node, new: Node) -> bool:
    is_same = (old.state_id, old.action, old.next_state_id) == (new.state_id, new.action, new.next_state_id)
    return is_same and (
        old.context == new.context or not _conflicts(json.loads(old.context), json.loads(new.context))
    )


def is_edit(held: Sequence[Node], run: Run, shared: int) -> bool:
    """Whether a chat that parts from the stored one is that one, edited, and not another try at its task."""
    if not run.is_chat or not any(Heard.in_state(node.state).user for node in held[:shared]):
        return False
    old, new = (list(map(StoredTurn.of, nodes[:shared])) for nodes in (held, run.nodes))
    ids = [(a.checksums.ids, b.checksums.ids) for a, b in zip(old, new, strict=True)]
    return not (_is_apart(old[0], new[0], run) or any(a and b and a != b for a, b in ids))


def revised(held: Sequence[Node], run: Run, episode: str) -> list[Node]:
    """A run that is only the start of the stored one takes nothing from it."""
    shared = shared_steps(held, run)
    nodes = [replace(node) for node in (held if shared == len(run.nodes) else held[:shared])]
    if not run.is_chat:
        nodes[:shared] = map(with_rewards_of, nodes[:shared], run.nodes)
    else:
        nodes[:shared] = map(_hidden_as, nodes[:shared], run.nodes)
    if run.is_chat and shared and shared == len(nodes):
        old, new = beside(nodes[-1]), beside(run.nodes[shared - 1])
        if shared < len(run.nodes) or (
            "results" in old and len(new["checksums"][2]) > len(old["checksums"][2] or ())
        ):
            nodes[-1] = with_beside(nodes[-1], **new)
    for given in run.nodes[shared:]:
        node = moved(given, episode, is_dated=run.is_dated)
        node.id = chained(nodes[-1].id if nodes else "", node.fingerprint)
        nodes.append(node)
    if 0 < shared == len(held) < len(nodes):
        if run.is_chat:
            move_ending(nodes[shared - 1], nodes[-1])
        elif (late := nodes[shared - 1].final_reward) is not None:
            nodes[shared - 1].final_reward, nodes[shared - 1].terminated = (
                None,
                run.nodes[shared - 1].terminated,
            )
            nodes[-1].final_reward, nodes[-1].terminated = late, not nodes[-1].truncated
    return nodes


def _hidden_as(old: Node, new: Node) -> Node:
    """A stored turn without the credentials that its new copy hides, which a later turn may have named."""

    def hidden(held: Any, given: Any) -> Any:
        if isinstance(held, dict) and isinstance(given, dict):
            return {name: hidden(value, given.get(name)) for name, value in held.items()}
        if isinstance(held, list) and isinstance(given, list) and len(held) == len(given):
            return list(map(hidden, held, given))
        return given if isinstance(given, str) and given.count(HIDDEN) > str(held).count(HIDDEN) else held

    if HIDDEN not in new.state + new.context:
        return old
    context = hidden(json.loads(old.context), json.loads(new.context))
    return reworded(old, lambda text: hidden(text, new.state) if text == old.state else text, context)


def with_rewards_of(old: Node, new: Node) -> Node:
    """A late reward stays, and so does an end."""
    if new.reward == old.total_reward:
        new = replace(new, reward=old.reward)
    if old.is_end:
        return replace(old, reward=new.reward)
    return replace(old, reward=new.reward, terminated=new.terminated, truncated=new.truncated)


def _shared_turns(held: Sequence[Node], run: Run) -> int:
    for place, (old, new) in enumerate(
        zip(map(StoredTurn.of, held), map(StoredTurn.of, run.nodes), strict=False)
    ):
        # A later turn, or a later release, may know of other credentials.
        states = normalized(old.node.state), normalized(new.node.state)
        is_same_state = states[0] == states[1] or any(HIDDEN in state for state in states)
        if not is_same_state or old.checksums.turn != new.checksums.turn:
            return place
        if place == 0:
            opening = beside(new.node)["opening"]
            is_told_apart = _conflicts({name: old.own[name] for name in _TELLING if name in old.own}, new.own)
            is_told_apart |= run.name is None and not run.is_snapshot and _is_apart(old, new, run)
            if is_told_apart or beside(old.node).get("opening", opening) != opening:
                return 0
    return min(len(held), len(run.nodes))


def _is_apart(old: StoredTurn, new: StoredTurn, run: Run) -> bool:
    return _conflicts(old.own, new.own) or (run.is_dated and old.node.created_at != new.node.created_at)


def _conflicts(old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    """A table has as text what JSON has as a number."""
    pairs = ((old[name], new[name]) for name in old.keys() & new.keys())
    return any(a != b and str(a).lower() != str(b).lower() and HIDDEN not in f"{a}{b}" for a, b in pairs)
