"""One run of an agent: act, record, finish."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any, Self, Unpack

from graphmem import checks
from graphmem.advice.actor import Actor
from graphmem.analysis.schedule import analysed
from graphmem.episodes import erasure, updates
from graphmem.episodes.steps import record
from graphmem.errors import ConflictError
from graphmem.lessons import credit, following
from graphmem.records.identity import StateRef, state_id
from graphmem.records.question import Limits, Question, as_question, state_id_of, with_fields
from graphmem.records.steps import RewardMemory, Step
from graphmem.replica.core import Core
from graphmem.store.nodes import node_from_step, to_record


class Episode:
    """A handle on the steps that share an `id`. Any process can resume it; it exists from its first step.

    Leaving its `with` block writes nothing: a time limit must not become a terminal state.
    """

    def __init__(self, core: Core, policy: str, id: str) -> None:
        self._core, self._policy = core, policy
        self._actor = Actor(core, policy, id, partial(analysed, core))
        self._offered: dict[int, Collection[str] | None] = {}
        self.id = id

    def __repr__(self) -> str:
        return f"Episode(id={self.id!r}, policy={self._policy!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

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
    ) -> str | None:
        """The action to take, avoiding loops within this episode. It writes nothing.

        `explore` tries what is least known; `epsilon` is the chance of a random action instead. With neither,
        and no advice, it gives `None`. One `seed` may serve every step of a run.
        """
        question = as_question(state, valid_actions=valid_actions, **fields)
        action = self._actor.act(
            question,
            explore=checks.flag("explore", explore),
            epsilon=checks.share("epsilon", epsilon),
            seed=checks.seed(seed),
        )
        self._offered[state_id_of(question, self._policy)] = question.valid_actions
        return action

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
    ) -> str:
        """Store the next step and give its id. `valid_actions` defaults to the last `act`'s there."""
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
                return self._store(replace(step, valid_actions=list(offered)))
        return self._store(step)

    def finish(self, reward: float = 0.0, *, truncated: bool = False) -> None:
        """End the episode at its last step, which gets `reward` on top of its own. A repeat replaces it.

        The step becomes terminal, unless it is `truncated` here or already was.
        """
        reward, truncated = checks.reward("reward", reward), checks.flag("truncated", truncated)
        ended = updates.finish_episode(self._core, self._policy, self.id, reward, truncated=truncated)
        credit.credit_lessons(self._core, ended)

    def exists(self) -> bool:
        """Whether it has any steps."""
        return bool(self._core.store.survey(self._policy, episodes=[self.id]).tails)

    def steps(self) -> list[RewardMemory]:
        """Its nodes, in order."""
        return [to_record(node) for node in self._core.store.nodes_of_episodes(self._policy, [self.id])]

    def delete(self) -> int:
        """Erase it, with any chats that were set aside under its id, and give the number of nodes.

        Unlike `Policy.forget`, this lets the same episode be stored again.
        """
        erased = erasure.delete_episode(self._core, self._policy, self.id)
        following.follow(self._core, self._policy)
        return erased

    def _store(self, step: Step) -> str:
        node = node_from_step(step, self._policy)
        record(self._core, self._policy, [node])
        return node.id
