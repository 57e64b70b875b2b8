"""How far a table's run is a stored episode, and what that episode becomes with it."""

import json
from collections.abc import Sequence
from dataclasses import replace

from graphmem.files.scratch.runs import Run, chained
from graphmem.store.context_items import are_in_conflict
from graphmem.store.documents import Node
from graphmem.store.nodes import moved


def shared_steps(held: Sequence[Node], run: Run) -> int:
    """How many steps both start with. Rewards take no part."""
    for place, (old, new) in enumerate(zip(held, run.nodes, strict=False)):
        # A late reward ends an episode that may still grow.
        old_ends = old.is_end and old.final_reward is None
        other_goes_on = place + 1 < len(run.nodes if old_ends else held)
        ends_alone = old_ends != new.is_end and other_goes_on
        if ends_alone or not is_same_step(old, new) or (run.is_dated and old.created_at != new.created_at):
            return place
    return min(len(held), len(run.nodes))


def is_same_step(old: Node, new: Node) -> bool:
    # A step whose action was renamed keeps the fingerprint that it was stored with.
    is_same_action = old.action == new.action or old.fingerprint in _fingerprints(new, old.episode)
    is_same = is_same_action and (old.state_id, old.next_state_id) == (new.state_id, new.next_state_id)
    return is_same and (
        old.context == new.context or not are_in_conflict(json.loads(old.context), json.loads(new.context))
    )


def _fingerprints(node: Node, episode: str | None) -> set[str]:
    return {moved(node, episode, is_dated=each).fingerprint for each in (False, True)} if episode else set()


def revised(held: Sequence[Node], run: Run, episode: str) -> list[Node]:
    """The stored nodes with the run's rewards, and then the steps by which the run is longer."""
    shared = shared_steps(held, run)
    nodes = [*map(with_rewards_of, held[:shared], run.nodes), *held[shared:]]
    for given in run.nodes[shared:] if shared == len(held) else ():
        node = moved(given, episode, is_dated=run.is_dated)
        node.id = chained(nodes[-1].id if nodes else "", node.fingerprint)
        nodes.append(node)
    if 0 < shared == len(held) < len(nodes) and (late := nodes[shared - 1].final_reward) is not None:
        nodes[shared - 1].final_reward, nodes[shared - 1].terminated = None, run.nodes[shared - 1].terminated
        nodes[-1].final_reward, nodes[-1].terminated = late, not nodes[-1].truncated
    return nodes


def with_rewards_of(old: Node, new: Node) -> Node:
    """A copy of the stored step with the new one's reward. A late reward stays, and so does an end."""
    if new.reward == old.total_reward:
        new = replace(new, reward=old.reward)
    if old.is_end:
        return replace(old, reward=new.reward)
    return replace(old, reward=new.reward, terminated=new.terminated, truncated=new.truncated)
