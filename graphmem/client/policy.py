"""A remote policy, as `graphmem.api.policy` describes it."""

from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from types import EllipsisType
from typing import Any

from graphmem import checks
from graphmem.client import shapes
from graphmem.client.arguments import given, or_new_id
from graphmem.client.connection import Blocking, Steps
from graphmem.client.episode import RemoteEpisode
from graphmem.client.handle import Field, Mode, call
from graphmem.client.questions import RemotePolicySnapshot
from graphmem.client.review import RemoteReviewing
from graphmem.records.changes import configured
from graphmem.records.cursors import cursor_of
from graphmem.records.progress import Progress
from graphmem.records.reports import Analysis, Forgotten, PolicyInfo, PublishReport, Statistics
from graphmem.records.selection import Erasure
from graphmem.records.steps import Examples, PolicySettings, RewardMemory, Step


class RemotePolicy(RemoteReviewing[Mode]):
    """A server tells nothing of its work until the end, so `progress` is never called."""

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
    ) -> Steps[PolicySettings]:
        changes = configured(
            discount=discount,
            min_similarity=min_similarity,
            half_life=half_life,
            generalize=generalize,
            finished_only=finished_only,
            examples=examples,
            holdout=holdout,
            user_key=user_key,
            project_key=project_key,
        )
        settings: PolicySettings | None
        if changes:
            settings = yield from self._mutate(
                "configurePolicy", shapes.SETTINGS, policy=self.name, **changes
            )
        else:  # The read token may ask this too.
            settings = yield from self._within(self._itself, "settings", shapes.SETTINGS)
        return settings or PolicySettings()

    @call
    def record_steps(self, steps: Iterable[Step]) -> Steps[list[str]]:
        return self._mutate("recordSteps", shapes.only("ids"), policy=self.name, steps=steps)

    @call
    def record_chat(
        self,
        messages: Sequence[Any],
        *,
        episode: str,
        reward: float | None = None,
        context: dict[str, Any] | None = None,
    ) -> Steps[RemoteEpisode[Mode]]:
        more = given(reward=reward, context=context)
        id = yield from self._mutate(
            "recordChat", shapes.only("id"), policy=self.name, episode=episode, messages=messages, **more
        )
        return self.episode(id)

    @call
    def advise(
        self,
        messages: Sequence[Any],
        *,
        episode: str,
        valid_actions: Iterable[str] | None = None,
        context: dict[str, Any] | None = None,
        lessons: str | None = None,
    ) -> Steps[str]:
        more = given(valid_actions=valid_actions, context=context, lessons=lessons)
        return self._mutate("advise", policy=self.name, episode=episode, messages=messages, **more)

    @call
    def snapshot(self) -> Steps[RemotePolicySnapshot[Mode]]:
        revision = yield from self._query("snapshot", policy=self.name)
        return RemotePolicySnapshot(self._connection, self.name, revision)

    @call
    def analyze(self, *, group_by: str | None = None, progress: Progress | None = None) -> Steps[Analysis]:
        return self._work("analyzePolicy", shapes.ANALYSIS, policy=self.name, **given(group_by=group_by))

    @call
    def analyze_if_due(self, *, progress: Progress | None = None) -> Steps[Analysis | None]:
        return self._work("analyzeIfDue", shapes.ANALYSIS, policy=self.name)

    @call
    def analysis(self) -> Steps[Analysis | None]:
        return self._within(self._itself, "analysis", shapes.ANALYSIS)

    def episode(self, id: str | None = None) -> RemoteEpisode[Mode]:
        return RemoteEpisode(self._connection, self.name, checks.name("id", or_new_id(id)))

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
        ids, shape = checks.names("episodes", episodes), shapes.only("steps", shapes.REWARD)
        steps = yield from self._in_parts(
            ids, lambda part: self._query("episodes", shape, policy=self.name, ids=part)
        )
        return dict(zip(ids, steps, strict=True))

    @call
    def info(self) -> Steps[PolicyInfo | None]:
        return self._query("policy", shapes.POLICY_INFO, name=self.name)

    @call
    def statistics(self) -> Steps[Statistics]:
        return self._query("statistics", shapes.STATISTICS, policy=self.name)

    @call
    def publish(self) -> Steps[PublishReport]:
        return self._work("publishValues", shapes.PUBLISH_REPORT, policy=self.name)

    @call
    def delete_where(
        self, *, context: dict[str, Any] | None = None, before: date | None = None, dry_run: bool = False
    ) -> Steps[int]:
        return self._work("deleteWhere", policy=self.name, **_erasure(before, None, context, dry_run))

    @call
    def forget(
        self,
        *,
        before: date | None = None,
        episodes: Iterable[str] | None = None,
        context: dict[str, Any] | None = None,
        dry_run: bool = False,
    ) -> Steps[Forgotten]:
        wanted = _erasure(before, episodes, context, dry_run)
        return self._work("forget", shapes.FORGOTTEN, policy=self.name, **wanted)

    @call
    def delete(self) -> Steps[bool]:
        return self._work("deletePolicy", policy=self.name)

    @property
    def _itself(self) -> Field:
        return Field("policy", {"name": self.name})


def _erasure(before: object, episodes: object, context: object, dry_run: object) -> dict[str, Any]:
    wanted = Erasure.checked(before, episodes, context)
    return given(**wanted._asdict(), dry_run=checks.flag("dry_run", dry_run) or None)


def impatient(policy: RemotePolicy[Any]) -> RemotePolicy[Blocking]:
    """The same policy for a thread, which tries again only once: enough for a connection that went stale."""
    settings = vars(policy._connection) | {"retries": min(policy._connection.retries, 1)}
    return RemotePolicy(Blocking(**settings), policy.name)
