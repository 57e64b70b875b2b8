"""The calls that review a remote policy, as `graphmem.api.review` describes them."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import Any

from graphmem.client.arguments import (
    with_optional_question,
)
from graphmem.client.declarations import query
from graphmem.client.handle import Mode
from graphmem.client.questions import RemoteQuestions
from graphmem.records.maps import MAP_NODES, PolicyMap
from graphmem.records.policy_report import Report
from graphmem.records.previews import Preview
from graphmem.records.question import Question
from graphmem.records.report_parts import Correction, Group
from graphmem.records.transcripts import FoundEpisodes, RunVerdict, Transcript


class RemoteReview(RemoteQuestions[Mode]):
    """The calls of a remote policy that give its report, its map and its episodes to read."""

    @query("report")
    def report(
        self,
        since: datetime | date | None = None,
        until: datetime | date | None = None,
        context: dict[str, Any] | None = None,
        by: str | None = None,
    ) -> Report:
        """The mean rating over time and `by` a `context` item, costly habits, recurring errors and lift."""

    @query("map")
    def map(
        self,
        since: datetime | date | None = None,
        until: datetime | date | None = None,
        context: dict[str, Any] | None = None,
        *,
        limit: int = MAP_NODES,
    ) -> PolicyMap:
        """The `limit` most used tools, or states or situations, and the main paths between them."""

    @query("findEpisodes", with_optional_question)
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
    ) -> FoundEpisodes:
        """The episodes that match all that is given, the newest first."""

    @query("transcript")
    def transcript(
        self, episode: str, *, having: str | None = None, judged: bool = True
    ) -> Transcript | None:
        """An episode to read, or `None` if there is none."""

    @query("preview")
    def preview(
        self,
        messages: Sequence[Any],
        *,
        valid_actions: Iterable[str] | None = None,
        context: dict[str, Any] | None = None,
    ) -> Preview:
        """The text that `advise` would give a chat, and the similar runs behind it."""

    @query("corrections")
    def corrections(
        self,
        since: datetime | date | None = None,
        until: datetime | date | None = None,
        context: dict[str, Any] | None = None,
        *,
        limit: int = 50,
    ) -> list[Correction]:
        """Up to `limit` of the users' corrections that still stand, in their own words, the latest first."""

    @query("groups")
    def groups(self, by: str) -> list[Group]:
        """The values of the `context` item `by`, each with its episodes' tally: the largest 1,000."""
