"""Remote lessons, as `graphmem.api.lessons` describes them. Each write gets an id, so a retry counts once."""

from collections.abc import Iterable

from graphmem.client import shapes
from graphmem.client.arguments import given, or_new_id
from graphmem.client.connection import Steps
from graphmem.client.handle import Handle, Mode, call
from graphmem.records.steps import Lesson


class RemoteExperience(Handle[Mode]):
    @call
    def write(
        self,
        intent: str,
        experience: str,
        initial_q: float = 0.5,
        *,
        id: str | None = None,
        policy: str = "experience",
    ) -> Steps[Lesson]:
        return self._mutate(
            "writeExperience",
            shapes.LESSON,
            intent=intent,
            experience=experience,
            initial_q=initial_q,
            id=or_new_id(id),
            policy=policy,
        )

    @call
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
    ) -> Steps[list[Lesson]]:
        return self._query(
            "experiences",
            shapes.LESSON,
            intent=intent,
            top_k_semantic=top_k_semantic,
            top_k_q=top_k_q,
            q_weight=q_weight,
            epsilon=epsilon,
            policy=policy,
            **given(seed=seed),
        )

    @call
    def feedback(
        self, ids: Iterable[str], reward: float, *, alpha: float = 0.3, request_id: str | None = None
    ) -> Steps[list[Lesson]]:
        return self._mutate(
            "feedback", shapes.LESSON, ids=ids, reward=reward, alpha=alpha, request_id=or_new_id(request_id)
        )

    @call
    def update_q(
        self,
        intent: str,
        reward: float,
        *,
        alpha: float = 0.3,
        request_id: str | None = None,
        policy: str = "experience",
    ) -> Steps[list[Lesson]]:
        return self._mutate(
            "updateQ",
            shapes.LESSON,
            intent=intent,
            reward=reward,
            alpha=alpha,
            request_id=or_new_id(request_id),
            policy=policy,
        )
