"""One chat while the merge changes it in memory, and the writes that this comes to."""

from collections.abc import Sequence
from dataclasses import replace

from graphmem import checks
from graphmem.chats.chat import Chat, Heard, said_in, texts_of
from graphmem.chats.chat_credentials import credentials_in
from graphmem.chats.credentials import Credentials
from graphmem.episodes import ratings
from graphmem.episodes.alignment import Aligner, Alignment
from graphmem.episodes.comparison import Relation, relation
from graphmem.episodes.exchanges import Exchange, heard_before
from graphmem.episodes.redaction import redacted_heard, redacted_items, redacted_turn
from graphmem.episodes.sendings import Sending, opening_of
from graphmem.episodes.vectors import is_request, release_vectors
from graphmem.errors import ConflictError
from graphmem.store.context_items import Items
from graphmem.store.documents import Batch, Edge, EpisodeRecord, Node
from graphmem.store.episode_records import ending_in, rating_of
from graphmem.store.nodes import now
from graphmem.store.protocol import StaleError, Store
from graphmem.store.turns import TRACE, heard_between, to_messages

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

    def take(self, sending: Sending, alignment: Alignment) -> Sequence[Exchange]:
        """Make the stored chat the sent one, from where they part or the stored one ends.

        Gives its new turns. Those of a span are left for the caller to insert, at their time.
        """
        chat, shared = sending.chat, len(alignment.places)
        # A partial turn may be from before its credentials were known, and its log is the way to find them.
        is_searched_whole = not shared or (sending.logged and self.first.facts.is_partial)
        credentials = (
            sending.credentials if is_searched_whole else credentials_in(chat, shared, sending.context)
        )
        given = redacted_items(Items(sending.context), credentials)
        if self.unread and (self._lacks_any(given) or self._may_hold_unnamed(sending, shared, credentials)):
            alignment = self.read_all(alignment)
        # An edit of the first turn leaves no turn to inherit from.
        inherited = redacted_items(self.inherited_items(), credentials)
        if alignment.parts_at is not None:
            self.is_edited |= self.stored is not None
            self.cut(alignment.parts_at)
        self._give(given)
        self.hide(credentials)
        before = self._hear(chat, alignment, credentials)
        last = self.exchanges[alignment.last] if alignment.last >= 0 else None
        latest = last.latest.then(last.after) if last else Heard()
        new = self.exchanges_of(sending, shared, latest, before, inherited.then(given), credentials)
        for exchange in new if last else ():
            exchange.facts = exchange.facts._replace(thread=last.facts.thread if last else 0)
        if not sending.span:
            self.insert(len(self.exchanges), new)
        return new

    def take_items(self, sending: Sending) -> None:
        """Give its turns those of the sent `context` items that they lack."""
        given = redacted_items(Items(sending.context), sending.credentials)
        if self._lacks_any(given):
            self.read()
        self._give(given)

    def exchanges_of(
        self,
        sending: Sending,
        start: int,
        latest: Heard,
        before: Heard,
        items: Items,
        credentials: Credentials,
    ) -> list[Exchange]:
        """The sent turns from `start` on, redacted. `latest` was heard earlier, and `before` the first of them."""
        chat, moment, new = sending.chat, sending.moment or now(), list[Exchange]()
        if sending.span:
            items = items.then(Items({TRACE: sending.span.trace}))
        latest = latest.then(before)
        for turn, heard in zip(chat.turns[start:], chat.heard[start + 1 :], strict=True):
            turn, after = redacted_turn(turn, credentials), redacted_heard(heard, credentials)
            new.append(Exchange.new(sending.policy, latest.state(), turn, after, items, moment))
            latest = latest.then(after)
        if new:
            new[0].before = before
        return new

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

    def with_its_start(self, chat: Chat, alignment: Alignment) -> Chat:
        """The sent chat, after the first stored turn and any others at hand that were trimmed off it."""
        start = alignment.places[0] if alignment.places else alignment.last + 1
        if not start or alignment.is_other:
            return chat
        turns, heard = self.exchanges[:start], [heard_before(self.exchanges, at) for at in range(start)]
        heard[0] = turns[0].latest.then(heard[0])
        if self.unread:
            turns, heard = [self.first, *turns], [self.first.latest, *heard]
        joint = (
            heard_before(self.exchanges, start) if alignment.places else turns[-1].after.then(chat.heard[0])
        )
        return Chat([*heard, joint, *chat.heard[1:]], [*(each.turn for each in turns), *chat.turns])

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

    def _hear(self, chat: Chat, alignment: Alignment, credentials: Credentials) -> Heard:
        """Store what the sent chat heard after its last shared turn. Gives what belongs to the next turn instead."""
        sent, goes_on = chat.heard[len(alignment.places)], len(chat.turns) > len(alignment.places)
        if alignment.last < 0:
            return redacted_heard(sent, credentials)
        last, following = self.exchanges[alignment.last], self.exchanges[alignment.last + 1 :]
        if any(each.facts.thread == last.facts.thread for each in following):
            return Heard()
        compared = relation(last.after, sent, is_partial=last.facts.is_partial)
        is_edit = alignment.parts_at is not None
        if compared is Relation.SAME and not (
            last.facts.is_partial and goes_on and _is_longer(sent, last.after)
        ):
            return Heard()
        if compared is Relation.LESS and not is_edit:
            return Heard()
        heard = redacted_heard(sent, credentials)
        if compared is Relation.OTHER and not (is_edit or alignment.places):  # Some turns were never sent.
            return heard
        if compared is Relation.MORE and not last.facts.is_partial:  # The stored results stay.
            results = (*last.after.results, *heard.results[len(last.after.results) :])
            heard = heard if results == heard.results else Heard.of([*results, *heard.messages])
        elif not is_edit and last.facts.span:
            heard = heard_between(Heard(None, last.after.results), heard)
        last.after, self._is_changed = heard, True
        return Heard()

    def inherited_items(self) -> Items:
        """The `context` items that a new turn takes over from the last one."""
        if not self.exchanges:
            return Items({})
        stored, digests = self.exchanges[-1].items
        has_spans = any(each.facts.span for each in self.exchanges)
        return Items(
            {name: value for name, value in stored.items() if name != TRACE or not has_spans}, digests
        )

    def _give(self, given: Items) -> None:
        """Every turn has each item, so that `delete_where` finds the whole chat by any of them."""
        for exchange in self.exchanges if given.stored else ():
            own = exchange.items.stored
            if missing := {name: value for name, value in given.stored.items() if name not in own}:
                exchange.set_items(missing, given.digests)
                self._is_changed = True

    def _lacks_any(self, given: Items) -> bool:
        return bool(given.stored) and not given.stored.keys() <= self.first.items.stored.keys()

    def _may_hold_unnamed(self, sending: Sending, shared: int, credentials: Credentials) -> bool:
        """Whether an unread turn may hold a credential, which this chat is the first to name.

        One that was sent before, and is in no turn at hand, was hidden everywhere then.
        """
        if not credentials.known:
            return False
        if any(each.holds_any(credentials.known) for each in (self.first, *self.exchanges)):
            return True
        chat, items = sending.chat, self.exchanges[-1].items
        earlier = [*said_in(chat.turns[:shared]), *texts_of(chat.heard[:shared])]
        earlier += (value for name, value in sending.context.items() if items.have({name: value}))
        texts = list(map(str, earlier))
        return not all(any(secret in text for text in texts) for secret in credentials.known)


def not_a_chat(episode: str) -> ConflictError:
    return ConflictError(
        f"The episode {checks.quoted(episode)} has steps that are no chat's turns. Use another id, or another "
        "policy.",
        field="episode",
    )


def _is_longer(sent: Heard, held: Heard) -> bool:
    return sum(map(len, texts_of([sent]))) > sum(map(len, texts_of([held])))
