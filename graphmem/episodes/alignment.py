"""Where a chat that is sent lies on a stored one. It may be the same, shorter, longer, trimmed or edited."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from graphmem.chats.chat import Chat, Heard, Turn
from graphmem.episodes.comparison import Relation, is_same_text, is_same_turn, relation
from graphmem.episodes.exchanges import Exchange, heard_before, ids_of


class Alignment(NamedTuple):
    """The sent chat's first turns are the stored ones at `places`, and its others follow the turn at `last`.

    If it is an edit, the stored turns from `parts_at` on are not in it. That is past the end where only what
    came after the last turn differs. It `is_other` if it is another chat, or another try with other calls'
    ids.
    """

    places: Sequence[int] = ()
    last: int = -1
    parts_at: int | None = None
    is_other: bool = False

    @property
    def fits(self) -> bool:
        """Whether both share a turn, and differ in nothing."""
        return bool(self.places) and self.parts_at is None and not self.is_other


class Aligner:
    """Compares a chat with the `stored` turns: all of an episode's, or its last ones.

    `first` is the episode's first turn. If it is `wary`, a shared ending alone does not make them one chat.
    """

    def __init__(self, stored: Sequence[Exchange], first: Exchange, chat: Chat, *, wary: bool) -> None:
        self._stored, self._first, self._chat, self._wary = stored, first, chat, wary
        self._ids = list(map(ids_of, chat.turns))

    def alignment(self) -> Alignment:
        return self.overlap() or self._with_no_overlap()

    def overlap(self) -> Alignment | None:
        """The best way to share turns.

        Where a chat repeats itself, the calls' ids decide, then the length.
        """
        stored, turns = self._stored, self._chat.turns
        starts = [at for at, each in enumerate(stored) if _may_be(each, turns[0])] if turns else []
        if self._ids and self._ids[0] is not None:
            starts = [at for at in starts if stored[at].facts.ids == self._ids[0]] or starts
        found = []
        for start in starts:
            run, is_same_start = self._run_from(start), self._fits_start(start)
            if is_same_start or self._may_follow_a_summary(run):
                ids = sum(stored[at].facts.ids == id is not None for at, id in self._pairs(run))
                is_whole = stored[start] is self._first and self._chat.heard[0].user is not None
                if is_whole and run.fits and not self.has_other_ids(run):
                    return run
                found.append(((ids, len(run.places), is_same_start, run.fits, is_whole, start), run))
        if not found:
            return None
        run = max(found, key=lambda each: each[0])[1]
        is_other = run.parts_at is not None and (self.has_other_ids(run) or not self._shares_request(run))
        return run._replace(is_other=is_other)

    def has_other_ids(self, run: Alignment) -> bool:
        pairs = ((self._stored[at].facts.ids, id) for at, id in self._pairs(run))
        return any(held != sent for held, sent in pairs if held is not None and sent is not None)

    def opens_alike(self) -> bool:
        """Whether the chat starts with the message that the episode did."""
        first, sent = self._first, self._chat.heard[0]
        return sent.user is not None and _is_same_request(first.before or first.latest, sent, first)

    def _pairs(self, run: Alignment) -> Iterator[tuple[int, int | None]]:
        return zip(run.places, self._ids, strict=False)

    def _run_from(self, start: int) -> Alignment:
        """The alignment from that stored turn on.

        The turns of other threads may lie between the shared ones.
        """
        stored, chat, places = self._stored, self._chat, [start]
        for at in range(start + 1, len(stored)):
            last, sent = places[-1], len(places)
            if sent < len(chat.turns) and _may_be(stored[at], chat.turns[sent]):
                compared = self._relation(heard_before(stored, at, last), sent, (last, at), True)
                if compared is Relation.SAME:
                    places.append(at)
                    continue
            if stored[at].facts.thread == stored[last].facts.thread:
                compared = self._relation(heard_before(stored, at, last), sent, (last, at))
                is_start = sent == len(chat.turns) and compared in (Relation.SAME, Relation.LESS)
                return Alignment(places, last, None if is_start else at)
        last, sent = places[-1], len(places)
        compared = self._relation(stored[last].after, sent, (last,))
        differs = compared is Relation.OTHER or (compared is Relation.LESS and sent < len(chat.turns))
        # A tool's span has its result in words of its own.
        is_provisional = (span := stored[last].facts.span) is not None and any(span.runs)
        return Alignment(places, last, last + 1 if differs and not is_provisional else None)

    def _relation(self, held: Heard, sent: int, around: tuple[int, ...], same_turn: bool = False) -> Relation:
        is_partial = any(self._stored[at].facts.is_partial for at in around)
        if is_partial and same_turn and (not held or _is_blank(self._stored[around[0]])):
            return Relation.SAME  # Nothing of it was kept.
        return relation(held, self._chat.heard[sent], is_partial=is_partial, led_to_same_turn=same_turn)

    def _fits_start(self, start: int) -> bool:
        """Whether the sent chat's first messages are the latest that the stored turn there had heard."""
        exchange, sent = self._stored[start], self._chat.heard[0]
        held = heard_before(self._stored, start)
        if sent.user is not None and not _is_same_request(held, sent, exchange):
            return False
        results = held.results or exchange.latest.results
        is_partial = exchange.facts.is_partial or not held.results
        last = Heard(None, results[-1:]), Heard(None, sent.results[-1:])
        return not sent.results or (
            bool(results) and relation(*last, is_partial=is_partial, led_to_same_turn=True) is Relation.SAME
        )

    def _may_follow_a_summary(self, run: Alignment) -> bool:
        """A trimmed chat may open with a summary or its first request, in place of what led there."""
        start = self._stored[run.places[0]]
        if start is self._first or self.has_other_ids(run):
            return False
        if start.facts.ids is not None and self._ids[0] is not None:
            return True
        is_enough = len(run.places) > 1 or run.places[0] == len(self._stored) - 1
        return is_enough and (not self._wary or self.opens_alike())

    def _shares_request(self, run: Alignment) -> bool:
        """Two chats in which the agent speaks first may share nothing but its greeting."""
        stored, sent = self._stored, self._chat.heard[len(run.places)]
        if stored[run.last].latest.user or run.parts_at is None:
            return True
        is_inside = run.parts_at < len(stored)
        held = heard_before(stored, run.parts_at, run.last) if is_inside else stored[run.last].after
        if held.user is None or sent.user is None:
            return True
        return is_same_text(held.user, sent.user, is_partial=stored[run.last].facts.is_partial)

    def _with_no_overlap(self) -> Alignment:
        stored, sent, last = self._stored, self._chat.heard[0], len(self._stored) - 1
        if not sent.results and self.opens_alike():
            return Alignment(parts_at=0)
        if not (sent.results and stored[last].turn.calls and not stored[last].after):
            for at in range(last, -1, -1) if sent else ():
                held = stored[at].after if at == last else heard_before(stored, at + 1)
                if self._is_as_sent(held, stored[at]):
                    return Alignment(last=at, parts_at=None if at == last else at + 1)
        # Only a trimmed chat starts with no word from the user, unless the agent spoke first.
        if sent.results or (sent.user is None and self._first.latest.user):
            return Alignment(last=last)
        if sent.user is None and self._chat.request == self._request():
            return Alignment(parts_at=0)
        return Alignment(is_other=True)

    def _is_as_sent(self, held: Heard, exchange: Exchange) -> bool:
        texts = [
            [p if isinstance(p, str) else p.text for p in each.parts] for each in (held, self._chat.heard[0])
        ]
        return len(texts[0]) == len(texts[1]) and all(
            is_same_text(a, b, is_partial=exchange.facts.is_partial) for a, b in zip(*texts, strict=True)
        )

    def _request(self) -> str:
        return next((user for each in self._stored if (user := each.latest.user)), "")


def _may_be(stored: Exchange, sent: Turn) -> bool:
    # In a span's history, the text that came with a call may be left out.
    if stored.facts.span and sent.calls and not sent.reply:
        sent = replace(sent, reply=stored.turn.reply)
    return _is_blank(stored) or is_same_turn(stored.turn, sent)


def _is_blank(stored: Exchange) -> bool:
    """Whether it came as a step that tells nothing of what the agent did. It may then be any turn."""
    return stored.facts.is_partial and not (stored.turn.calls or stored.turn.reply)


def _is_same_request(held: Heard, sent: Heard, exchange: Exchange) -> bool:
    """Whether the user's latest words before that turn are the sent ones. `held` is what led to the turn."""
    if held.user is None or exchange.facts.is_partial:
        return is_same_text(exchange.latest.user or "", sent.user or "", is_partial=True)
    return all(map(is_same_text, held.messages[::-1], sent.messages[::-1]))
