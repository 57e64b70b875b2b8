"""MemRL (arXiv 2601.03192): lessons retrieved by similarity, then by learned utility."""

import random
from dataclasses import replace
from datetime import timedelta

import numpy as np

from graphmem.episodes import steps, updates
from graphmem.errors import InvalidInputError
from graphmem.records.identity import state_id
from graphmem.records.steps import Lesson
from graphmem.replica.core import Core
from graphmem.store.documents import Head, Node
from graphmem.store.nodes import now
from graphmem.store.settings import require_kind, settings_of
from graphmem.values.arrays import Floats

# The mean and spread of the default model's cosines between tasks. Candidates' own would blow up tiny gaps.
_COSINE_MEAN, _COSINE_SPREAD = 0.39, 0.14
_MAX_Z = 3
_MOST_INTENTS = 10_000


def write(core: Core, node: Node) -> Lesson:
    """Store a lesson's node, and give the lesson. If its id is stored already, it gives the stored one."""
    if stored := steps.record(core, node.policy, [node], "experience").get(node.id):
        return to_lesson(stored, core.store.head(node.policy))
    return to_lesson(node, None)


def retrieve(
    core: Core,
    policy: str,
    intent: str,
    *,
    intents: int,
    wanted: int,
    q_weight: float,
    epsilon: float,
    seed: int | None,
) -> list[Lesson]:
    """The `wanted` best lessons of the nearest `intents`. Copies of a lesson count as one."""
    draw = random.Random(None if seed is None else f"{seed} {intent}")
    head = core.store.head(policy)
    require_kind(head, "experience")
    nodes, cosines = (
        _candidates(core, policy, intent, intents, settings_of(head).min_similarity) if head else ([], {})
    )
    if not nodes:
        return []
    moment = now()
    lessons = [to_lesson(node, head, moment) for node in nodes]
    similarity = np.array([cosines[node.state_id] for node in nodes])
    scores = (1 - q_weight) * (similarity - _COSINE_MEAN) / _COSINE_SPREAD
    scores += q_weight * _z_scores([lesson.q for lesson in lessons])
    if draw.random() < epsilon:
        picked = draw.sample(range(len(nodes)), min(wanted, len(nodes)))
    else:
        # Clipping makes the very best utilities score alike.
        picked = sorted(range(len(nodes)), key=lambda i: (-scores[i], -q_weight * lessons[i].q))[:wanted]
    return [replace(lessons[i], similarity=float(similarity[i]), score=float(scores[i])) for i in picked]


def _candidates(
    core: Core, policy: str, intent: str, intents: int, least: float
) -> tuple[list[Node], dict[int, float]]:
    """The lessons, nearest first, and their intents' cosines. An intent with only copies takes no place."""
    limit = intents
    while True:
        hits = core.nearest_embedded_states(policy, intent, limit)
        cosines = {id: rounded for id, cosine in hits if (rounded := round(cosine, 9)) >= least}
        nodes = core.store.nodes_of_states(cosines) if cosines else []
        copies: dict[str, list[Node]] = {}
        counted: set[int] = set()
        for node in sorted(nodes, key=lambda node: (-cosines[node.state_id], node.position)):
            text = " ".join(node.action.casefold().split())
            if text in copies:
                copies[text].append(node)
            elif len(counted) < intents or node.state_id in counted:
                copies[text] = [node]
                counted.add(node.state_id)
        if len(counted) == intents or len(cosines) < limit or limit >= _MOST_INTENTS:
            return [_representative(same, cosines) for same in copies.values()], cosines
        limit *= 10


def _representative(copies: list[Node], cosines: dict[int, float]) -> Node:
    """The most used of the nearest copies, so that feedback gathers on one of them."""
    least = cosines[copies[0].state_id] - _COSINE_SPREAD
    return max((node for node in copies if cosines[node.state_id] >= least), key=lambda node: node.uses)


def feedback(
    core: Core, wanted: list[str], reward: float, alpha: float, request_id: str | None
) -> list[Lesson]:
    """Move the `wanted` lessons' utilities toward `reward` by the share `alpha`, once for a `request_id`."""
    if not wanted:
        return []
    some = next(iter(core.store.nodes(wanted[:1]).values()), None)
    policy = some.policy if some else "experience"

    def attempt() -> list[Lesson]:
        survey = core.store.survey(policy, node_ids=wanted, request_id=request_id)
        old = [survey.nodes[id] for id in wanted if id in survey.nodes]
        if any(node.initial_q is None or node.policy != old[0].policy for node in old):
            raise InvalidInputError("ids must name lessons, all in one policy.", field="ids")
        if survey.request_seen:
            return [to_lesson(node, survey.head) for node in old]
        if missing := [id for id in wanted if id not in survey.nodes]:
            raise steps.no_such_node("ids", missing[0])
        moment = now()
        utilities = [to_lesson(node, survey.head, moment).q for node in old]
        new = [
            replace(node, reward=q + alpha * (reward - q), uses=node.uses + 1, rated_at=moment)
            for node, q in zip(old, utilities, strict=True)
        ]
        updates.commit_rewrite(core, survey, old, new, request_id=request_id)
        return [to_lesson(node, None) for node in new]

    return core.retrying(attempt)


def ids_of_intent(core: Core, policy: str, intent: str) -> list[str]:
    require_kind(core.store.head(policy), "experience")
    nodes = core.store.nodes_of_states([state_id(policy, intent, None)])
    return [node.id for node in sorted(nodes, key=lambda node: node.position)]


def to_lesson(node: Node, head: Head | None, moment: int | None = None) -> Lesson:
    """A node as a lesson at that `moment`. With a half-life, its utility fades toward the initial one."""
    q, initial_q, half_life = node.reward, node.initial_q or 0.0, settings_of(head).half_life
    if half_life and node.rated_at is not None:
        age = timedelta(microseconds=max((moment or now()) - node.rated_at, 0))
        q = initial_q + (q - initial_q) * 2 ** -(age / half_life)
    return Lesson(
        id=node.id,
        intent=node.state,
        experience=node.action,
        q=q,
        uses=node.uses,
        initial_q=initial_q,
        policy=node.policy,
    )


def _z_scores(utilities: list[float]) -> Floats:
    q = np.array(utilities)
    if np.ptp(q) <= 1e-12 * np.abs(q).max():
        return np.zeros(len(q))
    q = (q - q.min()) / np.ptp(q)
    return np.asarray(np.clip((q - q.mean()) / q.std(), -_MAX_Z, _MAX_Z))
