"""The calls that ask a remote policy, as `graphmem.api.questions` describes them."""

from collections.abc import Iterable, Sequence
from typing import Any

from graphmem import checks
from graphmem.client import shapes
from graphmem.client.arguments import (
    given,
    with_question,
)
from graphmem.client.connection import Steps
from graphmem.client.declarations import query
from graphmem.client.handle import Field, Handle, Mode, call
from graphmem.client.value_backup import RemoteValueBackup
from graphmem.records.question import Question
from graphmem.records.steps import Advice, Judgement, Move, Plan, Situation


def _with_asker(arguments: dict[str, Any]) -> dict[str, Any]:
    """As `with_question`, and with a whole question's `context`, unless the call has its own."""
    return given(context=getattr(arguments.get("state"), "context", None)) | with_question(arguments)


class RemoteQuestions(Handle[Mode]):
    """The questions that a remote policy and its snapshots both answer."""

    def __init__(self, connection: Mode, name: str) -> None:
        super().__init__(connection, policy=name)
        self.name = name

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    @call
    def rank_actions(
        self,
        state: str | Question | None = None,
        *,
        messages: Sequence[Any] | None = None,
        valid_actions: Iterable[str] | None = None,
        horizon: int | None = None,
        state_key: str | None = None,
        limit: int | None = None,
    ) -> Steps[list[Advice]]:
        """The actions that there is advice on, best first: all, or the first `limit`."""
        asked = with_question({name: value for name, value in locals().items() if name != "self"})
        # It is cut here, since a server refuses a `limit` past its size of a page.
        limit = checks.optional_count("limit", asked.pop("limit"))
        ranked: list[Advice] = yield from self._query(
            "rankActions", shapes.of(Advice), **self._where, **asked
        )
        return ranked[:limit]

    @query("bestAction", with_question)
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

    @query("successors", with_question)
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
        """The recorded moves within `depth`, breadth first, from this state or the nearest similar one."""

    @query("plan", with_question)
    def plan(
        self,
        state: str | Question | None = None,
        *,
        messages: Sequence[Any] | None = None,
        max_steps: int = 50,
        horizon: int | None = None,
        state_key: str | None = None,
    ) -> Plan | None:
        """Follow `best_action` and its likeliest outcome. Gives `None` if there is no advice."""

    @query("explain", _with_asker)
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
