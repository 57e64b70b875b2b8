"""The calls that ask a remote policy, as `graphmem.api.questions` describes them."""

from collections.abc import Iterable, Sequence
from typing import Any

from graphmem import checks
from graphmem.client import shapes
from graphmem.client.arguments import given, of_question
from graphmem.client.connection import Steps
from graphmem.client.handle import Field, Handle, Mode, call
from graphmem.client.value_backup import RemoteValueBackup
from graphmem.records.question import Question, as_question
from graphmem.records.steps import Advice, Judgement, Move, Plan, Situation


class RemoteAsking(Handle[Mode]):
    def __init__(self, connection: Mode, name: str) -> None:
        super().__init__(connection)
        self.name = name
        self._where = {"policy": name}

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
        asked = self._asked(state, messages, valid_actions, horizon, state_key)
        limit = checks.optional_count("limit", limit)
        ranked: list[Advice] = yield from self._query("rankActions", shapes.ADVICE, **asked)
        return ranked[:limit]

    @call
    def best_action(
        self,
        state: str | Question | None = None,
        *,
        messages: Sequence[Any] | None = None,
        valid_actions: Iterable[str] | None = None,
        horizon: int | None = None,
        state_key: str | None = None,
    ) -> Steps[Advice | None]:
        asked = self._asked(state, messages, valid_actions, horizon, state_key)
        return self._query("bestAction", shapes.ADVICE, **asked)

    @call
    def successors(
        self,
        state: str | Question | None = None,
        *,
        action: str | None = None,
        depth: int = 1,
        horizon: int | None = None,
        state_key: str | None = None,
        limit: int | None = None,
    ) -> Steps[list[Move]]:
        asked = self._asked(state, horizon=horizon, state_key=state_key)
        return self._query(
            "successors", shapes.MOVE, **asked, depth=depth, **given(action=action, limit=limit)
        )

    @call
    def plan(
        self,
        state: str | Question | None = None,
        *,
        messages: Sequence[Any] | None = None,
        max_steps: int = 50,
        horizon: int | None = None,
        state_key: str | None = None,
    ) -> Steps[Plan | None]:
        asked = self._asked(state, messages, horizon=horizon, state_key=state_key)
        return self._query("plan", shapes.PLAN, **asked, max_steps=max_steps)

    @call
    def explain(
        self,
        state: str | Question | None = None,
        *,
        messages: Sequence[Any] | None = None,
        valid_actions: Iterable[str] | None = None,
        max_chars: int = 2000,
        state_key: str | None = None,
        context: dict[str, Any] | None = None,
    ) -> Steps[str]:
        question = as_question(
            state, messages=messages, valid_actions=valid_actions, state_key=state_key, context=context
        )
        asked = self._asked(question) | given(context=question.context)
        return self._query("explain", **asked, max_chars=max_chars)

    @call
    def situations(self) -> Steps[list[Situation]]:
        return self._query("situations", shapes.SITUATION, **self._where)

    @call
    def judge(self, messages: Sequence[Any]) -> Steps[Judgement | None]:
        return self._query("judge", shapes.JUDGEMENT, **self._where, messages=messages)

    @call
    def value_backup(
        self, *, discount: float | None = None, horizon: int | None = None, observed: bool = False
    ) -> Steps[RemoteValueBackup[Mode]]:
        where = self._where
        if "snapshot" not in where:
            where = where | {"snapshot": (yield from self._query("snapshot", **where))}
        arguments = where | given(discount=discount, horizon=horizon) | {"observed": observed}
        solved = yield from self._query(
            "valueBackup", shapes.of("converged", "iterations", "residual"), **arguments
        )
        return RemoteValueBackup(self._connection, Field("valueBackup", arguments), **solved)

    def _asked(
        self,
        state: str | Question | None,
        messages: Sequence[Any] | None = None,
        valid_actions: Iterable[str] | None = None,
        horizon: int | None = None,
        state_key: str | None = None,
    ) -> dict[str, Any]:
        question = as_question(
            state, messages=messages, valid_actions=valid_actions, horizon=horizon, state_key=state_key
        )
        return self._where | of_question(question)


class RemotePolicySnapshot(RemoteAsking[Mode]):
    """The server holds it for a few minutes, and answers for it as long as nothing is written."""

    def __init__(self, connection: Mode, name: str, revision: str) -> None:
        super().__init__(connection, name)
        self.revision = self._where["snapshot"] = revision
