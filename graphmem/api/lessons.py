"""Lessons: texts that an agent wrote for its later self, with a learned utility each."""

from collections.abc import Iterable
from typing import Any

from graphmem import checks
from graphmem.lessons import memrl
from graphmem.lessons.visibility import open_to
from graphmem.records.lessons import Lesson
from graphmem.records.steps import Step
from graphmem.replica.core import Core
from graphmem.store.nodes import lesson_node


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
        context: dict[str, Any] | None = None,
    ) -> Lesson:
        """Store a lesson. Sending it again, id and all, gives the stored one.

        If its `context` names a user, it is that user's: hidden from others, and forgotten with them.
        """
        checks.text("intent", intent)
        checks.text("experience", experience)
        step = Step(intent, experience, checks.reward("initial_q", initial_q), id=id, context=context)
        node = lesson_node(step, checks.name("policy", policy))
        return memrl.write(self._core, node)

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
        context: dict[str, Any] | None = None,
    ) -> list[Lesson]:
        """Of the lessons of the `top_k_semantic` nearest intents, the `top_k_q` best.

        `q_weight` goes from 0, similarity alone, to 1, utility alone. `epsilon` is the chance of a random
        sample of those candidates instead. Retired lessons come last. A `context` says who asks, and leaves
        out other users' lessons.
        """
        intent, policy = checks.text("intent", intent), checks.name("policy", policy)
        intents, wanted = checks.count("top_k_semantic", top_k_semantic), checks.count("top_k_q", top_k_q)
        q_weight, epsilon = checks.share("q_weight", q_weight), checks.share("epsilon", epsilon)
        return memrl.retrieve(
            self._core,
            policy,
            intent,
            intents=intents,
            wanted=wanted,
            q_weight=q_weight,
            epsilon=epsilon,
            seed=checks.seed(seed),
            admits=open_to(checks.context_items("context", context)),
        )

    def feedback(
        self, ids: Iterable[str], reward: float, *, alpha: float = 0.3, request_id: str | None = None
    ) -> list[Lesson]:
        """Move each lesson's utility by `alpha` toward `reward`, all or none, and give the lessons.

        They must share a policy. A `request_id` that was used before changes nothing.
        """
        wanted = checks.names("ids", ids)
        reward, alpha = checks.reward("reward", reward), checks.share("alpha", alpha)
        request_id = checks.optional_name("request_id", request_id)
        return memrl.feedback(self._core, wanted, reward, alpha, request_id)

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
        ids = memrl.ids_of_intent(self._core, policy, intent)
        return self.feedback(ids, reward, alpha=alpha, request_id=request_id)
