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
    """One run of an agent, recorded step by step under an id.

    `Policy.episode` gives one. An episode exists from its first step, and any process can resume it. Leaving
    its `with` block writes nothing, so call `finish` to end it.

    Attributes:
        id: The id of the episode, which is unique within its policy.

    Examples:
        >>> from graphmem import AgentMemory, MemoryConfig
        >>> with AgentMemory(MemoryConfig(path=":memory:")) as mem:
        ...     run = mem.policy().episode()
        ...     action = run.act("the disk is full", ["delete old logs"], explore=True)
        ...     id = run.record("the disk is full", action)
        ...     run.finish(reward=5)
        ...     mem.policy().best_action("the disk is full").value
        5.0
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
        """Choose the next action, and avoid going round in circles in this episode. This stores nothing.

        It also takes the other fields of a `Question` as keywords.

        Args:
            state: The state in words, or a whole `Question`.
            valid_actions: The actions to choose from. By default, any known action may be chosen.
            explore: Prefer the actions about which least is known.
            epsilon: The chance of choosing a random valid action instead, from 0 to 1.
            seed: A number that makes the random choices repeatable. One seed may serve a whole run.

        Returns:
            The action, or `None` if there is no advice and you did not ask for exploration.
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
        """Store the episode's next step, and give the step's id.

        The arguments are the fields of a `Step`.

        Args:
            valid_actions: The actions that were on offer. By default, they are those that `act` was last
                given in this state.

        Raises:
            ConflictError: Another step has that id, or the policy holds lessons.
        """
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
        """End the episode at its last step. A second call replaces the final reward.

        Args:
            reward: The final reward, which is added to the last step's own reward.
            truncated: Whether the run was cut off, as by a time limit, and did not really end. A last step
                that is already truncated stays so.

        Raises:
            NotFoundError: The episode has no steps.
        """
        reward, truncated = checks.reward("reward", reward), checks.flag("truncated", truncated)
        ended = updates.finish_episode(self._core, self._policy, self.id, reward, truncated=truncated)
        credit.credit_lessons(self._core, ended)

    def exists(self) -> bool:
        """Whether the episode has any stored steps."""
        return bool(self._core.store.survey(self._policy, episodes=[self.id]).tails)

    def steps(self) -> list[RewardMemory]:
        """The episode's stored steps, in order."""
        return [to_record(node) for node in self._core.store.nodes_of_episodes(self._policy, [self.id])]

    def delete(self) -> int:
        """Erase the episode, with any chats kept under ids derived from its id, and give the steps' number.

        Unlike `Policy.forget`, this allows the same episode to be stored again.
        """
        erased = erasure.delete_episode(self._core, self._policy, self.id)
        following.follow(self._core, self._policy)
        return erased

    def _store(self, step: Step) -> str:
        node = node_from_step(step, self._policy)
        record(self._core, self._policy, [node])
        return node.id
