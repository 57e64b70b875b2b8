"""Converting between callers' records and stored nodes."""

import json
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from hashlib import blake2b
from typing import Any

from graphmem import checks
from graphmem.records.changes import step_of
from graphmem.records.identity import StateRef, digest, observation_text, state_id
from graphmem.records.steps import RewardMemory, Step, new_id
from graphmem.store.documents import Node, VectorKey
from graphmem.store.turns import AS_STEP

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_KEPT_BY_UPDATES = (
    *("position", "version", "fingerprint", "index"),
    *("initial_q", "uses", "rated_at", "turn", "lesson"),
)


def now() -> int:
    return time.time_ns() // 1000


def to_microseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def to_datetime(microseconds: int) -> datetime:
    return _EPOCH + microseconds * _MICROSECOND


def node_from_step(step: Step, policy: str, *, final_reward: float | None = None) -> Node:
    """The step as a node, with every field checked, and with its digests and its fingerprint."""
    checks.instance("step", step, Step)
    state, key = StateRef.checked(step.state, step.state_key)
    next_state, next_key, next_id = None, None, None
    if step.next_state is not None or step.next_state_key is not None:
        next_state, next_key = StateRef.checked(step.next_state, step.next_state_key, "next_state")
        next_id = state_id(policy, next_state, next_key)
    valid_actions = checks.valid_actions(step.valid_actions)
    is_dated = step.created_at is not None
    node = Node(
        id=new_id() if step.id is None else checks.name("id", step.id),
        policy=policy,
        state=state or "",
        state_key=key,
        state_id=state_id(policy, state, key),
        action=checks.text("action", step.action),
        reward=checks.reward("reward", step.reward),
        final_reward=None if final_reward is None else checks.reward("final_reward", final_reward),
        next_state=next_state,
        next_state_key=next_key,
        next_state_id=next_id,
        terminated=checks.flag("terminated", step.terminated),
        truncated=checks.flag("truncated", step.truncated),
        episode=checks.optional_name("episode", step.episode),
        valid_actions=None if valid_actions is None else json.dumps(valid_actions, ensure_ascii=False),
        outcome=checks.string("outcome", step.outcome),
        context=checks.context_json(step.context),
        created_at=to_microseconds(checks.moment("created_at", step.created_at)) if is_dated else now(),
    )
    if step.kind != "steps":
        node.turn = _turn_of_step(step)
    node.observation_id = digest("observation", policy, observation_of(node))
    node.fingerprint = fingerprint(node, is_dated=is_dated)
    return node


def _turn_of_step(step: Step) -> str | None:
    """A step with a key or with no episode is a planner's, whatever made its state."""
    if step.kind != "chat":
        raise checks.invalid("kind", "'steps' or 'chat'", step.kind)
    return AS_STEP if step.episode is not None and step.state_key is None else None


def lesson_node(step: Step, policy: str) -> Node:
    """A triplet is a node whose state is the intent, whose action is the experience and whose reward is q."""
    node = node_from_step(step, policy)
    node.initial_q = node.reward
    return node


def node_from_record(record: RewardMemory) -> Node:
    step = step_of(record)
    return node_from_step(step, checks.name("policy", record.policy), final_reward=record.final_reward)


def context_of(node: Node) -> dict[str, Any]:
    context: dict[str, Any] = json.loads(node.context)
    return context


def to_record(node: Node, score: float | None = None) -> RewardMemory:
    return RewardMemory(
        node.state,
        node.action,
        node.reward,
        node.outcome,
        node.policy,
        context_of(node),
        id=node.id,
        created_at=to_datetime(node.created_at),
        score=score,
        next_state=node.next_state,
        terminated=node.terminated,
        truncated=node.truncated,
        episode=node.episode,
        index=node.index,
        state_key=node.state_key,
        next_state_key=node.next_state_key,
        valid_actions=None if node.valid_actions is None else json.loads(node.valid_actions),
        final_reward=node.final_reward,
    )


def updated(stored: Node, supplied: Node) -> Node:
    """The fields that a caller supplies, with the stored node's bookkeeping."""
    return replace(supplied, **{field: getattr(stored, field) for field in _KEPT_BY_UPDATES})


def moved(node: Node, episode: str, *, is_dated: bool) -> Node:
    """A copy of a node that is not stored yet, as if it had been given for that episode."""
    node = replace(node, episode=episode)
    node.fingerprint = fingerprint(node, is_dated=is_dated)
    return node


def is_resend(node: Node, stored: Node) -> bool:
    """Whether `node` is the stored one, sent again.

    A node that was read back has gained a time, and any updates. An episode's step may have got its valid
    actions from an `act` that the handle which resends it never saw.
    """
    if node.fingerprint == stored.fingerprint or node.fingerprint == fingerprint(stored, is_dated=True):
        return True
    if node.episode is None or node.valid_actions is not None:
        return False
    offered = replace(node, valid_actions=stored.valid_actions)
    is_dated = node.fingerprint == fingerprint(node, is_dated=True)
    return fingerprint(offered, is_dated=is_dated) == stored.fingerprint


def vector_keys(node: Node) -> list[VectorKey]:
    return [("state", node.state_id), ("observation", node.observation_id)]


def observation_of(node: Node) -> str:
    return observation_text(node.state, node.action, node.outcome)


def fingerprint(node: Node, *, is_dated: bool) -> str:
    """A digest of what a caller supplies. Stored nodes keep it, so its recipe may not change."""
    context = node.context if node.context == "{}" else json.dumps(context_of(node), sort_keys=True)
    supplied = (
        node.policy,
        node.state,
        node.state_key,
        node.action,
        node.reward,
        node.final_reward,
        node.next_state,
        node.next_state_key,
        node.terminated,
        node.truncated,
        node.episode,
        node.valid_actions,
        node.outcome,
        context,
        node.created_at if is_dated else None,
    )
    return blake2b(repr(supplied).encode("ascii", "backslashreplace"), digest_size=12).hexdigest()
