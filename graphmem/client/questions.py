"""The calls that ask a remote policy, as `graphmem.api.questions` describes them."""

from collections.abc import Sequence
from typing import Any, Unpack

from graphmem import checks
from graphmem.client import shapes
from graphmem.client.arguments import given, of_question, with_question
from graphmem.client.connection import Steps
from graphmem.client.declarations import query
from graphmem.client.handle import Field, Handle, Mode, call
from graphmem.client.value_backup import RemoteValueBackup
from graphmem.records.question import Fields, Question, as_question, with_fields
from graphmem.records.steps import Advice, Judgement, Listing, Move, Plan, Situation


class RemoteQuestions(Handle[Mode]):
    """The questions that a remote policy and its snapshots both answer."""

    def __init__(self, connection: Mode, name: str) -> None:
        super().__init__(connection, policy=name)
        self.name = name

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    @call
    @with_fields
    def rank_actions(
        self, state: str | Question | None = None, *, limit: int | None = None, **fields: Unpack[Fields]
    ) -> Steps[Listing[Advice]]:
        """The actions that there is advice on, best first: all, or the first `limit`."""
        asked = of_question(as_question(state, **fields))
        # It is cut here, since a server refuses a `limit` past its size of a page.
        limit = checks.optional_count("limit", limit)
        ranked = yield from self._query("rankActions", shapes.of(Advice), **self._where, **asked)
        return Listing.of(ranked, limit)

    @query("bestAction", with_question)
    @with_fields
    def best_action(self, state: str | Question | None = None, **fields: Unpack[Fields]) -> Advice | None:
        """The first of `rank_actions`, or `None` if nothing similar is known."""

    @query("successors", with_question)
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
        """The recorded moves within `depth`, breadth first, from this state or the nearest similar one."""

    @query("predecessors", with_question)
    @with_fields
    def predecessors(
        self,
        state: str | Question | None = None,
        depth: int = 1,
        *,
        limit: int | None = None,
        **fields: Unpack[Fields],
    ) -> Listing[Move]:
        """The recorded moves that lead to a state, or to the most similar one, breadth first."""

    @query("plan", with_question)
    @with_fields
    def plan(
        self,
        state: str | Question | None = None,
        *,
        goal: str | None = None,
        max_steps: int = 50,
        **fields: Unpack[Fields],
    ) -> Plan | None:
        """The best actions from a state, in order, or the best route from there to a goal."""

    @query("whyNoPlan", with_question)
    @with_fields
    def why_no_plan(
        self, state: str | Question | None = None, *, goal: str | None = None, **fields: Unpack[Fields]
    ) -> str | None:
        """Why `plan` gives `None` for these arguments, in a sentence. `None` if it gives a plan."""

    @query("explain", with_question)
    @with_fields
    def explain(
        self, state: str | Question | None = None, *, max_chars: int = 2000, **fields: Unpack[Fields]
    ) -> str:
        """The advice and its evidence, as a text to put in a prompt."""

    @query("situations")
    def situations(self) -> list[Situation]:
        """The learned situations, the most visited first."""

    @query("judge")
    def judge(self, messages: Sequence[Any]) -> Judgement | None:
        """The rating to expect for a chat, and why. `None` until a few stored chats differ in rating."""

    @call
    def value_backup(
        self, *, discount: float | None = None, horizon: int | None = None, observed: bool = False
    ) -> Steps[RemoteValueBackup[Mode]]:
        where = self._where
        if "snapshot" not in where:
            where = where | {"snapshot": (yield from self._query("snapshot", **where))}
        arguments = where | given(discount=discount, horizon=horizon) | {"observed": observed}
        solved = yield from self._query(
            "valueBackup", shapes.dict_of("converged", "iterations", "residual"), **arguments
        )
        return RemoteValueBackup(self._connection, Field("valueBackup", arguments), **solved)


class RemotePolicySnapshot(RemoteQuestions[Mode]):
    """A remote policy at one revision.

    The server holds it for a few minutes, and after that answers for it as long as nothing is written.
    """

    def __init__(self, connection: Mode, name: str, revision: str) -> None:
        super().__init__(connection, name)
        self.revision = self._where["snapshot"] = revision
