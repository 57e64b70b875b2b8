"""A policy: the calls that record, configure, analyse and erase its episodes."""

from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from types import EllipsisType
from typing import TYPE_CHECKING, Any

from graphmem import checks
from graphmem.analysis.schedule import analysed
from graphmem.api.episode import Episode
from graphmem.api.questions import PolicySnapshot
from graphmem.api.teaching import Teaching
from graphmem.episodes import erasure
from graphmem.episodes.steps import record
from graphmem.lessons import forgetting
from graphmem.lessons.credit import credit_lessons
from graphmem.records.changes import configured
from graphmem.records.progress import Progress, unwatched
from graphmem.records.question import Question
from graphmem.records.reports import Analysis, Forgotten, PolicyInfo, PublishReport, Statistics
from graphmem.records.selection import Erasure
from graphmem.records.steps import Examples, PolicySettings, RewardMemory, Step, new_id
from graphmem.replica.stored_log import StoredLog
from graphmem.report import listings, state_graph
from graphmem.store.documents import Batch
from graphmem.store.nodes import node_from_step, to_record
from graphmem.store.settings import info_of, require_apart, settings_of

if TYPE_CHECKING:
    import networkx as nx


class Policy(Teaching):
    """A named part of a store for one kind of work, with its own episodes, settings and reward scale.

    `AgentMemory.policy` gives one. A policy exists from its first write.

    The calls that ask about a state take its text, or a whole `Question`. They also take each field of a
    `Question` as a keyword, such as `messages`, `valid_actions`, `avoid` or `where`.

    Attributes:
        name: The name of the policy.
    """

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
    ) -> PolicySettings:
        """Change the settings that you give, and give back all the settings.

        The settings are stored with the policy, so every process uses them. `PolicySettings` describes each
        one. `None` leaves a setting as it is, with three exceptions.

        Args:
            half_life: `None` switches decay off.
            success: `None` has the threshold derived from the ratings again.
            lessons: `None` stops `advise` from showing lessons.
        """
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
            success=success,
            lessons=lessons,
        )
        store = self._core.store
        if place := changes.get("lessons"):
            require_apart(store.head(self.name), self.name, store.head(place), place)
        if changes:
            self._core.retrying(
                lambda: store.commit(Batch(policy=self.name, base=store.head(self.name), settings=changes))
            )
        return settings_of(store.head(self.name))

    def record_steps(self, steps: Iterable[Step]) -> list[str]:
        """Store a planner's steps, and give their ids. Either all the steps are stored, or none.

        To make a retry safe, give each step an `id`. A step with the same id and content is stored once.

        Args:
            steps: The steps, in order.

        Raises:
            ConflictError: Another step has one of the ids, or the policy holds lessons.
        """
        nodes = checks.each("steps", steps, lambda step: node_from_step(step, self.name))
        record(self._core, self.name, nodes)
        self._core.in_use.add(self.name)
        return [node.id for node in nodes]

    def record_chat(
        self,
        messages: Sequence[Any],
        *,
        episode: str,
        reward: float | None = None,
        context: dict[str, Any] | None = None,
    ) -> Episode:
        """Store the new turns of a chat, without credentials, and give the chat's episode.

        You may send a chat any number of times. A chat whose start was trimmed continues the stored chat, and
        an edited chat replaces the stored chat from the edit onward. A stored chat that has a rating, or that
        is another chat altogether, is never overwritten: it moves to a derived id.

        Args:
            messages: The chat so far, as a list of messages in the format of any common SDK.
            episode: The id of the chat's episode. Use the same id for the whole chat, and for no other.
            reward: The chat's rating, which replaces any earlier rating. Higher is better.
            context: Your own data about the chat, such as its `user` and `project`. It is kept with each
                turn.

        Raises:
            ConflictError: The chat was forgotten, or the episode holds a planner's steps.
        """
        from graphmem.episodes import merge, sendings

        sending = sendings.Sending.checked(self.name, episode, messages, reward, context)
        stored = merge.record_chat(self._core, sending).record
        if sending.rating is not None:
            credit_lessons(self._core, stored)
        return self.episode(stored.id)

    def advise(
        self,
        messages: Sequence[Any],
        *,
        episode: str,
        valid_actions: Iterable[str] | None = None,
        context: dict[str, Any] | None = None,
        lessons: str | None = None,
    ) -> str:
        """Store the chat so far, and give a short text of advice for the agent's next prompt.

        The text is empty if there is nothing worth saying. An episode in the holdout gets only the owner's
        rules and its user's corrections. A chat that was forgotten gets its advice but is not stored, and
        graphmem logs a warning.

        Args:
            messages: The chat so far, as a list of messages in the format of any common SDK.
            episode: The id of the chat's episode. Use the same id for the whole chat, and for no other.
            valid_actions: The tools that the agent can call. By default, any tool may be advised.
            context: Your own data about the chat, such as its `user` and `project`. It is kept with each
                turn.
            lessons: The policy of lessons to show, instead of the one in the settings. The chat's rating
                counts toward those lessons' trials.

        Raises:
            ConflictError: The episode holds a planner's steps.

        Examples:
            >>> from graphmem import AgentMemory, MemoryConfig
            >>> request = [{"role": "user", "content": "My parcel never came."}]
            >>> call = {"id": "1", "type": "function", "function": {"name": "track", "arguments": "{}"}}
            >>> chat = [*request, {"role": "assistant", "tool_calls": [call]}]
            >>> with AgentMemory(MemoryConfig(path=":memory:")) as mem:
            ...     for ticket in ("t-1", "t-2", "t-3"):
            ...         stored = mem.policy().record_chat(chat, episode=ticket, reward=1)
            ...     advice = mem.policy().advise(request, episode="t-4")
            >>> "Call `track` now: it worked in 3 of 3" in advice
            True
        """
        from graphmem.advice import chat_advice
        from graphmem.episodes.sendings import Sending

        sending = Sending.checked(self.name, episode, messages, None, context)
        valid, lessons = checks.valid_actions(valid_actions), checks.optional_name("lessons", lessons)
        return chat_advice.advise(self._core, sending, valid, lessons)

    def snapshot(self) -> PolicySnapshot:
        """A view of the policy as it is now, whose answers later writes do not change."""
        return PolicySnapshot(self._core, self.name)

    def analyze(self, *, group_by: str | None = None, progress: Progress | None = None) -> Analysis:
        """Test the advice on held-out episodes, store the model that does best, and give the analysis.

        A question starts an analysis by itself when one is due. Call this to read the result, or to set
        `group_by`.

        Args:
            group_by: The name of a `context` item, such as a task or a customer. Episodes that share its
                value are held out together.
            progress: A function that gets a stage's name and the share of it that is done.
        """
        from graphmem.analysis import runner  # Like `admin`, it would only slow a first answer.

        group_by = checks.optional_name("group_by", group_by)
        return runner.analyze(self._core, self.name, group_by, progress or unwatched)

    def analyze_if_due(self, *, progress: Progress | None = None) -> Analysis | None:
        """Call `analyze`, with the last `group_by`, if the policy's analysis is missing or outdated.

        Returns:
            The new analysis, or `None` if none was due.
        """
        from graphmem.analysis import runner

        return runner.analyze_if_due(self._core, self.name, progress or unwatched)

    def analysis(self) -> Analysis | None:
        """The policy's stored analysis, or `None` if it has none."""
        from graphmem.analysis import runner

        return runner.stored_analysis(self._core, self.name)

    def episode(self, id: str | None = None) -> Episode:
        """The episode with that id, or a new episode if you give no id. This stores nothing."""
        return Episode(self._core, self.name, new_id() if id is None else checks.name("id", id))

    def episodes(self, *, limit: int = 100, after: str | None = None) -> list[Episode]:
        """A page of the policy's episodes, newest first.

        Args:
            limit: The size of the page.
            after: The id of the last episode on the previous page.
        """
        limit, after = checks.count("limit", limit), checks.optional_name("after", after)
        return [self.episode(id) for id in listings.episode_ids(self._core, self.name, limit, after)]

    def count_episodes(self) -> int:
        """The number of episodes in the policy."""
        return listings.count_episodes(self._core, self.name)

    def steps_of(self, episodes: Iterable[str]) -> dict[str, list[RewardMemory]]:
        """The steps of several episodes, by episode id, from one call to the store."""
        ids = checks.names("episodes", episodes)
        steps: dict[str, list[RewardMemory]] = {id: [] for id in ids}
        for node in self._core.store.nodes_of_episodes(self.name, steps.keys()) if ids else ():
            steps[str(node.episode)].append(to_record(node))
        return steps

    def info(self) -> PolicyInfo | None:
        """The policy's kind and settings, or `None` if nothing was ever written to it."""
        head = self._core.store.head(self.name)
        return info_of(head) if head else None

    def statistics(self) -> Statistics:
        """The policy's sizes, its rewards for each action, and whether its analysis is current."""
        from graphmem.report.statistics import policy_statistics

        return policy_statistics(self._core, self.name)

    def publish(self) -> PublishReport:
        """Write the policy's map, states and situations to graphs that ArangoDB's web UI can draw.

        This needs an ArangoDB store. The graphs are `policy_map`, `state_graph` and `situation_graph`. If you
        later delete or reword a step, the policy is withdrawn from them, so that they keep no erased text.

        Raises:
            NotFoundError: The policy does not exist.
        """
        from graphmem.report import publication

        return publication.publish(self._core, self.name)

    def delete_where(
        self, *, context: dict[str, Any] | None = None, before: date | None = None, dry_run: bool = False
    ) -> int:
        """Erase the steps that meet all the given conditions, and give their number.

        Args:
            context: Erase only steps whose `context` has all of these items.
            before: Erase only steps of episodes that have had no step since this time.
            dry_run: Count the steps, and erase nothing.

        Raises:
            InvalidInputError: No condition was given.
        """
        wanted = Erasure.checked(before, None, context)
        return forgetting.delete_where(self._core, self.name, wanted, dry_run=checks.flag("dry_run", dry_run))

    def forget(
        self,
        *,
        before: date | None = None,
        episodes: Iterable[str] | None = None,
        context: dict[str, Any] | None = None,
        dry_run: bool = False,
    ) -> Forgotten:
        """Erase the whole episodes that meet all the given conditions, and keep them from coming back.

        A forgotten chat is refused when it is sent again, and imports leave out forgotten episodes. Lessons
        that were learned from the episodes are erased, or written again without them. If the only condition
        is a `context` that names a user, that user's own lessons and rules are erased too.

        A lesson, or a step that has no episode, counts as an episode of its own.

        Args:
            before: Erase only episodes that have had no step since this time.
            episodes: Erase only episodes with these ids.
            context: Erase only episodes with a step whose `context` has all of these items.
            dry_run: Count what would be erased, and erase nothing.

        Raises:
            InvalidInputError: No condition was given.
        """
        wanted = Erasure.checked(before, episodes, context)
        return forgetting.forget(self._core, self.name, wanted, dry_run=checks.flag("dry_run", dry_run))

    def unforget(self, episode: str) -> bool:
        """Allow a forgotten episode to be stored again. This restores nothing.

        Args:
            episode: The id that the episode had.

        Returns:
            Whether an episode with that id had been forgotten.
        """
        return erasure.unforget(self._core, self.name, checks.name("episode", episode))

    def to_networkx(self) -> "nx.MultiDiGraph[state_graph.GraphNode]":
        """The graph of the policy's states, as a NetworkX `MultiDiGraph`.

        A node is a state's text, `("key", its key)`, `("end",)` or `("unfinished",)`. Every node has the
        attribute `text`. A state in which the agent acted also has `value` and `best_action`. Edges are keyed
        by action, and have `action`, `probability`, `count`, `mean_reward` and `value`.
        """
        return state_graph.to_networkx(self._core.snapshot(self.name))

    def delete(self) -> bool:
        """Erase the policy, everything in it, and the lessons that were learned from it.

        Returns:
            Whether the policy existed.
        """
        return forgetting.delete_policy(self._core, self.name)

    def _log(self, question: Question | None, *, for_advice: bool = True) -> StoredLog:
        core = self._core
        snapshot = core.snapshot_for(self.name, question) if question else core.snapshot(self.name)
        return StoredLog(core, analysed(core, snapshot) if for_advice else snapshot)
