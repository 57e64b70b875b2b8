"""The calls that ask a policy, and the snapshot on which they all see one revision."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

from graphmem import checks
from graphmem.advice import plans, walks
from graphmem.advice.advisor import as_advice
from graphmem.advice.masked_moves import masked_moves
from graphmem.analysis.schedule import analysed
from graphmem.api.value_backup import ValueBackup
from graphmem.chats.reader import read_chat
from graphmem.errors import InvalidInputError
from graphmem.records.question import Fields, Question, as_question, with_fields
from graphmem.records.steps import Advice, Judgement, Listing, Move, Plan, Situation
from graphmem.replica.core import Core
from graphmem.replica.narrowing import narrowed
from graphmem.replica.stored_log import StoredLog
from graphmem.report.situations import situations
from graphmem.store.settings import revision_of


class Asking(ABC):
    """The questions that a policy and its snapshots both answer."""

    def __init__(self, core: Core, name: str) -> None:
        self._core = core
        self.name = name

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    @with_fields
    def rank_actions(
        self, state: str | Question | None = None, *, limit: int | None = None, **fields: Unpack[Fields]
    ) -> Listing[Advice]:
        """The advice on each known action in a state, best first. It is empty if nothing similar is known.

        Args:
            state: The state in words, or a whole `Question`.
            limit: The most actions to give. By default there is no limit.
        """
        question, limit = as_question(state, **fields), checks.optional_count("limit", limit)
        log = narrowed(self._log(question), question)
        ranked = log.rank(question)
        advice = Listing(as_advice(log.snapshot, ranked[:limit]))
        advice.truncated = len(advice) < len(ranked)
        return advice

    @with_fields
    def best_action(self, state: str | Question | None = None, **fields: Unpack[Fields]) -> Advice | None:
        """The advice on the action that works out best in the end, or `None` if nothing similar is known.

        Args:
            state: The state in words, or a whole `Question`.
        """
        ranked = self.rank_actions(state, limit=1, **fields)
        return ranked[0] if ranked else None

    @with_fields
    def successors(
        self,
        state: str | Question | None = None,
        *,
        action: str | None = None,
        depth: int = 1,
        limit: int | None = None,
        **fields: Unpack[Fields],
    ) -> Listing[Move]:
        """The recorded moves that lead on from a state, breadth first.

        A state that was never recorded starts from the most similar one. Each state is expanded once.

        Args:
            state: The state in words, or a whole `Question`.
            action: Follow only this action in the first move.
            depth: How many moves to go forward.
            limit: The most moves to give, nearest first. By default there is no limit.
        """
        question, depth = as_question(state, **fields), checks.count("depth", depth)
        action = None if action is None else checks.text("action", action)
        limit = checks.optional_count("limit", limit)
        moves = walks.successors(
            narrowed(log := self._log(question), question), question, action, depth, limit
        )
        moves[:] = masked_moves(log, question, moves)
        return moves

    @with_fields
    def predecessors(
        self,
        state: str | Question | None = None,
        depth: int = 1,
        *,
        limit: int | None = None,
        **fields: Unpack[Fields],
    ) -> Listing[Move]:
        """The recorded moves that lead to a state, or to the most similar one, breadth first.

        Here a move's `probability` is its share of all arrivals at its next state. The commonest moves come
        first.

        Args:
            state: The state in words, or a whole `Question`.
            depth: How many moves to go back.
            limit: The most moves to give, nearest first. By default there is no limit.
        """
        question, depth = as_question(state, **fields), checks.count("depth", depth)
        limit = checks.optional_count("limit", limit)
        log = self._log(question)
        moves = walks.predecessors(narrowed(log, question, obeys_bans=False), question, depth, limit)
        moves[:] = masked_moves(log, question, moves)
        return moves

    @with_fields
    def plan(
        self,
        state: str | Question | None = None,
        *,
        goal: str | None = None,
        max_steps: int = 50,
        **fields: Unpack[Fields],
    ) -> Plan | None:
        """The best actions from a state, in order, or the best route from there to a goal.

        Without a goal, the plan takes the best action and follows its likeliest outcome, again and again.

        Args:
            state: The state in words, or a whole `Question`.
            goal: A state to reach, in any wording or by its key.
            max_steps: The most steps that the plan may have, from 1.

        Returns:
            The plan, or `None` if there is no advice or no recorded route. `why_no_plan` then says why.

        Examples:
            >>> from graphmem import AgentMemory, MemoryConfig, Step
            >>> with AgentMemory(MemoryConfig(path=":memory:")) as mem:
            ...     ids = mem.policy().record_steps([
            ...         Step("the parcel is late", "check tracking", -1, episode="1"),
            ...         Step("the parcel is lost", "send another", 5, episode="1", terminated=True),
            ...         Step("the parcel is late", "offer a voucher", 1, episode="2", terminated=True),
            ...     ])
            ...     plan = mem.policy().plan("my package has not arrived")
            >>> [move.action for move in plan.steps]
            ['check tracking', 'send another']
        """
        question, goal = as_question(state, **fields), checks.optional_text("goal", goal)
        max_steps = checks.count("max_steps", max_steps, 1)
        plan = plans.plan(log := self._log(question), question, goal, max_steps)
        return plan and replace(plan, steps=masked_moves(log, question, plan.steps))

    @with_fields
    def why_no_plan(
        self, state: str | Question | None = None, *, goal: str | None = None, **fields: Unpack[Fields]
    ) -> str | None:
        """A sentence that says why `plan` gives `None` for these arguments, or `None` if there is a plan.

        Args:
            state: The state in words, or a whole `Question`.
            goal: A state to reach, in any wording or by its key.
        """
        question, goal = as_question(state, **fields), checks.optional_text("goal", goal)
        return plans.why_none(self._log(question), question, goal)

    @with_fields
    def explain(
        self, state: str | Question | None = None, *, max_chars: int = 2000, **fields: Unpack[Fields]
    ) -> str:
        """The best actions in a state, each with its evidence and an example, as a text for a prompt.

        Args:
            state: The state in words, or a whole `Question`.
            max_chars: The most characters that the text may have.
        """
        from graphmem.advice import explanation  # It would only slow a first answer.

        question, max_chars = as_question(state, **fields), checks.count("max_chars", max_chars)
        return explanation.explain(self._log(question), question, max_chars)

    def situations(self) -> list[Situation]:
        """The learned situations, the most visited first. It is empty unless an analysis chose them."""
        return list(situations(self._log(None)).values())

    def judge(self, messages: Sequence[Any]) -> Judgement | None:
        """Predict a chat's rating, with reasons. This stores nothing.

        The chat may be finished or under way, and may end in a tool call that has not run yet.

        Args:
            messages: The chat so far, as a list of messages in the format of any common SDK.

        Returns:
            The prediction, or `None` until five stored chats are rated and their ratings differ.
        """
        from graphmem.advice import judgement
        from graphmem.store.turns import require_storable

        chat = read_chat(messages)
        require_storable(chat.turns)
        return judgement.judge(self._log(None, for_advice=False), chat)

    def value_backup(
        self, *, discount: float | None = None, horizon: int | None = None, observed: bool = False
    ) -> ValueBackup:
        """Compute the value of every state and action. Unlike advice, the values are not adjusted for luck.

        Args:
            discount: The discount to use, from 0 to 1. A discount of 1 needs a `horizon`. By default it is
                the policy's setting.
            horizon: How many steps to look ahead, from 1. By default there is no limit.
            observed: Give the values of what the recorded agent did. The backup then averages over the
                actions that were taken, instead of choosing the best.
        """
        discount = None if discount is None else checks.share("discount", discount)
        horizon, observed = checks.horizon(horizon), checks.flag("observed", observed)
        if discount == 1 and horizon is None:
            raise InvalidInputError(
                "A discount of 1 needs a horizon: a loop would pay for ever.", field="discount"
            )
        log = self._log(None, for_advice=False)
        values = log.snapshot.backed_up(horizon=horizon, discount=discount, observed=observed)
        return ValueBackup(log, values, observed=observed)

    @abstractmethod
    def _log(self, question: Question | None, *, for_advice: bool = True) -> StoredLog:
        """The revision to answer from. `for_advice`, an analysis that is due comes first."""


class PolicySnapshot(Asking):
    """A view of a policy at one moment, so that several answers agree with each other.

    `Policy.snapshot` gives one. Later writes do not change its answers.

    Attributes:
        revision: The policy's revision at that moment. It is empty if nothing had been written.
    """

    def __init__(self, core: Core, name: str) -> None:
        super().__init__(core, name)
        self._pinned = StoredLog(core, analysed(core, core.snapshot(name)))
        self.revision = revision_of(self._pinned.snapshot.head)

    def _log(self, question: Question | None, *, for_advice: bool = True) -> StoredLog:
        return self._pinned
