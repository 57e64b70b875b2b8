"""MemRL (arXiv 2601.03192): lessons retrieved by similarity, then by learned utility."""

import random
from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta

import numpy as np

from graphmem import checks
from graphmem.engine.runtime.core import Core
from graphmem.engine.runtime.nodes import node_from_step, now
from graphmem.engine.runtime.settings import require_kind, settings_of
from graphmem.engine.write import recording, rewriting
from graphmem.errors import InvalidInputError
from graphmem.identity import state_id
from graphmem.records import Lesson, Step
from graphmem.store.documents import Head, Node
from graphmem.values.arrays import Floats

# The mean and spread of the default model's cosines between tasks. Candidates' own would blow up tiny gaps.
_COSINE_MEAN, _COSINE_SPREAD = 0.39, 0.14
_MAX_Z = 3


class Experience:
    """`mem.experience`. Lessons live in policies of their own, apart from steps."""

    def __init__(self, core: Core) -> None:
        self._core = core

    def write(
        self,
        intent: str,
        experience: str,
        initial_q: float = 0.5,
        *,
        id: str | None = None,
        policy: str = "experience",
    ) -> Lesson:
        """Store a lesson. Sending it again, id and all, gives the stored one."""
        checks.text("intent", intent)
        checks.text("experience", experience)
        step = Step(intent, experience, checks.reward("initial_q", initial_q), id=id)
        node = lesson_node(step, checks.name("policy", policy))
        if stored := recording.record(self._core, policy, [node], "experience").get(node.id):
            return to_lesson(stored, self._core.store.head(policy))
        return to_lesson(node, None)

    def retrieve(
        self,
        intent: str,
        *,
        top_k_semantic: int = 10,
        top_k_q: int = 3,
        q_weight: float = 0.5,
        epsilon: float = 0.0,
        seed: int | None = None,
        policy: str = "experience",
    ) -> list[Lesson]:
        """Of the lessons of the `top_k_semantic` nearest intents, the `top_k_q` best.

        `q_weight` goes from 0, similarity alone, to 1, utility alone. `epsilon` is the chance of a random
        sample of those candidates instead.
        """
        intent, policy = checks.text("intent", intent), checks.name("policy", policy)
        intents, wanted = checks.count("top_k_semantic", top_k_semantic), checks.count("top_k_q", top_k_q)
        q_weight, epsilon = checks.share("q_weight", q_weight), checks.share("epsilon", epsilon)
        draw = random.Random(None if checks.seed(seed) is None else f"{seed} {intent}")
        head = self._core.store.head(policy)
        require_kind(head, "experience")
        hits = self._core.nearest_states(policy, intent, intents) if head else []
        least = settings_of(head).min_similarity
        cosines = {id: rounded for id, cosine in hits if (rounded := round(cosine, 9)) >= least}
        nodes = self._core.store.nodes_of_states(cosines) if cosines else []
        if not nodes:
            return []
        nodes.sort(key=lambda node: (-cosines[node.state_id], node.position))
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

    def feedback(
        self, ids: Iterable[str], reward: float, *, alpha: float = 0.3, request_id: str | None = None
    ) -> list[Lesson]:
        """Move each lesson's utility by `alpha` toward `reward`, all or none, and give the lessons.

        They must share a policy. A `request_id` that was used before changes nothing.
        """
        wanted = list(dict.fromkeys(checks.name("ids", id) for id in checks.items("ids", ids)))
        reward, alpha = checks.reward("reward", reward), checks.share("alpha", alpha)
        request_id = checks.optional_name("request_id", request_id)
        if not wanted:
            return []
        some = next(iter(self._core.store.nodes(wanted[:1]).values()), None)
        policy = some.policy if some else "experience"

        def attempt() -> list[Lesson]:
            survey = self._core.store.survey(policy, node_ids=wanted, request_id=request_id)
            old = [survey.nodes[id] for id in wanted if id in survey.nodes]
            if any(node.initial_q is None or node.policy != old[0].policy for node in old):
                raise InvalidInputError("ids must name lessons, all in one policy.", field="ids")
            if survey.request_seen:
                return [to_lesson(node, survey.head) for node in old]
            if missing := [id for id in wanted if id not in survey.nodes]:
                raise recording.no_such_node("ids", missing[0])
            moment = now()
            utilities = [to_lesson(node, survey.head, moment).q for node in old]
            new = [
                replace(node, reward=q + alpha * (reward - q), uses=node.uses + 1, rated_at=moment)
                for node, q in zip(old, utilities, strict=True)
            ]
            rewriting.commit_rewrite(self._core, survey, old, new, request_id=request_id)
            return [to_lesson(node, None) for node in new]

        return self._core.retrying(attempt)

    def update_q(
        self,
        intent: str,
        reward: float,
        *,
        alpha: float = 0.3,
        request_id: str | None = None,
        policy: str = "experience",
    ) -> list[Lesson]:
        """`feedback`, for every lesson with exactly that intent."""
        intent, policy = checks.text("intent", intent), checks.name("policy", policy)
        require_kind(self._core.store.head(policy), "experience")
        nodes = self._core.store.nodes_of_states([state_id(policy, intent, None)])
        ids = [node.id for node in sorted(nodes, key=lambda node: node.position)]
        return self.feedback(ids, reward, alpha=alpha, request_id=request_id)


def lesson_node(step: Step, policy: str) -> Node:
    """A triplet is a node whose state is the intent, whose action is the experience and whose reward is q."""
    node = node_from_step(step, policy)
    node.initial_q = node.reward
    return node


def to_lesson(node: Node, head: Head | None, moment: int | None = None) -> Lesson:
    """With a half-life, a utility fades back toward the initial one."""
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
