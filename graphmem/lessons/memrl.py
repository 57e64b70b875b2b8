"""MemRL (arXiv 2601.03192): lessons retrieved by similarity, then by learned utility."""

import math
import random
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from graphmem.episodes import steps, updates
from graphmem.errors import InvalidInputError
from graphmem.lessons.spread import spread_of, text_of
from graphmem.lessons.trial import lift_of
from graphmem.records.identity import state_id
from graphmem.records.lessons import DEFAULT_LESSONS, Lesson
from graphmem.replica.core import Core
from graphmem.store.documents import Head, Node
from graphmem.store.lesson_facts import LessonFacts
from graphmem.store.nodes import context_of, now
from graphmem.store.settings import require_kind, settings_of
from graphmem.values.arrays import Floats

_MAX_Z = 3
_MOST_INTENTS = 10_000
# Stands for the logarithm of nothing, where a feedback leaves none of the earlier utility.
_ALL_FADED = 50.0


class Candidate(NamedTuple):
    """A lesson's node, with its intent's cosine, its utility now, and MemRL's score."""

    node: Node
    similarity: float
    q: float
    score: float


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
    admits: Callable[[Head, Node], bool],
) -> list[Lesson]:
    """The `wanted` best lessons of the nearest `intents`. Retired ones come after all others."""
    draw, head = random.Random(None if seed is None else f"{seed} {intent}"), core.store.head(policy)
    require_kind(head, "experience")
    if head is None:
        return []
    found = candidates(core, head, intent, intents, q_weight, lambda node, _: admits(head, node))
    if found and draw.random() < epsilon:
        found = draw.sample(found, min(wanted, len(found)))
    else:
        # Clipping makes the very best utilities score alike.
        found.sort(key=lambda each: (is_retired(each.node), -each.score, -q_weight * each.q))
    return [
        replace(to_lesson(each.node, head), q=each.q, similarity=each.similarity, score=each.score)
        for each in found[:wanted]
    ]


def is_retired(node: Node) -> bool:
    return LessonFacts.of(node).trial.status == "retired"


def candidates(
    core: Core, head: Head, intent: str, intents: int, q_weight: float, admits: Callable[[Node, float], bool]
) -> list[Candidate]:
    """The lessons of the nearest `intents`, nearest first, less any that `admits` refuses at their cosine.

    Copies of a lesson count as one, and an intent with only copies or refused lessons takes no place.
    """
    limit, least = intents, settings_of(head).min_similarity
    while True:
        hits = core.nearest_embedded_states(head.policy, intent, limit)
        cosines = {id: rounded for id, cosine in hits if (rounded := round(cosine, 9)) >= least}
        nodes = core.store.nodes_of_states(cosines) if cosines else []
        copies: dict[str, list[Node]] = {}
        counted: set[int] = set()
        for node in sorted(nodes, key=lambda node: (-cosines[node.state_id], node.position)):
            text = text_of(node)
            has_room = text in copies or len(counted) < intents or node.state_id in counted
            if has_room and admits(node, cosines[node.state_id]):
                counted.update([node.state_id] * (text not in copies))
                copies.setdefault(text, []).append(node)
        if len(counted) == intents or len(cosines) < limit or limit >= _MOST_INTENTS:
            return _scored(core, head, list(copies.values()), cosines, q_weight) if copies else []
        limit *= 10


def _scored(
    core: Core, head: Head, copies: list[list[Node]], cosines: dict[int, float], q_weight: float
) -> list[Candidate]:
    (mean, deviation), half_life, moment = spread_of(core, head), settings_of(head).half_life, now()

    def representative(same: list[Node]) -> Node:
        """The most used of the nearest copies, so that feedback gathers on one of them."""
        least = cosines[same[0].state_id] - deviation
        return max((node for node in same if cosines[node.state_id] >= least), key=lambda node: node.uses)

    nodes = list(map(representative, copies))
    utilities = [_utility(node, half_life, moment) for node in nodes]
    similarity = np.array([cosines[node.state_id] for node in nodes])
    scores = (1 - q_weight) * (similarity - mean) / deviation + q_weight * _z_scores(utilities)
    return list(map(Candidate, nodes, similarity.tolist(), utilities, scores.tolist()))


def feedback(
    core: Core, wanted: list[str], reward: float, alpha: float, request_id: str | None
) -> list[Lesson]:
    """Move the `wanted` lessons' utilities toward `reward` by the share `alpha`, once for a `request_id`."""
    if not wanted:
        return []
    some = next(iter(core.store.nodes(wanted[:1]).values()), None)
    policy = some.policy if some else DEFAULT_LESSONS

    def attempt() -> list[Lesson]:
        survey = core.store.survey(policy, node_ids=wanted, request_id=request_id)
        old = [survey.nodes[id] for id in wanted if id in survey.nodes]
        if any(node.initial_q is None or node.policy != old[0].policy for node in old):
            raise InvalidInputError("ids must name lessons, all in one policy.", field="ids")
        if survey.request_seen:
            return [to_lesson(node, survey.head) for node in old]
        if missing := [id for id in wanted if id not in survey.nodes]:
            raise steps.no_such_node("ids", missing[0])
        new = [after_feedback(node, survey.head, reward, alpha) for node in old]
        updates.commit_rewrite(core, survey, old, new, request_id=request_id)
        return [to_lesson(node, None) for node in new]

    return core.retrying(attempt)


def after_feedback(node: Node, head: Head | None, reward: float, alpha: float) -> Node:
    """A copy of the lesson's node after MemRL's update."""
    moment, half_life = now(), settings_of(head).half_life
    q, faded = _utility(node, half_life, moment), faded_by(node, head, moment) + fading_of(alpha)
    facts = LessonFacts.of(node)._replace(faded=faded).to_json()
    return replace(node, reward=q + alpha * (reward - q), uses=node.uses + 1, rated_at=moment, lesson=facts)


def fading_of(alpha: float) -> float:
    """What one feedback adds to a lesson's `faded`."""
    return -math.log1p(-alpha) if alpha < 1 else _ALL_FADED


def faded_by(node: Node, head: Head | None, moment: int) -> float:
    """The lesson's `faded` at that moment, with the time since its last feedback."""
    halvings = _half_lives(node, settings_of(head).half_life, moment)
    return LessonFacts.of(node).faded + min(halvings * math.log(2), _ALL_FADED)


def ids_of_intent(core: Core, policy: str, intent: str) -> list[str]:
    require_kind(core.store.head(policy), "experience")
    nodes = core.store.nodes_of_states([state_id(policy, intent, None)])
    return [node.id for node in sorted(nodes, key=lambda node: node.position)]


def to_lesson(node: Node, head: Head | None) -> Lesson:
    """A node as a lesson. With a half-life, its utility has faded toward the initial one."""
    trial, _, provenance = LessonFacts.of(node)
    return Lesson(
        id=node.id,
        intent=node.state,
        experience=node.action,
        q=_utility(node, settings_of(head).half_life, now()),
        uses=node.uses,
        initial_q=node.initial_q or 0.0,
        policy=node.policy,
        context=context_of(node),
        sources=list(provenance.sources) if provenance else [],
        status=trial.status,
        lift=lift_of(trial),
        learned_from=provenance.policy if provenance else None,
    )


def _utility(node: Node, half_life: timedelta | None, moment: int) -> float:
    initial_q, halvings = node.initial_q or 0.0, _half_lives(node, half_life, moment)
    return initial_q + (node.reward - initial_q) * 2**-halvings if halvings else node.reward


def _half_lives(node: Node, half_life: timedelta | None, moment: int) -> float:
    """How many have passed since the lesson's last feedback."""
    if not half_life or node.rated_at is None:
        return 0
    return timedelta(microseconds=max(moment - node.rated_at, 0)) / half_life


def _z_scores(utilities: list[float]) -> Floats:
    q = np.array(utilities)
    if np.ptp(q) <= 1e-12 * np.abs(q).max():
        return np.zeros(len(q))
    q = (q - q.min()) / np.ptp(q)
    return np.asarray(np.clip((q - q.mean()) / q.std(), -_MAX_Z, _MAX_Z))
