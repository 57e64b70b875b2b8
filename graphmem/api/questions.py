"""The calls that ask a policy, and the snapshot on which they all see one revision."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

from graphmem import checks
from graphmem.advice import walks
from graphmem.advice.advisor import as_advice
from graphmem.api.value_backup import ValueBackup
from graphmem.chats.reader import read_chat
from graphmem.errors import InvalidInputError
from graphmem.records.question import Question, as_question
from graphmem.records.steps import Advice, Judgement, Move, Plan, Situation
from graphmem.replica.core import Core
from graphmem.replica.stored_log import StoredLog
from graphmem.report.situations import situations
from graphmem.store.settings import revision_of


class Asking(ABC):
    """Each call takes a state's text, a chat's `messages`, or a whole `Question` in their place."""

    def __init__(self, core: Core, name: str) -> None:
        self._core = core
        self.name = name

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    def rank_actions(
        self,
        state: str | Question | None = None,
        *,
        messages: Sequence[Any] | None = None,
        valid_actions: Iterable[str] | None = None,
        horizon: int | None = None,
        state_key: str | None = None,
        limit: int | None = None,
    ) -> list[Advice]:
        """The actions that there is advice on, best first: all, or the first `limit`."""
        question = as_question(
            state, messages=messages, valid_actions=valid_actions, horizon=horizon, state_key=state_key
        )
        limit, log = checks.optional_count("limit", limit), self._log(question)
        return as_advice(log.snapshot, log.rank(question)[:limit])

    def best_action(
        self,
        state: str | Question | None = None,
        *,
        messages: Sequence[Any] | None = None,
        valid_actions: Iterable[str] | None = None,
        horizon: int | None = None,
        state_key: str | None = None,
    ) -> Advice | None:
        """The first of `rank_actions`, or `None` if nothing similar is known."""
        ranked = self.rank_actions(
            state,
            messages=messages,
            valid_actions=valid_actions,
            horizon=horizon,
            state_key=state_key,
            limit=1,
        )
        return ranked[0] if ranked else None

    def successors(
        self,
        state: str | Question | None = None,
        *,
        action: str | None = None,
        depth: int = 1,
        horizon: int | None = None,
        state_key: str | None = None,
        limit: int | None = None,
    ) -> list[Move]:
        """The recorded moves within `depth`, breadth first, from this state or else the nearest similar one.

        `action` restricts the first move, and `limit` their number. Each state is expanded once.
        """
        question, depth = (
            as_question(state, horizon=horizon, state_key=state_key),
            checks.count("depth", depth),
        )
        action = None if action is None else checks.text("action", action)
        limit = checks.optional_count("limit", limit)
        return walks.successors(self._log(question), question, action, depth, limit)

    def plan(
        self,
        state: str | Question | None = None,
        *,
        messages: Sequence[Any] | None = None,
        max_steps: int = 50,
        horizon: int | None = None,
        state_key: str | None = None,
    ) -> Plan | None:
        """Follow `best_action` and its likeliest outcome. `None` if there is no advice."""
        question = as_question(state, messages=messages, horizon=horizon, state_key=state_key)
        max_steps = checks.count("max_steps", max_steps, 1)
        return walks.plan(self._log(question), question, max_steps)

    def explain(
        self,
        state: str | Question | None = None,
        *,
        messages: Sequence[Any] | None = None,
        valid_actions: Iterable[str] | None = None,
        max_chars: int = 2000,
        state_key: str | None = None,
        context: dict[str, Any] | None = None,
    ) -> str:
        """The advice and its evidence, as a text to put in a prompt. `context` names the user who asks."""
        from graphmem.advice import explanation  # It would only slow a first answer.

        question = as_question(
            state, messages=messages, valid_actions=valid_actions, state_key=state_key, context=context
        )
        max_chars = checks.count("max_chars", max_chars)
        return explanation.explain(self._core, self._log(question), question, max_chars)

    def situations(self) -> list[Situation]:
        """The learned situations, the most visited first. There are none unless an analysis chose them."""
        return list(situations(self._log(None)).values())

    def judge(self, messages: Sequence[Any]) -> Judgement | None:
        """The rating to expect for a chat, and why. `None` until a few stored chats have differing ratings.

        The chat may be finished, under way, or end in a call that has not run yet. Nothing is stored.
        """
        from graphmem.advice import judgement
        from graphmem.store.turns import require_storable

        chat = read_chat(messages)
        require_storable(chat.turns)
        return judgement.judge(self._log(None), chat)

    def value_backup(
        self, *, discount: float | None = None, horizon: int | None = None, observed: bool = False
    ) -> ValueBackup:
        """Every state's value. `observed` averages over the actions taken: what the logged agent earned."""
        discount = None if discount is None else checks.share("discount", discount)
        horizon, observed = checks.horizon(horizon), checks.flag("observed", observed)
        if discount == 1 and horizon is None:
            raise InvalidInputError(
                "A discount of 1 needs a horizon: a loop would pay for ever.", field="discount"
            )
        log = self._log(None)
        values = log.snapshot.backed_up(horizon=horizon, discount=discount, observed=observed)
        return ValueBackup(log, values, observed=observed)

    @abstractmethod
    def _log(self, question: Question | None) -> StoredLog:
        """The revision to answer from."""


class PolicySnapshot(Asking):
    """A policy's steps at one moment, for several questions whose answers must fit each other.

    `revision` is the policy's at that moment, and empty if nothing was written to it.
    """

    def __init__(self, core: Core, name: str) -> None:
        super().__init__(core, name)
        self._pinned = StoredLog(core, core.snapshot(name))
        self.revision = revision_of(self._pinned.snapshot.head)

    def _log(self, question: Question | None) -> StoredLog:
        return self._pinned
