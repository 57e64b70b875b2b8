"""What holds of all that graphmem stores. A database lets a flipped bit, or an edit by hand, pass.

Each check raises one of `UNSOUND`, which its store turns into a `DamagedStoreError`.
"""

import json
from collections.abc import Collection, Iterable
from dataclasses import fields
from functools import cache
from itertools import chain, compress
from operator import attrgetter, lt
from typing import Any, TypeVar, get_args, get_type_hints

import numpy as np

from graphmem.checks import MAX_REWARD
from graphmem.embedders.protocol import Vectors
from graphmem.records.identity import digest, observation_text, state_id
from graphmem.store.documents import (
    ActionTotals,
    Changes,
    Edge,
    EpisodeRecord,
    Head,
    Message,
    Node,
    Role,
    Row,
    Space,
    StepTexts,
)

T = TypeVar("T")

# What reading a value of the wrong type or shape raises.
UNSOUND = (ValueError, TypeError, LookupError, ArithmeticError, AttributeError)

# The years 1 to 9999, in microseconds.
_FIRST_MOMENT, _LAST_MOMENT = -62_135_596_800_000_000, 253_402_300_799_999_999
_MOST = 2**62
_node_values = attrgetter(*(field.name for field in fields(Node)))


def require(holds: object) -> None:
    if not holds:
        raise ValueError("A stored value is not as graphmem writes it.")


def as_asked(found: list[T], field: str, asked: Collection[object]) -> list[T]:
    """A damaged index may lead to other rows."""
    require(set(asked).issuperset(map(attrgetter(field), found)))
    return found


def is_unaltered(node: Node) -> bool:
    """Its vectors' keys are digests of its texts, and so serve as their checksums."""
    policy, has_next = node.policy, node.next_state is not None or node.next_state_key is not None
    return (node.state_id, node.next_state_id, node.observation_id) == (
        state_id(policy, node.state, node.state_key),
        state_id(policy, node.next_state, node.next_state_key) if has_next else None,
        digest("observation", policy, observation_text(node.state, node.action, node.outcome)),
    )


def sound_node(node: Node) -> Node:
    """But for its context, which a store checks in its own quickest way."""
    _require_types(Node, tuple(map(type, _node_values(node))))
    require(
        abs(node.reward) <= MAX_REWARD
        and abs(node.final_reward or 0) <= MAX_REWARD
        and abs(node.initial_q or 0) <= MAX_REWARD
        and _FIRST_MOMENT <= node.created_at <= _LAST_MOMENT
        and _FIRST_MOMENT <= (node.rated_at or 0) <= _LAST_MOMENT
        and 0 <= node.uses < _MOST
        and 0 <= node.version < _MOST
        and 0 <= (node.index or 0) < _MOST
    )
    if node.valid_actions is not None:
        _require_offer(node.valid_actions)
    return node


def with_sound_context(node: Node) -> Node:
    require(isinstance(json.loads(node.context), dict))
    return node


def sound_texts(rows: list[Any]) -> list[StepTexts]:
    """From rows of a position, a context, and texts that may be missing."""
    _, contexts, *texts = zip(*rows, strict=True) if rows else ((), ())
    require(set(map(type, chain(contexts, *texts))) <= {str, type(None)})
    require(all(type(json.loads(context)) is dict for context in set(contexts)))
    return [StepTexts(int(row[0]), row[1], row[2:]) for row in rows]


def sound_episode(record: EpisodeRecord) -> EpisodeRecord:
    require(record.kind in ("chat", "steps"))
    require(all(type(text) is str for text in (record.policy, record.id, record.name)))
    require(all(type(text) in (str, type(None)) for text in (record.origin, record.forked_from)))
    numbers = record.version, record.size, record.opening, record.ending
    moments = record.started_at, record.updated_at, record.assigned_at or 0
    require(all(type(number) is int for number in (*numbers, *moments)) and 0 <= record.size < _MOST)
    require(min(moments) >= _FIRST_MOMENT and max(moments) <= _LAST_MOMENT)
    require(abs(record.rating or 0) <= 2 * MAX_REWARD and 0 <= (record.holdout or 0) <= 1)
    require(record.held_out in (None, False, True))
    require((record.held_out is None) == (record.holdout is None) == (record.assigned_at is None))
    require(type(record.context) is type(record.lessons) is str)
    require(record.context == "{}" or type(json.loads(record.context)) is dict)
    return record


def sound_message(role: Any, text: Any) -> Message:
    require(role in get_args(Role) and type(text) is str)
    return Message(role, text)


def sound_head(head: Head) -> Head:
    counts = head.revision, head.written, head.removals, head.analyzed
    require(all(type(count) is int and 0 <= count < _MOST for count in counts))
    require(type(head.policy) is str and type(head.settings) is dict)
    require(head.kind in (None, "steps", "experience"))
    return head


def sound_changes(changes: Changes) -> Changes:
    rows = changes.rows
    require(set(map(type, chain.from_iterable(changes.links))) <= {int})
    if rows:
        cells: list[Any] = list(chain.from_iterable(rows))
        columns = {name: cells[place :: len(Row._fields)] for place, name in enumerate(Row._fields)}
        for column, allowed in zip(columns.values(), _types_of(Row), strict=True):
            require(allowed.issuperset(map(type, column)))
        positions, times = columns["position"], columns["created_at"]
        require(all(map(lt, positions, [*positions[1:], changes.head.written])))
        require(min(times) >= _FIRST_MOMENT and max(times) <= _LAST_MOMENT)
        require(max(map(abs, columns["total_reward"])) <= 2 * MAX_REWARD)
        for offer in set(columns["valid_actions"]) - {None}:
            _require_offer(offer)
    return changes


def sound_edge(ends_and_action: Iterable[Any]) -> Edge:
    edge = Edge(*ends_and_action)
    _require_types(Edge, tuple(map(type, edge)))
    return edge


def sound_totals(totals: ActionTotals) -> ActionTotals:
    _require_types(ActionTotals, tuple(map(type, totals)))
    require(max(-totals.lowest, totals.highest) <= 2 * MAX_REWARD)
    return totals


def sound_space(space: Space) -> Space:
    require(type(space.id) is type(space.model) is str and all(abs(number) < 1.01 for number in space.probe))
    return space


def are_sound(vectors: Vectors) -> Any:
    """For each row, whether none of its numbers is larger than a unit vector's can be."""
    with np.errstate(all="ignore"):
        return np.einsum("ij,ij->i", vectors, vectors) < 1.01


def without_unsound(keys: list[int], vectors: Vectors) -> tuple[list[int], Vectors]:
    sound = are_sound(vectors)
    return (keys, vectors) if sound.all() else (list(compress(keys, sound)), vectors[sound])


def _require_offer(valid_actions: str) -> None:
    actions = json.loads(valid_actions)
    require(type(actions) is list and all(type(action) is str for action in actions))


@cache
def _require_types(record: type, types: tuple[type, ...]) -> None:
    require(all(found in allowed for found, allowed in zip(types, _types_of(record), strict=True)))


@cache
def _types_of(record: type) -> list[set[type]]:
    """For each field. SQLite has no flags."""
    hints = get_type_hints(record).values()
    return [{bool, int} if hint is bool else set(get_args(hint) or [hint]) for hint in hints]
