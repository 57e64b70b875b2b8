"""The calls that ask a policy, and the snapshot on which they all see one revision."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Unpack

from graphmem import checks
from graphmem.advice import plans, walks
from graphmem.advice.advisor import as_advice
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
    """Each call takes a state's text, a chat's `messages`, or a whole `Question` in their place.

    It also takes each field of a `Question` as a keyword, such as `valid_actions`, `avoid` or `where`.
    """

    def __init__(self, core: Core, name: str) -> None:
        self._core = core
        self.name = name

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    @with_fields
    def rank_actions(
        self, state: str | Question | None = None, *, limit: int | None = None, **fields: Unpack[Fields]
    ) -> Listing[Advice]:
        """The actions that there is advice on, best first: all, or the first `limit`."""
        question, limit = as_question(state, **fields), checks.optional_count("limit", limit)
        log = narrowed(self._log(question), question)
        ranked = log.rank(question)
        advice = Listing(as_advice(log.snapshot, ranked[:limit]))
        advice.truncated = len(advice) < len(ranked)
        return advice

    @with_fields
    def best_action(self, state: str | Question | None = None, **fields: Unpack[Fields]) -> Advice | None:
        """The first of `rank_actions`, or `None` if nothing similar is known."""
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
        """The recorded moves within `depth`, breadth first, from this state or else the nearest similar one.

        `action` restricts the first move, and `limit` their number. Each state is expanded once.
        """
        question, depth = as_question(state, **fields), checks.count("depth", depth)
        action = None if action is None else checks.text("action", action)
        limit = checks.optional_count("limit", limit)
        return walks.successors(narrowed(self._log(question), question), question, action, depth, limit)

    @with_fields
    def predecessors(
        self,
        state: str | Question | None = None,
        depth: int = 1,
        *,
        limit: int | None = None,
        **fields: Unpack[Fields],
    ) -> Listing[Move]:
        """The recorded moves that lead to this state or one like it, within `depth`, breadth first.

        A move's `probability` is its share of the arrivals at its next state. `limit` cuts the list.
        """
        question, depth = as_question(state, **fields), checks.count("depth", depth)
        limit = checks.optional_count("limit", limit)
        return walks.predecessors(
            narrowed(self._log(question), question, obeys_bans=False), question, depth, limit
        )

    @with_fields
    def plan(
        self,
        state: str | Question | None = None,
        *,
        goal: str | None = None,
        max_steps: int = 50,
        **fields: Unpack[Fields],
    ) -> Plan | None:
        """Follow `best_action` and its likeliest outcome, or take the best route to a state like `goal`.

        The goal may be any wording of a state, or its key. It gives `None` if there is no advice, or if the
        log shows no way; `why_no_plan` then says which.
        """
        question, goal = as_question(state, **fields), checks.optional_text("goal", goal)
        max_steps = checks.count("max_steps", max_steps, 1)
        return plans.plan(self._log(question), question, goal, max_steps)

    @with_fields
    def why_no_plan(
        self, state: str | Question | None = None, *, goal: str | None = None, **fields: Unpack[Fields]
    ) -> str | None:
        """Why `plan` gives `None` for these arguments, in a sentence. `None` if it gives a plan."""
        question, goal = as_question(state, **fields), checks.optional_text("goal", goal)
        return plans.why_none(self._log(question), question, goal)

    @with_fields
    def explain(
        self, state: str | Question | None = None, *, max_chars: int = 2000, **fields: Unpack[Fields]
    ) -> str:
        """The advice and its evidence, as a text to put in a prompt. `context` names the user who asks."""
        from graphmem.advice import explanation  # It would only slow a first answer.

        question, max_chars = as_question(state, **fields), checks.count("max_chars", max_chars)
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
        return judgement.judge(self._log(None, for_advice=False), chat)

    def value_backup(
        self, *, discount: float | None = None, horizon: int | None = None, observed: bool = False
    ) -> ValueBackup:
        """Every state's plain value. `observed` averages over the actions taken, as the logged agent did."""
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
    """A policy's steps at one moment, for several questions whose answers must fit each other.

    `revision` is the policy's at that moment, and empty if nothing was written to it.
    """

    def __init__(self, core: Core, name: str) -> None:
        super().__init__(core, name)
        self._pinned = StoredLog(core, analysed(core, core.snapshot(name)))
        self.revision = revision_of(self._pinned.snapshot.head)

    def _log(self, question: Question | None, *, for_advice: bool = True) -> StoredLog:
        return self._pinned
