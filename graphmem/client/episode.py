"""A remote episode, as `graphmem.api.episode` describes it."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any, Self, Unpack

from graphmem.client import shapes
from graphmem.client.arguments import given, of_question
from graphmem.client.connection import Steps
from graphmem.client.handle import Handle, Mode, call
from graphmem.errors import ConflictError
from graphmem.records.identity import StateRef, state_id
from graphmem.records.question import Limits, Question, as_question, state_id_of, with_fields
from graphmem.records.steps import RewardMemory, Step


class RemoteEpisode(Handle[Mode]):
    """One run of an agent on a server, with the calls of `graphmem.Episode`."""

    def __init__(self, connection: Mode, policy: str, id: str) -> None:
        super().__init__(connection, policy=policy, id=id)
        self._policy = policy
        self._offered: dict[int, Collection[str] | None] = {}
        self.id = id

    def __repr__(self) -> str:
        return f"RemoteEpisode(id={self.id!r}, policy={self._policy!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        pass

    @call
    @with_fields
    def act(
        self,
        state: str | Question | None = None,
        valid_actions: Iterable[str] | None = None,
        *,
        explore: bool = False,
        epsilon: float = 0.0,
        seed: int | None = None,
        **fields: Unpack[Limits],
    ) -> Steps[str | None]:
        question = as_question(state, valid_actions=valid_actions, **fields)
        asked = of_question(question) | given(seed=seed)
        action: str | None = yield from self._query(
            "act", policy=self._policy, episode=self.id, explore=explore, epsilon=epsilon, **asked
        )
        self._offered[state_id_of(question, self._policy)] = question.valid_actions
        return action

    @call
    def record(
        self,
        state: str | None,
        action: str,
        reward: float = 0.0,
        *,
        next_state: str | None = None,
        terminated: bool = False,
        truncated: bool = False,
        id: str | None = None,
        state_key: str | None = None,
        next_state_key: str | None = None,
        valid_actions: Sequence[str] | None = None,
        outcome: str = "",
        context: dict[str, Any] | None = None,
        created_at: datetime | None = None,
    ) -> Steps[str]:
        offered = self._offered.get(state_id(self._policy, *StateRef.checked(state, state_key)))
        step = Step(
            state,
            action,
            reward,
            next_state=next_state,
            terminated=terminated,
            truncated=truncated,
            episode=self.id,
            id=id,
            state_key=state_key,
            next_state_key=next_state_key,
            valid_actions=valid_actions,
            outcome=outcome,
            context=context,
            created_at=created_at,
        )
        if valid_actions is None and offered is not None:
            with suppress(ConflictError):  # It may have been sent first with no `act`, or after another.
                return (yield from self._store(replace(step, valid_actions=list(offered))))
        return (yield from self._store(step))

    def _store(self, step: Step) -> Steps[str]:
        ids: list[str] = yield from self._mutate(
            "recordSteps", shapes.only("ids"), policy=self._policy, steps=[step]
        )
        return ids[0]

    @call
    def finish(self, reward: float = 0.0, *, truncated: bool = False) -> Steps[None]:
        yield from self._mutate(
            "finishEpisode", shapes.dict_of("id"), **self._where, reward=reward, truncated=truncated
        )

    @call
    def exists(self) -> Steps[bool]:
        return bool((yield from self._query("episode", shapes.dict_of("id"), **self._where)))

    @call
    def steps(self) -> Steps[list[RewardMemory]]:
        return (
            yield from self._query("episode", shapes.only("steps", shapes.of(RewardMemory)), **self._where)
        ) or []

    @call
    def delete(self) -> Steps[int]:
        return self._mutate("deleteEpisode", **self._where)
