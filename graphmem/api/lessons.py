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
    """The calls of `mem.experience`, which write and retrieve lessons as MemRL does.

    Each lesson has a utility, which feedback moves toward the rewards that follow its use. A policy holds
    either lessons or steps.

    Examples:
        >>> from graphmem import AgentMemory, MemoryConfig
        >>> with AgentMemory(MemoryConfig(path=":memory:")) as mem:
        ...     written = mem.experience.write("free up disk space", "Delete old logs first.")
        ...     (lesson,) = mem.experience.retrieve("the disk has no space left")
        ...     (lesson,) = mem.experience.feedback([lesson.id], reward=1)
        >>> lesson.experience, round(lesson.q, 2)
        ('Delete old logs first.', 0.65)
    """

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
        """Store a lesson, and give it.

        Args:
            intent: The task that the lesson is for, in words.
            experience: The text of the lesson.
            initial_q: The utility that the lesson starts with.
            id: An id that makes a retry safe: a lesson with the same id and content is stored once.
            policy: The name of the policy of lessons.
            context: Whose lesson it is. If this names a `user`, the lesson is hidden from other users, and is
                forgotten with that user.

        Raises:
            ConflictError: Something else has that id, or the policy holds steps.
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
        """The most useful lessons of the most similar tasks, best first. Retired lessons come last.

        Args:
            intent: The task at hand, in words.
            top_k_semantic: How many of the most similar intents to consider.
            top_k_q: How many of their lessons to give.
            q_weight: How to order the lessons, from 0 (by similarity alone) to 1 (by utility alone).
            epsilon: The chance of giving a random sample of the candidates instead, from 0 to 1.
            seed: A number that makes the random choices repeatable.
            policy: The name of the policy of lessons.
            context: Who is asking. If you give it, other users' lessons are left out.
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
        """Move the utility of each lesson toward a reward, and give the lessons. All change, or none.

        Args:
            ids: The ids of the lessons that were used. They must be in one policy.
            reward: The reward that the run earned.
            alpha: How far a utility moves toward the reward, from 0 to 1.
            request_id: An id that makes a retry safe: a call with an id that was used before changes nothing.

        Raises:
            NotFoundError: One of the ids names no lesson.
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
        """Give `feedback` to every lesson with exactly that intent, and give those lessons.

        Args:
            intent: The task that the lessons were written for.
            reward: The reward that the run earned.
            alpha: How far a utility moves toward the reward, from 0 to 1.
            request_id: An id that makes a retry safe: a call with an id that was used before changes nothing.
            policy: The name of the policy of lessons.
        """
        intent, policy = checks.text("intent", intent), checks.name("policy", policy)
        ids = memrl.ids_of_intent(self._core, policy, intent)
        return self.feedback(ids, reward, alpha=alpha, request_id=request_id)
