"""One chat while the merge changes it in memory, and the writes that this comes to."""

from collections.abc import Sequence
from dataclasses import replace

from graphmem import checks
from graphmem.chats.chat import Chat
from graphmem.chats.credentials import Credentials
from graphmem.episodes import ratings
from graphmem.episodes.alignment import Aligner, Alignment
from graphmem.episodes.exchanges import Exchange, heard_before
from graphmem.episodes.sendings import Sending, opening_of
from graphmem.episodes.vectors import is_request, release_vectors
from graphmem.errors import ConflictError
from graphmem.store.documents import Batch, Edge, EpisodeRecord, Node
from graphmem.store.episode_records import ending_in, rating_of
from graphmem.store.protocol import StaleError, Store
from graphmem.store.turns import to_messages

# How many more of the last stored turns are read than a chat has. Its first should be among them.
_SLACK = 16


class Draft:
    """A chat's `record` and its `exchanges`. It is new unless it was `stored`, as that record.

    Of a long chat only the first and the last turns are read at first, and `unread` counts all before those
    last ones. So a new turn costs the same however many came before it.
    """

    def __init__(self, store: Store | None, record: EpisodeRecord, stored: EpisodeRecord | None) -> None:
        self._store, self.record, self.stored = store, record, stored
        self.exchanges: list[Exchange] = []
        self.unread = stored.size if stored else 0
        self._first: Exchange | None = None
        self._gone: list[Node] = []
        self._is_changed = self._is_erasure = False
        # For an import's report: how many turns it has gained, and whether it has lost any to an edit.
        self.added, self.is_edited = 0, False

    @property
    def size(self) -> int:
        return self.unread + len(self.exchanges)

    @property
    def first(self) -> Exchange:
        return self._first if self._first and self.unread else self.exchanges[0]

    @property
    def rating(self) -> float | None:
        return (
            rating_of(self.exchanges[-1].node)
            if self.exchanges
            else self.record.rating
            if self.unread
            else None
        )

    def read(self, last: int | None = None) -> None:
        """Have at hand that many of its last turns, or all."""
        if not (self.unread and self._store and self.stored) or (last and last <= len(self.exchanges)):
            return
        found = self._store.turns(self.stored.policy, self.stored.id, last=last)
        if any(node.turn is None for node, _ in found):
            raise not_a_chat(self.stored.id)
        size = self.stored.size
        if len(found) != (size if last is None else min(size, last + 1)):
            record = self._store.survey(self.stored.policy, episodes=[self.stored.id]).episodes.get(
                self.stored.id
            )
            if record != self.stored:
                raise StaleError
        read, missing = [Exchange.read(*each) for each in found], self.unread
        self.unread = 0 if last is None or size <= last + 1 or len(found) <= last else size - last
        if self.unread:
            self._first = read.pop(0)
        self.exchanges[:0] = read[: missing - self.unread] if self.exchanges else read

    def align(self, sending: Sending) -> Alignment:
        """Where the chat lies on this one. The places hold until more turns are read."""
        chat = sending.chat
        self.read(len(chat.turns) + _SLACK)
        if not self.exchanges:
            return Alignment()
        wary = self.rating is not None and sending.rating not in (None, self.rating)
        if self.unread:
            from_start = Aligner([self.first], self.first, Chat(chat.heard[:2], chat.turns[:1]), wary=wary)
            aligner = Aligner(self.exchanges, self.first, chat, wary=wary)
            if not chat.turns:
                return aligner.alignment()
            found, start = aligner.overlap(), from_start.overlap()
            may_be_whole = start and from_start.opens_alike() and not from_start.has_other_ids(start)
            if found and found.places[0] and not (may_be_whole or aligner.has_other_ids(found)):
                return found
            self.read()
        return Aligner(self.exchanges, self.first, chat, wary=wary).alignment()

    def read_all(self, alignment: Alignment) -> Alignment:
        """Read every turn, and give that alignment with its places among them all."""
        by = self.unread
        self.read()
        places, last, parts_at, _ = alignment
        return alignment._replace(
            places=[at + by for at in places],
            last=last + by,
            parts_at=None if parts_at is None else parts_at + by,
        )

    def insert(self, place: int, new: Sequence[Exchange]) -> None:
        """Put new turns at that place. The chat's rating stays at its end.

        Nodes are in the order in which they were written, so those that come later are written again.
        """
        if not new:
            return
        was_last, later = self.exchanges[-1:], [each.renewed() for each in self.exchanges[place:]]
        self.cut(place)
        self.exchanges += [*new, *later]
        self.added += len(new)
        if was_last and not later:
            ratings.move_ending(was_last[0].node, new[-1].node)
        for at in range(place + len(new), len(self.exchanges)):
            if (span := self.exchanges[at].facts.span) and not span.seen:  # It has only the states before it.
                self.exchanges[at].restate(
                    self.exchanges[at - 1].latest.then(heard_before(self.exchanges, at))
                )
        self._is_changed = True

    def cut(self, place: int, *, is_erasure: bool = False) -> None:
        """Take away the turns from that place on."""
        self._is_erasure |= is_erasure
        self._gone += (each.stored[0] for each in self.exchanges[place:] if each.stored)
        del self.exchanges[place:]
        self._is_changed = True

    def touch(self) -> None:
        """Note that one of its exchanges was changed from outside."""
        self._is_changed = True

    def rate(self, rating: float) -> None:
        self.read(1)
        if self.rating != rating or not self.exchanges[-1].node.is_end:
            ratings.rate_chat([each.node for each in self.exchanges], rating)
            self._is_changed = True

    def hide(self, credentials: Credentials) -> None:
        """Take the known credentials out of the turns at hand. If they had any, the write is an erasure."""
        if credentials.known:
            changed = [each for each in self.exchanges if each.hide(credentials)]
            self._is_erasure |= any(each.stored for each in changed)
            self._is_changed |= bool(changed)

    def forked(self) -> "Draft":
        """A copy of all its turns as a new chat, with no rating."""
        self.read()
        copy = Draft(self._store, replace(self.record, lessons="[]", origin=None), None)
        copy.exchanges = [each.renewed() for each in self.exchanges]
        for exchange in copy.exchanges:
            ratings.unrate(exchange.node)
        return copy

    def move_to(self, id: str) -> None:
        self.read()
        self.record, self._is_changed = replace(self.record, id=id), True

    def fill(self, batch: Batch, requests: list[Node]) -> EpisodeRecord:
        """Add its nodes and messages to the batch, and its new `requests` to that list. Gives its record."""
        if not self._is_changed:
            return self.record
        reworded, exchanges = list[Node](), self.exchanges
        for earlier, exchange, later in zip(
            [None, *exchanges], exchanges, [*exchanges[1:], None], strict=False
        ):
            node, (old, held) = exchange.node, exchange.stored or (None, [])
            messages = to_messages(exchange.before, exchange.turn, exchange.after, node.outcome)
            if messages != held or later is None or later.stored is None or later.before:
                exchange.note_what_followed(later)
            node.episode, node.turn = self.record.id, exchange.facts.to_json()
            if messages != held:
                batch.messages[node.id] = messages
            if old is None:
                node.index = (earlier.node.index or 0) + 1 if earlier else 0
                batch.inserts.append(node)
                batch.edges += [Edge(earlier.node.id, node.id, earlier.node.action)] if earlier else []
            elif node != old or messages != held:
                batch.updates.append(replace(node, version=old.version + 1))
                batch.expected[node.id] = old.version
                reworded += [old] * (node.observation_id != old.observation_id)
            is_new_text = old is None or node.state_id != old.state_id
            if (
                is_new_text
                and (earlier or not self.unread)
                and is_request(earlier.node if earlier else None, node)
            ):
                requests.append(node)
        batch.deletes += self._gone
        batch.expected |= {node.id: node.version for node in self._gone}
        release_vectors(batch, [*self._gone, *reworded])
        batch.removing |= self._is_erasure
        return self.current_record()

    def current_record(self) -> EpisodeRecord:
        """Its record, with what its turns now make of it."""
        if not (self._is_changed and self.exchanges):
            return self.record
        record, last = ending_in(self.record, self.exchanges[-1].node, self.size), self.exchanges[-1].node
        record.started_at = self.first.node.created_at
        record.updated_at = max(last.created_at, record.updated_at if self.stored and self.stored.size else 0)
        if not self.unread:
            heard = [part for each in self.exchanges for part in (each.before, each.after)]
            record.opening = opening_of(record.policy, heard)
        return record


def not_a_chat(episode: str) -> ConflictError:
    return ConflictError(
        f"The episode {checks.quoted(episode)} has steps that are no chat's turns. Use another id, or "
        "another policy.",
        field="episode",
    )
