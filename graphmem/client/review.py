"""The calls that review a remote policy, as `graphmem.api.review` describes them."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

from graphmem.client import shapes
from graphmem.client.arguments import given
from graphmem.client.connection import Steps
from graphmem.client.handle import Mode, call
from graphmem.client.questions import RemoteAsking
from graphmem.records.maps import MAP_NODES, PolicyMap
from graphmem.records.policy_report import Report
from graphmem.records.question import Question
from graphmem.records.selection import Selection, checked_verdict
from graphmem.records.transcripts import FoundEpisodes, RunVerdict, Transcript


class RemoteReviewing(RemoteAsking[Mode]):
    @call
    def report(
        self,
        since: datetime | date | None = None,
        until: datetime | date | None = None,
        context: dict[str, Any] | None = None,
        by: str | None = None,
    ) -> Steps[Report]:
        return self._query("report", shapes.REPORT, **self._selecting(since, until, context), **given(by=by))

    @call
    def map(
        self,
        since: datetime | date | None = None,
        until: datetime | date | None = None,
        context: dict[str, Any] | None = None,
        *,
        limit: int = MAP_NODES,
    ) -> Steps[PolicyMap]:
        return self._query("map", shapes.POLICY_MAP, **self._selecting(since, until, context), limit=limit)

    @call
    def find_episodes(
        self,
        state: str | Question | None = None,
        *,
        messages: Sequence[Any] | None = None,
        state_key: str | None = None,
        action: str | None = None,
        having: str | None = None,
        text: str | None = None,
        verdict: RunVerdict | None = None,
        since: datetime | date | None = None,
        until: datetime | date | None = None,
        context: dict[str, Any] | None = None,
        limit: int = 50,
        offset: int = 0,
    ) -> Steps[FoundEpisodes]:
        asked = self._selecting(since, until, context)
        if any(each is not None for each in (state, messages, state_key)):
            asked |= self._asked(state, messages, state_key=state_key)
        asked |= given(action=action, having=having, text=text, verdict=checked_verdict(verdict))
        return self._query("findEpisodes", shapes.FOUND_EPISODES, **asked, limit=limit, offset=offset)

    @call
    def transcript(
        self, episode: str, *, having: str | None = None, judged: bool = True
    ) -> Steps[Transcript | None]:
        return self._query(
            "transcript",
            shapes.TRANSCRIPT,
            **self._where,
            episode=episode,
            judged=judged,
            **given(having=having),
        )

    def _selecting(self, since: object, until: object, context: object) -> dict[str, Any]:
        return self._where | given(**Selection.checked(since, until, context)._asdict())
