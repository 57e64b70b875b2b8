"""Where a chat that is sent lies on the stored one. It may be longer, shorter, edited or trimmed."""

from collections.abc import Sequence
from typing import NamedTuple

from graphmem.chats.chat import CUT, Chat, Heard
from graphmem.chats.credentials import HIDDEN, may_stand_for
from graphmem.store.turns import Checksums, StoredTurn, checksums_of


class Alignment(NamedTuple):
    """The chat starts at the stored turn `offset`, and its first `matched` turns are stored.

    If it `parts` from the stored chat, the stored turns after those are replaced.
    """

    offset: int
    matched: int
    parts: bool


def align(stored: Sequence[StoredTurn], chat: Chat) -> Alignment:
    if not stored or not chat.turns:
        is_sequel = (
            bool(stored) and bool(chat.heard[0]) and stored[-1].checksums.after == checksums_of(chat.heard[0])
        )
        return Alignment(len(stored) if is_sequel else 0, 0, False)
    aligner = _Aligner(stored, chat)
    offset, matched = aligner.overlap() or (aligner.start_with_no_overlap(), 0)
    following = offset + matched
    if following == len(stored):
        return Alignment(offset, matched, False)
    is_earlier_copy = matched == len(chat.turns) and aligner.led_to(following, matched, partly=True)
    return Alignment(offset, matched, not is_earlier_copy)


class _Aligner:
    def __init__(self, stored: Sequence[StoredTurn], chat: Chat) -> None:
        self._stored, self._chat = stored, chat
        self._held = [each.checksums for each in stored]
        self._sent = list(map(Checksums.of, chat.turns, chat.heard[1:]))
        self._heard = [checksums_of(chat.heard[0]), *(each.after or [] for each in self._sent)]

    def overlap(self) -> tuple[int, int] | None:
        """In a chat that repeats itself, the calls' ids decide, then the length, then what loses least."""
        found = []
        for offset, held in enumerate(self._held):
            if held.turn == self._sent[0].turn:
                matched, is_same_start = self._run_from(offset), self._fits_state(offset, 0)
                # A trimmed chat may open with a summary or its first request, in place of what led there.
                if is_same_start or (offset and (matched > 1 or offset == len(self._held) - 1)):
                    pairs = zip(self._held[offset : offset + matched], self._sent, strict=False)
                    ids = sum(held.ids == sent.ids is not None for held, sent in pairs)
                    is_whole = not offset and self._chat.heard[0].user is not None
                    found.append((ids, matched, is_same_start, is_whole, offset))
        return (max(found)[-1], max(found)[1]) if found else None

    def start_with_no_overlap(self) -> int:
        first, size = self._chat.heard[0], len(self._stored)
        if first.user is not None and self._fits_state(0, 0):
            return 0
        for offset in range(size, 0, -1) if first else ():
            if self._held[offset - 1].after == self._heard[0]:
                return offset
        # Only a trimmed chat starts with no word from the user, unless the agent spoke first.
        had_request = bool(Heard.in_state(self._stored[0].node.state).user)
        return size if first.results or (first.user is None and had_request) else 0

    def led_to(self, turn: int, heard: int, *, partly: bool = False) -> bool:
        """Whether that of the chat's `heard` came before that stored turn, or `partly`, its start did."""
        held, sent = self._held[turn - 1].after, self._heard[heard]
        if not held:
            return self._fits_state(turn, heard)
        return (held[: len(sent)] if partly else held) == sent

    def _run_from(self, offset: int) -> int:
        for matched in range(1, min(len(self._sent), len(self._held) - offset)):
            turn = offset + matched
            if self._held[turn].turn != self._sent[matched].turn or not self.led_to(turn, matched):
                return matched
        return min(len(self._sent), len(self._held) - offset)

    def _fits_state(self, turn: int, heard: int) -> bool:
        held = Heard.in_state(self._stored[turn].node.state)
        given = held.then(self._chat.heard[heard])
        pairs = [(held.user or "", given.user or "")]
        pairs += [(old.text, new.text) for old, new in zip(held.results, given.results[-1:], strict=False)]
        return bool(held.results) == bool(given.results) and all(
            may_stand_for(old, new, is_cut=len(old) >= CUT or (HIDDEN in old and len(new) > CUT))
            for old, new in pairs
        )
