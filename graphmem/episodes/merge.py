"""The one merge: what becomes of a chat that is sent, by `record_chat`, `advise`, an import or a trace.

| The chat is | Then |
|---|---|
| A stored one, its start, longer or trimmed | What is new is added |
| The same, with older results cleared or shortened | The stored results stay |
| An edit of an unrated chat | It replaces that from there |
| An edit of a rated chat, or another chat | The stored one is kept whole, under a derived id |
| One that was forgotten | `ForgottenError` |
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from graphmem.chats.chat import Chat, Turn
from graphmem.embedders.protocol import Vectors
from graphmem.episodes import intake, spans
from graphmem.episodes.alignment import Alignment
from graphmem.episodes.comparison import is_same_turn
from graphmem.episodes.drafts import Draft, not_a_chat
from graphmem.episodes.exchanges import ids_of
from graphmem.episodes.namesakes import Namesakes
from graphmem.episodes.ratings import nothing_to_rate
from graphmem.episodes.redaction import redacted_heard, redacted_items, redacted_turn
from graphmem.episodes.sendings import Sending
from graphmem.episodes.tombstones import ForgottenError, mark_of_exchange, mark_of_trace
from graphmem.episodes.vectors import add_vectors, keys_needed, texts_lacking
from graphmem.replica.core import Core
from graphmem.store.assignments import Assignment
from graphmem.store.context_items import Items, are_in_conflict
from graphmem.store.documents import Batch, EpisodeRecord, Node
from graphmem.store.draws import draws_of, with_draws
from graphmem.store.episode_records import is_nameless, tombstone
from graphmem.store.protocol import SNAPSHOT_LAG
from graphmem.store.settings import settings_of

# Two logged runs that differ in one of these fields are two, whatever their ids and turns.
_TELLING = ("uuid", "trial", "epoch", "seed")
# Among equal chats, so many are looked at for one with the same rating.
_MOST_TWINS = 20


class Merged(NamedTuple):
    """What became of a chat.

    `record` is that of the episode which has it. A chat with no turn is not stored: then it is the record
    that its id has or would have, and the chat `is_waiting` if that belongs to another. `chat` is the sent
    one, after the start that was trimmed off it, or the first and last turns of a long start.
    """

    record: EpisodeRecord
    chat: Chat
    is_waiting: bool = False


class Merge:
    """Takes chats into their `namesakes`, one after another. Nothing is written until those are committed."""

    def __init__(self, namesakes: Namesakes) -> None:
        self.namesakes = namesakes
        self._user_key = settings_of(namesakes.head).user_key
        # Of an import: for each chat that it has had, the file and the most turns that a run had of it.
        self._logged: dict[Draft, tuple[int, int]] = {}
        self._file: int | None = None

    def take(self, sending: Sending) -> tuple[Draft, Chat]:
        """Merge a chat that has turns. Gives its draft, and the chat as `Merged` has it."""
        is_nameless_run = sending.logged is not None and is_nameless(self.namesakes.name)
        holder = self.namesakes.holder
        is_taken = holder is not None and holder.size > 0 and holder.record.kind != "chat"
        if is_taken and not sending.logged:
            raise not_a_chat(sending.name)
        if sending.logged and sending.logged.file != self._file and is_nameless_run:
            self._file = sending.logged.file
            for earlier in self._logged:
                self.namesakes.file(earlier)
        draft, alignment = (
            self._place_beside(sending) if is_nameless_run or is_taken else self._place(sending)
        )
        chat = (
            sending.chat
            if sending.span or sending.logged
            else intake.with_its_start(draft, sending.chat, alignment)
        )
        if not draft.size:
            draft.record = replace(draft.record, kind="chat", origin=sending.origin)
        if sending.span:
            spans.take(draft, sending, alignment)
        else:
            new = intake.take_in(draft, sending, alignment)
            draft.insert(len(draft.exchanges), new)
        if self.namesakes.draft(draft.record.id) is not draft:
            self.namesakes.put(draft, None if self.namesakes.holder else self.namesakes.name)
        self._rate(draft, sending)
        # With no id, each row of a file is a run of its own, unless the log writes a chat again as it grows.
        self.namesakes.file(
            draft, is_open=not (is_nameless_run and sending.logged and not sending.logged.is_snapshot)
        )
        return draft, chat

    def require_not_forgotten(self, sending: Sending) -> None:
        namesakes, holder = self.namesakes, self.namesakes.holder
        if not (tombstones := namesakes.tombstones()):
            return
        marks = {*sending.openings, *(sending.endings if is_nameless(sending.name) else ())}
        marks |= {mark_of_trace(sending.policy, sending.span.trace)} if sending.span else set()
        for heard, turn in zip(sending.chat.heard[:1], sending.chat.turns, strict=False):
            hidden = redacted_heard(heard, sending.credentials), redacted_turn(turn, sending.credentials)
            marks.add(mark_of_exchange(sending.policy, *hidden))
        if (sending.is_trimmed and not (holder and holder.size)) or any(
            tombstone(sending.policy, name, mark) in tombstones
            for name in {namesakes.name, sending.name}
            for mark in marks
        ):
            raise ForgottenError(sending.name)

    def _place(self, sending: Sending) -> tuple[Draft, Alignment]:
        """The draft that is to take the chat, and the chat's place in it."""
        namesakes, holder = self.namesakes, self.namesakes.holder
        if holder is None or not holder.size:
            self.require_not_forgotten(sending)
            return self._among_namesakes(sending) or (holder or namesakes.new(), Alignment())
        if sending.span and spans.stands_alone(holder, sending):
            self.require_not_forgotten(sending)
            return holder, Alignment(is_other=True)
        found = holder.align(sending)
        if found.fits and not self._is_told_apart(holder, sending):
            return holder, found
        self.require_not_forgotten(sending)
        if earlier := self._among_namesakes(sending, but=holder):
            draft, alignment = earlier
            if len(alignment.places) < len(sending.chat.turns):  # The chat that goes on holds the id.
                alignment = draft.read_all(alignment)
                namesakes.put(holder)
                namesakes.put(draft, namesakes.name)
            return draft, alignment
        if sending.logged and sending.logged.session and holder.rating is None:
            found = holder.read_all(found)
            # It is this session, whatever else differs. Setting that aside would store its calls twice.
            if _share_a_call(holder, sending.chat):
                return holder, Alignment(parts_at=0) if found.is_other else found
        if sending.span and (woven := spans.without_replacing(holder, sending, found)):
            return holder, woven
        if found.is_other or self._is_told_apart(holder, sending, parts=True):
            return self._set_aside(holder, namesakes.new(), sending), Alignment()
        if found.parts_at is not None and holder.rating is not None:
            found = holder.read_all(found)
            fork = self._set_aside(holder, holder.forked(), sending)
            fork.record.forked_from = holder.record.id
            return fork, found
        return holder, found

    def _place_beside(self, sending: Sending) -> tuple[Draft, Alignment]:
        """Like `_place`, for a logged run that displaces nothing: it has no id, or a planner's."""
        if found := self._among_namesakes(sending):
            return found
        self.require_not_forgotten(sending)
        return self.namesakes.new(), Alignment()

    def _among_namesakes(self, sending: Sending, but: Draft | None = None) -> tuple[Draft, Alignment] | None:
        """A chat of that name which the sent one is, starts or continues. One with its rating comes first."""
        found: list[tuple[Draft, Alignment]] = []
        for draft in self.namesakes.candidates(sending):
            if found and (draft.record.ending != found[0][0].record.ending or len(found) == _MOST_TWINS):
                break
            if draft is but or self._is_told_apart(draft, sending) or self._is_repeat(draft, sending):
                continue
            if (alignment := draft.align(sending)).fits:
                if sending.rating in (None, draft.rating):
                    return draft, alignment
                found.append((draft, alignment))
        return found[0] if found else None

    def _is_repeat(self, draft: Draft, sending: Sending) -> bool:
        """Whether a model's call with no id opens a new chat, since its file has had one that went as far."""
        if not (sending.logged and is_nameless(self.namesakes.name)) or draft not in self._logged:
            return False
        file, turns = self._logged[draft]
        return file == sending.logged.file and len(sending.chat.turns) <= turns

    def _is_told_apart(self, draft: Draft, sending: Sending, *, parts: bool = False) -> bool:
        """Whether more than their messages says that they are two chats. If they `part`, it takes less."""
        record, logged = draft.record, sending.logged
        if not (parts or logged):
            return False
        held = draft.first.items if draft.exchanges else Items(json.loads(record.context))
        if logged is None:
            user = {self._user_key: sending.context.get(self._user_key)}
            both = draft.exchanges[-1].items
            return bool(both.identity(self._user_key) and user[self._user_key]) and not both.may_have(user)
        if are_in_conflict(
            {name: held.stored[name] for name in _TELLING if name in held.stored}, sending.context
        ):
            return True
        if not (parts or (is_nameless(self.namesakes.name) and not logged.is_snapshot)):
            return False
        started_at = draft.first.node.created_at if draft.exchanges else record.started_at
        has_other_time = sending.moment not in (None, started_at) and not logged.is_snapshot
        return (
            (parts and draft in self._logged)
            or has_other_time
            or are_in_conflict(held.stored, sending.context)
        )

    def _set_aside(self, holder: Draft, successor: Draft, sending: Sending) -> Draft:
        """Keep the holder under a derived id. Its successor gets the arm, and the lessons meant for it."""
        draws, is_rated = draws_of(holder.record), holder.rating is not None
        meant = [
            each for each in draws
            if not each.credit and (each.opening in sending.openings if each.opening else is_rated)
        ]  # fmt: skip
        if meant:
            holder.record = with_draws(holder.record, [each for each in draws if each not in meant])
            successor.record = with_draws(successor.record, [each._replace(opening=0) for each in meant])
        if arm := Assignment.of(holder.record):
            successor.record = arm.given_to(successor.record)
        successor.record = replace(successor.record, origin=sending.origin, name=holder.record.name)
        self.namesakes.put(holder)
        self.namesakes.put(successor, self.namesakes.name)
        return successor

    def _rate(self, draft: Draft, sending: Sending) -> None:
        """Give the draft the sent rating. Of an import's runs of one chat, the longest and last counts."""
        turns, longest = len(sending.chat.turns), self._logged.get(draft, (0, 0))[1]
        if sending.logged:
            self._logged[draft] = sending.logged.file, max(turns, longest)
        if sending.rating is not None and turns >= longest:
            draft.rate(sending.rating)


def _share_a_call(draft: Draft, chat: Chat) -> bool:
    """Whether the chat has the calls of a turn at hand, with their ids. The turn may have more by now."""
    stored = {each.facts.ids: each.turn.calls for each in draft.exchanges if each.facts.ids is not None}
    starts = (Turn(turn.calls[: at + 1]) for turn in chat.turns for at in range(len(turn.calls)))
    return any(is_same_turn(Turn(stored.get(ids_of(start) or 0, ())), start) for start in starts)


def record_chat(core: Core, sending: Sending) -> Merged:
    """Store what is new in the chat, in one write."""
    embedded: dict[str, Vectors] = {}

    def attempt() -> Merged:
        merge = Merge(namesakes := Namesakes(core.store, sending.policy, sending.name))
        if sending.chat.turns:
            draft, chat = merge.take(sending)
            merged = Merged(draft.current_record(), chat)
        else:
            merged = _before_any_turn(merge, sending)
        batch, requests = Batch(policy=sending.policy, base=namesakes.head, kind="steps"), list[Node]()
        namesakes.fill(batch, requests)
        commit_chats(core, batch, requests, embedded)
        return merged

    return core.retrying(attempt)


def commit_chats(core: Core, batch: Batch, requests: Sequence[Node], embedded: dict[str, Vectors]) -> None:
    """Write a batch that `Namesakes` have filled, unless it is empty, with the vectors of those requests."""
    if not (batch.episodes or batch.dropped_episodes or batch.traces):
        return
    if requests:
        survey = core.store.survey(batch.policy, vectors=keys_needed(requests))
        add_vectors(core, batch, texts_lacking(batch, requests, survey), embedded)
    core.store.commit(batch)
    # A process that only records saves on closing if it wrote much, and else only now and then.
    written = batch.base.written if batch.base else 0
    if batch.removing or written % SNAPSHOT_LAG + len(batch.inserts) >= SNAPSHOT_LAG:
        core.in_use.add(batch.policy)


def _before_any_turn(merge: Merge, sending: Sending) -> Merged:
    """Merge a chat that has no turn. It displaces nothing: its first turn may yet fit the stored one."""
    holder = merge.namesakes.holder
    if holder is None or not holder.size:
        merge.require_not_forgotten(sending)
        if sending.rating is not None:
            raise nothing_to_rate()
        record = (holder or merge.namesakes.new()).record
        items = redacted_items(Items(sending.context), sending.credentials).stored
        context = json.dumps(items, ensure_ascii=False)
        return Merged(replace(record, context=context, opening=sending.opening), sending.chat)
    if holder.record.kind != "chat":
        raise not_a_chat(sending.name)
    alignment = holder.align(sending)
    if alignment.is_other and sending.chat.heard[0]:
        merge.require_not_forgotten(sending)
        if sending.rating is not None:
            raise nothing_to_rate()
        return Merged(holder.record, sending.chat, is_waiting=True)
    chat = intake.with_its_start(
        holder, sending.chat, alignment if alignment.parts_at is None else Alignment()
    )
    if sending.context:
        intake.take_items(holder, sending)
    if sending.rating is not None:
        holder.rate(sending.rating)
    return Merged(holder.record, chat)
