"""A remote policy, as `graphmem.api.policy` describes it."""

from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from types import EllipsisType
from typing import Any

from graphmem import checks
from graphmem.client import shapes
from graphmem.client.arguments import (
    setting_parameters,
)
from graphmem.client.connection import Blocking, Steps
from graphmem.client.declarations import mutation, query
from graphmem.client.episode import RemoteEpisode
from graphmem.client.handle import Field, Mode, call
from graphmem.client.questions import RemotePolicySnapshot
from graphmem.client.teaching import RemoteTeaching
from graphmem.records.changes import configured
from graphmem.records.cursors import cursor_of
from graphmem.records.progress import Progress
from graphmem.records.reports import Analysis, Forgotten, PolicyInfo, PublishReport, Statistics
from graphmem.records.steps import Examples, PolicySettings, RewardMemory, Step, new_id


class RemotePolicy(RemoteTeaching[Mode]):
    """A policy on a server, with the calls of `graphmem.Policy`.

    A server tells nothing of its work until the end, so `progress` is never called.
    """

    @call
    def configure(
        self,
        *,
        discount: float | None = None,
        min_similarity: float | None = None,
        half_life: timedelta | EllipsisType | None = ...,
        generalize: bool | None = None,
        finished_only: bool | None = None,
        examples: Examples | None = None,
        holdout: float | None = None,
        user_key: str | None = None,
        project_key: str | None = None,
        success: float | EllipsisType | None = ...,
        lessons: str | EllipsisType | None = ...,
    ) -> Steps[PolicySettings]:
        """Change the settings that you give, and give back all the settings."""
        changes = configured(**{name: value for name, value in locals().items() if name != "self"})
        shape = shapes.of(PolicySettings)
        settings: PolicySettings | None
        if changes:
            field = Field("configurePolicy", self._where | changes, setting_parameters())
            settings = yield from self._send("mutation", [field], shape)
        else:  # The read token may ask this too.
            settings = yield from self._within(self._itself, "settings", shape)
        return settings or PolicySettings()

    @mutation("recordSteps", shape=shapes.only("ids"))
    def record_steps(self, steps: Iterable[Step]) -> list[str]:
        """Store all of the steps or none, and give their ids."""

    @mutation("recordChat", shape=shapes.only("id"), then=lambda policy, id: policy.episode(id))
    def record_chat(
        self,
        messages: Sequence[Any],
        *,
        episode: str,
        reward: float | None = None,
        context: dict[str, Any] | None = None,
    ) -> RemoteEpisode[Mode]:
        """Store the new turns of a chat, without credentials, and give the chat's episode."""

    @mutation("advise")
    def advise(
        self,
        messages: Sequence[Any],
        *,
        episode: str,
        valid_actions: Iterable[str] | None = None,
        context: dict[str, Any] | None = None,
        lessons: str | None = None,
    ) -> str:
        """Store the chat so far, and give a short text for the next prompt, which may be empty."""

    @call
    def snapshot(self) -> Steps[RemotePolicySnapshot[Mode]]:
        revision = yield from self._query("snapshot", policy=self.name)
        return RemotePolicySnapshot(self._connection, self.name, revision)

    @mutation("analyzePolicy", is_long=True)
    def analyze(self, *, group_by: str | None = None, progress: Progress | None = None) -> Analysis:
        """Test the advice on held-out episodes, store the model that does best, and give the analysis."""

    @mutation("analyzeIfDue", is_long=True)
    def analyze_if_due(self, *, progress: Progress | None = None) -> Analysis | None:
        """Analyse the policy if its analysis is missing or outdated. Else give `None`."""

    @call
    def analysis(self) -> Steps[Analysis | None]:
        return self._within(self._itself, "analysis", shapes.of(Analysis))

    def episode(self, id: str | None = None) -> RemoteEpisode[Mode]:
        return RemoteEpisode(self._connection, self.name, checks.name("id", new_id() if id is None else id))

    @call
    def episodes(self, *, limit: int = 100, after: str | None = None) -> Steps[list[RemoteEpisode[Mode]]]:
        cursor = None if after is None else cursor_of((checks.name("after", after),))
        found = yield from self._pages(self._itself, "episodes", shapes.only("id"), limit, cursor)
        return list(map(self.episode, found.values()))

    @call
    def count_episodes(self) -> Steps[int]:
        return (yield from self._within(self._itself, "summary", shapes.only("episodes"))) or 0

    @call
    def steps_of(self, episodes: Iterable[str]) -> Steps[dict[str, list[RewardMemory]]]:
        ids, shape = checks.names("episodes", episodes), shapes.only("steps", shapes.of(RewardMemory))
        steps = yield from self._in_parts(
            ids, lambda part: self._query("episodes", shape, policy=self.name, ids=part)
        )
        return dict(zip(ids, steps, strict=True))

    @call
    def info(self) -> Steps[PolicyInfo | None]:
        return self._query("policy", shapes.of(PolicyInfo), name=self.name)

    @query("statistics")
    def statistics(self) -> Statistics:
        """The policy's sizes, its rewards for each action, and whether its analysis is current."""

    @mutation("publishValues", is_long=True)
    def publish(self) -> PublishReport:
        """Write the policy's map, states and situations to graphs for ArangoDB's web UI."""

    @mutation("deleteWhere", is_long=True)
    def delete_where(
        self, *, context: dict[str, Any] | None = None, before: date | None = None, dry_run: bool = False
    ) -> int:
        """Erase the steps that meet all the given conditions, and give their number."""

    @mutation("forget", is_long=True)
    def forget(
        self,
        *,
        before: date | None = None,
        episodes: Iterable[str] | None = None,
        context: dict[str, Any] | None = None,
        dry_run: bool = False,
    ) -> Forgotten:
        """Erase the whole episodes that meet all of the conditions. A `dry_run` only counts."""

    @mutation("unforget")
    def unforget(self, episode: str) -> bool:
        """Let a forgotten episode be stored again. Gives whether it had been forgotten."""

    @mutation("deletePolicy", is_long=True)
    def delete(self) -> bool:
        """Remove the policy and all that is in it. Gives false if there was none."""

    @property
    def _itself(self) -> Field:
        return Field("policy", {"name": self.name})


def impatient(policy: RemotePolicy[Any]) -> RemotePolicy[Blocking]:
    """The same policy for a thread, which tries again only once: enough for a connection that went stale."""
    settings = vars(policy._connection) | {"retries": min(policy._connection.retries, 1)}
    return RemotePolicy(Blocking(**settings), policy.name)
