"""Keeps the turns that a forked or resumed session has copied from being stored again.

A session's turn is stored under its mark as the node's id. So one look-up tells which episode has it, in any
later import, and two imports that race for a turn conflict.
"""

import json
from dataclasses import replace

from graphmem.chats.chat import PARENT_SESSION, Chat, Heard
from graphmem.episodes.drafts import Draft
from graphmem.episodes.merge import Merge
from graphmem.episodes.sendings import Sending, Session
from graphmem.episodes.tombstones import ForgottenError, forgotten_turns
from graphmem.files.scratch.claims import Claims
from graphmem.files.scratch.runs import chained
from graphmem.store.protocol import Store


class SessionMerge:
    """Merges the sessions of one name, less the turns that other episodes have. `copied` counts those."""

    def __init__(self, merge: Merge, store: Store | None, claims: Claims) -> None:
        self._merge, self._store, self._claims = merge, store, claims
        self._given: set[str] = set()
        self.copied = 0

    def take(self, sending: Sending, session: Session) -> tuple[Draft | None, Sending]:
        """Merge a session's own turns. Gives its draft, or `None` if it has none, and what was merged."""
        namesakes, name, marks = self._merge.namesakes, sending.name, session.marks
        # What a fork opens with depends on the other episodes, so only its id tells that it was forgotten.
        if not (namesakes.holder and namesakes.holder.size) and namesakes.tombstones():
            raise ForgottenError(name)
        ids = [id for mark in marks for id in _ids_for(mark)]
        stored = self._store.nodes(ids) if self._store and namesakes.head else {}
        holders = [next((stored[id].episode for id in _ids_for(m) if id in stored), None) for m in marks]
        owners = [holder or self._claims.owner(mark) for holder, mark in zip(holders, marks, strict=True)]
        # What lies before its stored start stays out, even if the episode that had it is gone.
        start = next((at for at, holder in enumerate(holders) if holder and _is_named(holder, name)), 0)
        gone = (
            forgotten_turns(self._store, namesakes.policy, ids) if self._store and namesakes.head else set()
        )
        own = [at for at in range(start, len(marks)) if _is_named(owners[at], name)]
        own = [at for at in own if holders[at] or gone.isdisjoint(_ids_for(marks[at]))]
        self.copied += sum(not _is_named(owner, name) for owner in owners)
        if not own:
            return None, sending
        sending = replace(
            sending, chat=_only(sending.chat, own), moment=session.moments[own[0]] or sending.moment
        )
        draft, _ = self._merge.take(sending)
        parent = session.parent
        if session.may_hide_parent and not (parent or start or gone) and own[0]:
            parent = self._unless_descendant(owners[own[0] - 1], name)
        if parent and not draft.record.forked_from:
            draft.record = replace(draft.record, forked_from=parent)
        self._mark_new_turns(draft, [(marks[at], session.moments[at]) for at in own], set(stored))
        return draft, sending

    def _mark_new_turns(self, draft: Draft, turns: list[tuple[str, int | None]], taken: set[str]) -> None:
        """Give the turns that the draft has just gained their ids and times. They are the last of both."""
        for exchange, (mark, moment) in zip(reversed(draft.exchanges), reversed(turns), strict=False):
            if exchange.stored or exchange.node.id in self._given:
                break
            free = (id for id in _ids_for(mark) if id not in taken and id not in self._given)
            exchange.node.id = next(free, exchange.node.id)
            exchange.node.created_at = moment or exchange.node.created_at
            self._given.add(exchange.node.id)

    def _unless_descendant(self, episode: str, name: str) -> str | None:
        """That episode, unless it is stored as a fork of the named session, or as a sub-agent's run."""
        policy = self._merge.namesakes.policy
        record = self._store.survey(policy, episodes=[episode]).episodes.get(episode) if self._store else None
        if record and (record.forked_from == name or PARENT_SESSION in json.loads(record.context)):
            return None
        return episode


def _ids_for(mark: str) -> tuple[str, str]:
    """The ids that a turn's node may have. A write that replaces a node cannot use its id again."""
    return mark, chained(mark, "again")


def _is_named(episode: str, name: str) -> bool:
    return episode == name or episode.startswith(f"{name}~")


def _only(chat: Chat, places: list[int]) -> Chat:
    """The chat with only those turns. Each keeps its results, and the request under which it was made."""
    requests = [latest.user for latest in chat.latest()]
    heard, last = [chat.heard[0] if places[0] == 0 else Heard()], -1
    for at in places:
        if at != last + 1:
            request = requests[at]
            is_heard = last >= 0 and request == requests[last + 1]
            said = chat.heard[at].messages or ([] if request is None or is_heard else [request])
            heard[-1] = Heard.of([*heard[-1].parts, *said])
        heard.append(chat.heard[at + 1])
        last = at
    return Chat(heard, [chat.turns[at] for at in places])
