"""The chats and traces of an import, merged name by name in memory, and then written in large batches."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, fields
from functools import partial
from typing import NamedTuple, TypeVar

from graphmem import checks
from graphmem.embedders.protocol import Vectors
from graphmem.episodes.drafts import Draft
from graphmem.episodes.merge import Merge, commit_chats
from graphmem.episodes.namesakes import Namesakes
from graphmem.episodes.sendings import Sending
from graphmem.episodes.tombstones import ForgottenError
from graphmem.episodes.traces import Delivery, deliver, deliveries_of
from graphmem.errors import ConflictError
from graphmem.files.plan.episodes import Planned
from graphmem.files.plan.forks import SessionMerge
from graphmem.files.plan.summary import Summary
from graphmem.files.readers.reader import Options
from graphmem.files.scratch.area import Refusals, Staging
from graphmem.files.scratch.ledger import Groups, Spool
from graphmem.files.scratch.parts import BATCH
from graphmem.files.scratch.runs import chained
from graphmem.lessons.credit import credit_lessons
from graphmem.replica.core import Core
from graphmem.store.documents import Batch, Edge, Node
from graphmem.store.episode_records import is_nameless
from graphmem.store.protocol import StaleError

_EDITED = "Chats that part from their stored, unrated episodes replace them from there: {:,}."
_SET_ASIDE = (
    "Stored chats whose ids came again with other chats are kept whole, under ids with a suffix: {:,}."
)
_COPIED = "Turns that forked or resumed sessions share with others are stored once. Copies left out: {:,}."
_CHARACTERS_PER_WRITE = 2**22
# Some seconds of embedding: no more is lost to an interruption, and the progress bar keeps moving.
_REQUESTS_PER_WRITE = 256

Key = list[str]
T = TypeVar("T")


class _Choice(NamedTuple):
    """What a trial merge found for one chat: the `numbers` of its deliveries, its id and its rating."""

    numbers: list[int]
    episode: str
    rating: float | None


@dataclass
class _Outcome:
    """What an import had of one chat. `turns` are those of its longest run, and `steps` those of all."""

    numbers: list[int] = field(default_factory=list)
    traces: set[str] = field(default_factory=set)
    turns: int = 0
    steps: int = 0
    is_rated: bool = False
    is_session: bool = False


class _Write(NamedTuple):
    keys: list[Key]
    batch: Batch
    requests: list[Node]


class ChatPlan(ExitStack):
    """The writes for an import's chats. With no `core`, the store is empty."""

    def __init__(self, core: Core | None, staging: Staging, options: Options) -> None:
        super().__init__()
        self._core, self._staging, self._options = core, staging, options
        self._choices = self.enter_context(closing(Groups[_Choice]()))
        self._writes = self.enter_context(closing(Spool[_Write]()))
        self._planned: Groups[Planned] | None = None
        # Traces join the other chats only now, since the store may know their conversations.
        self._spans = self.enter_context(closing(Groups[Delivery]()))

    def __len__(self) -> int:
        """The number of names that have writes."""
        return len(self._writes)

    def groups(self) -> Iterator[Key]:
        """The policy and the name of each group of chats."""
        yield from self._staging.chats.keys()
        yield from (key for key in self._spans.keys() if not self._staging.chats.has(key))  # noqa: SIM118

    def sort_traces(self) -> Iterator[None]:
        """Give each span its episode. Yields once for each trace."""
        for trace in self._staging.spans:
            policy = trace[0].policy
            noted = self._core.store.episode_of_trace(policy, trace[0].trace) if self._core else None
            for episode, rank, delivery in deliveries_of(trace, noted):
                self._spans.add([policy, episode], delivery, rank)
            yield

    def try_out(self, key: Key, planned: Groups[Planned]) -> None:
        """Merge a group only to learn which chats it comes to, so that ratings can be joined to those."""
        self._planned = planned
        try:
            _, outcomes, _ = self._retrying(partial(self._merged, key, is_trial=True))
        except ConflictError:  # `take` reports it.
            return
        for draft, outcome in outcomes.items():
            self._choices.add(key, _Choice(outcome.numbers, draft.record.id, draft.rating))
            entry = Planned(
                policy=key[0], episode=draft.record.id, is_chat=True, traces=sorted(outcome.traces)
            )
            entry.name, entry.fields = None if is_nameless(key[1]) else key[1], dict(draft.first.items.stored)
            planned.put(entry.key, entry)

    def take(self, key: Key, summary: Summary, bad_rows: Refusals) -> None:
        """Merge a group, count what becomes of it, and keep its write."""
        try:
            namesakes, outcomes, counts = self._retrying(partial(self._merged, key))
        except ConflictError as error:
            bad_rows.add(f"the chat {checks.quoted(key[1])}", error)
            return
        write = _write_of(key, namesakes)
        # A session's turns have their marks for ids.
        if not (any(write.batch.expected_episodes.values()) or any(o.is_session for o in outcomes.values())):
            _derive_ids(write.batch)
        if write.batch.episodes or write.batch.traces or write.batch.dropped_episodes:
            self._writes.append(write)
        summary.tallies[_COPIED] += counts.pop("copied")
        summary.counts += counts
        for record in write.batch.episodes:
            stored = draft.stored if (draft := namesakes.draft(record.id)) else None
            if (
                record.id != record.name
                and not is_nameless(record.name)
                and (stored and stored.id) != record.id
            ):
                summary.renamed[record.id] = record.name
                summary.tallies[_SET_ASIDE] += stored is not None
        for draft, outcome in outcomes.items():
            was, nodes = draft.stored, [each.node for each in draft.exchanges]
            summary.count_chat(key[0], draft.record.id, nodes, outcome.turns, outcome.steps, draft.rating)
            summary.counts["added"] += min(draft.added, outcome.steps)
            summary.counts["ratings"] += outcome.is_rated
            summary.counts["changed"] += bool(
                was and was.size and (draft.added or was.rating != draft.rating)
            )
            summary.tallies[_EDITED] += draft.is_edited

    def batches(self) -> Iterator[Batch]:
        return (write.batch for write in self._writes)

    def requests(self) -> Iterator[Node]:
        """The turns that are to be embedded."""
        return (node for write in self._writes for node in write.requests)

    def write(self, core: Core) -> Iterator[int]:
        """Store the chats, each name all or none. Yields the number of names after each write."""
        for write in _joined(iter(self._writes)):
            embedded: dict[str, Vectors] = {}
            try:
                _commit(core, write, embedded)
            except StaleError:  # Another writer has changed one of them.
                for key in write.keys:
                    core.retrying(partial(self._write_again, core, key, embedded))
            yield len(write.keys)

    def _write_again(self, core: Core, key: Key, embedded: dict[str, Vectors]) -> None:
        _commit(core, _write_of(key, self._merged(key)[0]), embedded)

    def _retrying(self, merge: Callable[[], T]) -> T:
        """Another process may write to a chat while it is read."""
        return self._core.retrying(merge) if self._core else merge()

    def _merged(
        self, key: Key, *, is_trial: bool = False
    ) -> tuple[Namesakes, dict[Draft, _Outcome], Counter[str]]:
        """The group as the import leaves it, what it had of each chat, and the counts of what it left out."""
        store, staging = self._core.store if self._core else None, self._staging
        merge = Merge(Namesakes(store, key[0], key[1], aliases=list(staging.aliases.of(key))))
        ratings, unrated = ({}, []) if is_trial else self._chosen(key)
        outcomes, left_out = (
            dict[Draft, _Outcome](),
            {number for choice in unrated for number in choice.numbers},
        )
        counts, forgotten = Counter(unrated=len(unrated)), set()
        deliveries = (each for group in (staging.chats, self._spans) for each in group.of(key))
        sessions = SessionMerge(merge, store, staging.claims)
        for number, sent in enumerate(deliveries):
            if number in left_out:
                continue
            delivery = sent
            try:
                if isinstance(sent, Sending) and sent.logged and sent.logged.session:
                    draft, delivery = sessions.take(sent, sent.logged.session)
                else:
                    draft = deliver(merge, sent)
            except ForgottenError:
                forgotten.add(delivery.opening if isinstance(delivery, Sending) and delivery.logged else 0)
                continue
            if draft and isinstance(delivery, Sending):
                _count(outcomes.setdefault(draft, _Outcome()), number, delivery, draft)
        if forgotten or unrated:
            merge.namesakes.unlink()
        for draft, outcome in outcomes.items():
            given = next((ratings[number] for number in outcome.numbers if number in ratings), None)
            outcome.is_rated |= given is not None
            if given is None and draft.rating is None and not is_trial:
                given = self._options.reward
            if given is not None:
                draft.rate(given)
        counts["forgotten"], counts["copied"] = len(forgotten), sessions.copied
        return merge.namesakes, outcomes, counts

    def _chosen(self, key: Key) -> tuple[dict[int, float], list[_Choice]]:
        """After a trial: the joined ratings by delivery, and the chats that are left out as unrated."""
        ratings, unrated = {}, []
        for choice in self._choices.of(key) if self._planned else ():
            entry = next(self._planned.of([key[0], choice.episode]), None) if self._planned else None
            if entry and entry.rating is not None:
                ratings[choice.numbers[0]] = entry.rating
            elif choice.rating is None and self._options.skip_unrated:
                unrated.append(choice)
        return ratings, unrated


def _count(outcome: _Outcome, number: int, sending: Sending, draft: Draft) -> None:
    outcome.numbers.append(number)
    outcome.is_rated |= sending.rating is not None
    outcome.is_session |= bool(sending.logged and sending.logged.session)
    if sending.span:
        outcome.traces.add(sending.span.trace)
        turns = min(max(outcome.turns + 1, draft.added), draft.size)
        outcome.steps, outcome.turns = outcome.steps + turns - outcome.turns, turns
    else:
        outcome.steps += len(sending.chat.turns)
        outcome.turns = max(outcome.turns, len(sending.chat.turns))


def _write_of(key: Key, namesakes: Namesakes) -> _Write:
    write = _Write([key], Batch(policy=key[0], base=namesakes.head, kind="steps"), [])
    namesakes.fill(write.batch, write.requests)
    return write


def _derive_ids(batch: Batch) -> None:
    """Give the turns of new chats the same ids in any store, so that two stores' exports can be joined."""
    ids = {node.id: chained(batch.policy, [node.episode, node.index, node.action]) for node in batch.inserts}
    for node in batch.inserts:
        node.id = ids[node.id]
    batch.edges = [Edge(ids[source], ids[target], action) for source, target, action in batch.edges]
    batch.messages = {ids[id]: messages for id, messages in batch.messages.items()}


def _commit(core: Core, write: _Write, embedded: dict[str, Vectors]) -> None:
    commit_chats(core, write.batch, write.requests, embedded)
    core.in_use.add(write.batch.policy)
    for record in write.batch.episodes:
        if record.rating is not None:
            credit_lessons(core, record)


def _joined(writes: Iterator[_Write]) -> Iterator[_Write]:
    """Fewer and larger writes, each of one policy, and with no episode in two of its parts."""
    joint, characters = next(writes, None), 0
    for write in writes:
        assert joint is not None
        held, batch = joint.batch, write.batch
        is_full = len(held.inserts) + len(held.updates) >= BATCH or len(joint.requests) >= _REQUESTS_PER_WRITE
        if (
            is_full
            or characters > _CHARACTERS_PER_WRITE
            or held.policy != batch.policy
            or not held.expected_episodes.keys().isdisjoint(batch.expected_episodes)
        ):
            yield joint
            joint, characters = write, 0
        else:
            joint.keys.extend(write.keys)
            joint.requests.extend(write.requests)
            _add(held, batch)
        characters += sum(len(message.text) for some in batch.messages.values() for message in some)
    if joint:
        yield joint


def _add(joint: Batch, batch: Batch) -> None:
    joint.removing |= batch.removing
    for each in fields(Batch):
        if isinstance(held := getattr(joint, each.name), list):
            held.extend(getattr(batch, each.name))
        elif isinstance(held, dict):
            held.update(getattr(batch, each.name))
