"""The calls that show an agent's owner how it is doing."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import TYPE_CHECKING, Any

from graphmem import checks
from graphmem.api.questions import Asking
from graphmem.records.maps import MAP_NODES, PolicyMap
from graphmem.records.policy_report import Report
from graphmem.records.previews import Preview
from graphmem.records.question import Question, as_question, without_limits
from graphmem.records.report_parts import Correction, Group
from graphmem.records.selection import Selection, checked_verdict
from graphmem.records.transcripts import FoundEpisodes, RunVerdict, Transcript
from graphmem.replica.stored_log import StoredLog

if TYPE_CHECKING:
    from graphmem.report.runs import Runs


class Reviewing(Asking):
    """The calls that give a policy's report, its map and its episodes to read.

    They import their modules late, so as not to slow an agent's first answer.
    """

    def report(
        self,
        since: datetime | date | None = None,
        until: datetime | date | None = None,
        context: dict[str, Any] | None = None,
        by: str | None = None,
    ) -> Report:
        """A report on the policy: its ratings over time, habits, recurring errors, lift and lessons.

        Args:
            since: Count only episodes that began at this time or later.
            until: Count only episodes that began before this time.
            context: Count only episodes whose `context` has all of these items.
            by: The name of a `context` item to compare the ratings by.
        """
        from graphmem.report.summary import report

        selection, by = Selection.checked(since, until, context), checks.optional_name("by", by)
        return report(self._core, *self._runs(), selection, by)

    def map(
        self,
        since: datetime | date | None = None,
        until: datetime | date | None = None,
        context: dict[str, Any] | None = None,
        *,
        limit: int = MAP_NODES,
    ) -> PolicyMap:
        """The policy as a small graph: its most used tools, states or situations, and the paths between.

        Args:
            since: Count only episodes that began at this time or later.
            until: Count only episodes that began before this time.
            context: Count only episodes whose `context` has all of these items.
            limit: The most nodes to give, besides the start and the end.
        """
        from graphmem.report.maps import policy_map

        selection, limit = Selection.checked(since, until, context), checks.count("limit", limit)
        runs, log = self._runs()
        return policy_map(runs, log, runs.selected(selection), limit)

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
        """A page of the episodes that meet all the given conditions, newest first.

        Args:
            state: Find the episodes behind the advice on this state.
            messages: Find the episodes behind the advice on this chat.
            state_key: Find the episodes behind the advice on the state with this key.
            action: Find episodes that took this action.
            having: Find the episodes of a habit, an error, an arm or a part of the map, by its `key`.
            text: Find episodes that have all of these words, in any order and letter case. A phrase in double
                quotes must appear as it stands.
            verdict: Find only episodes that succeeded, that failed, or that are unrated.
            since: Find episodes that began at this time or later.
            until: Find episodes that began before this time.
            context: Find episodes whose `context` has all of these items.
            limit: The size of the page.
            offset: How many matching episodes to skip before the page.

        Raises:
            InvalidInputError: `state` is a `Question` with `avoid`, `avoid_states` or `where`.
        """
        from graphmem.report import keys
        from graphmem.report import search as finding

        is_asked = any(each is not None for each in (state, messages, state_key))
        search = finding.Search(
            selection=Selection.checked(since, until, context),
            question=without_limits(as_question(state, messages=messages, state_key=state_key))
            if is_asked
            else None,
            action=None if action is None else checks.text("action", action),
            having=keys.Key.read(having),
            text=None if text is None else checks.string("text", text).strip(),
            verdict=checked_verdict(verdict),
        )
        limit, offset = checks.count("limit", limit), checks.count("offset", offset)
        return finding.find_episodes(*self._runs(), search, limit, offset)

    def transcript(
        self, episode: str, *, having: str | None = None, judged: bool = True
    ) -> Transcript | None:
        """One whole episode to read, unmasked, or `None` if there is no such episode.

        Args:
            episode: The id of the episode.
            having: The `key` of a habit, an error or a part of the map. The transcript's `episode.step` then
                says where it first occurs.
            judged: Whether to ask the judge about each turn. Without the judge, a chat's transcript comes
                sooner and has no `values`.
        """
        from graphmem.report.keys import Key
        from graphmem.report.transcripts import transcript

        episode, judged = checks.name("episode", episode), checks.flag("judged", judged)
        key = Key.read(having)  # A refused call starts no analysis.
        return transcript(*self._runs(), episode, key, judged=judged)

    def preview(
        self,
        messages: Sequence[Any],
        *,
        valid_actions: Iterable[str] | None = None,
        context: dict[str, Any] | None = None,
    ) -> Preview:
        """The text that `advise` would give a chat, and the similar runs behind it. This stores nothing.

        The text is that of a new episode which is not in the holdout, and from which no lesson is withheld.

        Args:
            messages: The chat so far, as a list of messages in the format of any common SDK.
            valid_actions: The tools that the agent can call. By default, any tool may be advised.
            context: Who is asking: the chat's `user` and `project`, as in `advise`.
        """
        from graphmem.episodes.sendings import Sending
        from graphmem.report.previews import preview

        sending = Sending.checked(self.name, "preview", messages, None, context)
        return preview(self._core, sending, checks.valid_actions(valid_actions))

    def corrections(
        self,
        since: datetime | date | None = None,
        until: datetime | date | None = None,
        context: dict[str, Any] | None = None,
        *,
        limit: int = 50,
    ) -> list[Correction]:
        """The corrections that still stand, latest first. Unlike a report, it has every user's own words.

        Args:
            since: Count only episodes that began at this time or later.
            until: Count only episodes that began before this time.
            context: Count only episodes whose `context` has all of these items.
            limit: The most corrections to give.
        """
        from graphmem.report.corrections import latest_corrections

        selection, limit = Selection.checked(since, until, context), checks.count("limit", limit)
        runs, log = self._runs()
        return latest_corrections(self._core, log.snapshot, runs, runs.selected(selection), limit)

    def groups(self, by: str) -> list[Group]:
        """The episodes' count and mean rating for each value of a `context` item: the 1,000 largest groups.

        Args:
            by: The name of the `context` item.
        """
        from graphmem.report.summary import groups_of

        by, (runs, _) = checks.name("by", by), self._runs()
        return groups_of(runs, runs.selected(Selection(None, None, None)), by)

    def _runs(self) -> "tuple[Runs, StoredLog]":
        from graphmem.report.runs import runs_of

        log = self._log(None)
        return runs_of(self._core, log.snapshot), log
