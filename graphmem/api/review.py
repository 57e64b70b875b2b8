"""The calls that show an agent's owner how it is doing."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import TYPE_CHECKING, Any

from graphmem import checks
from graphmem.api.questions import Asking
from graphmem.records.maps import MAP_NODES, PolicyMap
from graphmem.records.policy_report import Report
from graphmem.records.previews import Preview
from graphmem.records.question import Question, as_question
from graphmem.records.report_parts import Correction, Group
from graphmem.records.selection import Selection, checked_verdict
from graphmem.records.transcripts import FoundEpisodes, RunVerdict, Transcript
from graphmem.replica.stored_log import StoredLog

if TYPE_CHECKING:
    from graphmem.report.runs import Runs


class Reviewing(Asking):
    """`since` and `until` pick the episodes that began from one and before the other, and `context` those
    that have all of its items. Their modules are imported late, so as not to slow an agent's first answer.
    """

    def report(
        self,
        since: datetime | date | None = None,
        until: datetime | date | None = None,
        context: dict[str, Any] | None = None,
        by: str | None = None,
    ) -> Report:
        """The mean rating over time and `by` a `context` item; habits, errors, lift and lessons."""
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
        """The `limit` most used tools, or states or situations, and the main ways between them."""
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
        """The episodes that match all that is given, the newest first.

        A situation finds those behind the advice on it, and `action` those that took it. `having` is the
        `key` of a habit, an error or a part of the map. `text` finds those that have all of its words, in
        any order and letter case, and each phrase in double quotes as it stands.
        """
        from graphmem.report import keys
        from graphmem.report import search as finding

        is_asked = any(each is not None for each in (state, messages, state_key))
        search = finding.Search(
            selection=Selection.checked(since, until, context),
            question=as_question(state, messages=messages, state_key=state_key) if is_asked else None,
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
        """An episode to read, or `None` if there is none. Unless `judged`, a chat has no `values`.

        With the key of something that it is `having`, its `episode.step` says where that first comes.
        """
        from graphmem.report.keys import Key
        from graphmem.report.transcripts import transcript

        episode, judged = checks.name("episode", episode), checks.flag("judged", judged)
        return transcript(*self._runs(), episode, Key.read(having), judged=judged)

    def preview(
        self,
        messages: Sequence[Any],
        *,
        valid_actions: Iterable[str] | None = None,
        context: dict[str, Any] | None = None,
    ) -> Preview:
        """The text that `advise` would give a new episode with that chat, and the like runs behind it.

        Nothing is stored. The text is that of an episode from which no trial withholds anything.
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
        """Up to `limit` of the users' corrections that still stand, in their own words, the latest first."""
        from graphmem.report.corrections import latest_corrections

        selection, limit = Selection.checked(since, until, context), checks.count("limit", limit)
        runs, log = self._runs()
        return latest_corrections(self._core, log.snapshot, runs, runs.selected(selection), limit)

    def groups(self, by: str) -> list[Group]:
        """The values of the `context` item `by`, each with its episodes' tally: the largest 1,000."""
        from graphmem.report.summary import groups_of

        by, (runs, _) = checks.name("by", by), self._runs()
        return groups_of(runs, runs.selected(Selection(None, None, None)), by)

    def _runs(self) -> "tuple[Runs, StoredLog]":
        from graphmem.report.runs import runs_of

        log = self._log(None)
        return runs_of(self._core, log.snapshot), log
