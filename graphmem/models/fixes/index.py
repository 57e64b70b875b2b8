"""The `History` of a policy's chats, kept up to date."""

import json
from collections.abc import Iterator, Sequence

import numpy as np

from graphmem.chats.chat import Chat
from graphmem.models.extracts import Extracted, Extractor, Reading
from graphmem.models.fixes.directives import directives_in
from graphmem.models.fixes.history import History, Session, Statement
from graphmem.models.fixes.operations import code_of, operations_in
from graphmem.models.fixes.sessions import (
    Attempt,
    Meeting,
    Use,
    Way,
    attempts_in,
    meetings_in,
    stopped_turns,
    uses_in,
)
from graphmem.models.index import Changed, Index, Rows

_BYTES_OF_A_USE = 500


class SessionIndex(Index):
    """It reads a changed chat only when another one asks, so a chat's own turns cost nothing here."""

    def __init__(self) -> None:
        self._history, self._stale = History(), set[int]()
        self._revision = self._uses = 0
        self._keys = "", ""

    @property
    def nbytes(self) -> int:
        return _BYTES_OF_A_USE * (self._uses + len(self._history.sessions))

    def update(self, rows: Rows, changed: Changed) -> None:
        keys = rows.settings.user_key, rows.settings.project_key
        self._stale.update(changed.episodes.tolist(), () if keys == self._keys else self._history.sessions)
        self._keys = keys
        self._revision = rows.number

    def history(self, rows: Rows, asker: int | None = None) -> History:
        """The history without the episode that asks. It may be used only while the index is held."""
        if due := sorted(self._stale - {asker}):
            extracts = rows.extracts(SESSIONS, np.array(due, np.int64))
            sessions = {each.episode: _session_in(each) for each in extracts}
            for episode in due:
                self._replace(episode, sessions.get(episode))
            # Another thread may have told of a change that these rows do not have yet.
            if rows.number >= self._revision:
                self._stale.difference_update(due)
        self._history.excluded = asker
        return self._history

    def _replace(self, episode: int, session: Session | None) -> None:
        if earlier := self._history.remove(episode):
            self._uses -= len(earlier.uses)
        if session:
            self._history.add(session)
            self._uses += len(session.uses)


def _parts_of(chat: Reading) -> list[bytes]:
    """The fields of its `Session` as JSON, but for the episode's number, which differs between processes."""
    stored = chat.whole()
    attempts = attempts_in(stored.chat)
    has_a_user = stored.user and not stored.is_delegated
    session = [
        (stored.times[0], stored.position),
        stored.project or "",
        stored.user or "",
        uses_in(attempts),
        meetings_in(attempts),
        list(_statements(stored.chat, stored.times, attempts)) if has_a_user else [],
        stopped_turns(stored.chat),
    ]
    return [json.dumps(session, separators=(",", ":")).encode()]


SESSIONS = Extractor("sessions", 1, _parts_of)


def _statements(chat: Chat, times: Sequence[int], attempts: Sequence[Attempt]) -> Iterator[Statement]:
    """Where the user gave a directive that lasts."""
    errors = {each.place: code_of(each.failure.signature) for each in attempts if each.failure}
    since = 0
    for place, heard in enumerate(chat.heard):
        for number, message in enumerate(heard.messages):
            turns = range(since, place)
            just_run = operations_in(call for at in turns for call in chat.turns[at].calls)
            error = next((errors[at] for at in reversed(turns) if at in errors), 0)
            for at, directive in enumerate(directives_in(message, just_run)):
                if directive.lasts:
                    yield Statement(
                        times[min(place, len(times) - 1)], place, number, at, error, not directive.text
                    )
        since = place if heard.messages else since


def _session_in(extract: Extracted) -> Session:
    order, project, user, uses, meetings, statements, stopped = json.loads(extract.parts[0].decode())
    met = [Meeting._make(each) for each in meetings]
    met = [each._replace(ways=list(map(Way._make, each.ways))) for each in met]
    said = list(map(Statement._make, statements))
    used = list(map(Use._make, uses))
    return Session(tuple(order), extract.episode, project, user, used, met, said, stopped)
