"""An episode's rating on its nodes. The last one carries it, so that values are backed up from there."""

from collections.abc import Sequence
from dataclasses import replace

from graphmem.errors import InvalidInputError
from graphmem.store.documents import Node


def finished(last: Node, reward: float, *, truncated: bool = False) -> Node:
    """A copy of an episode's last step that ends it, with that late reward on top of its own."""
    return replace(
        last,
        final_reward=reward,
        truncated=truncated or last.truncated,
        terminated=not truncated and (last.terminated or not last.truncated),
    )


def rate_chat(nodes: Sequence[Node], rating: float) -> None:
    """Put the rating on the last of a chat's turns, in place of any earlier one."""
    if not nodes:
        raise nothing_to_rate()
    for node in nodes:
        if node.is_end or node is nodes[-1]:
            node.reward, node.final_reward = 0.0, None
    nodes[-1].final_reward, nodes[-1].terminated = rating, not nodes[-1].truncated


def nothing_to_rate() -> InvalidInputError:
    return InvalidInputError(
        "The chat has no assistant turn yet, so there is nothing to rate.", field="reward"
    )


def move_ending(was_last: Node, last: Node) -> None:
    """Move the rating to the new last turn of a chat that goes on after it was rated."""
    if was_last.is_end:
        last.reward, last.final_reward = was_last.reward, was_last.final_reward
        last.terminated, last.truncated = was_last.terminated, was_last.truncated
        unrate(was_last)


def unrate(node: Node) -> None:
    node.reward, node.final_reward = 0.0, None
    node.terminated = node.truncated = False
