"""A policy's rows at one revision, and the stored nodes behind them."""

import json
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphmem.chats.chat import USER, Heard, texts_of
from graphmem.models.extracts import Extracted, Extractor, Prelude
from graphmem.models.index import NO_ROW, Changed, Source, StoredChat
from graphmem.models.steps import NO_EPISODE, Steps
from graphmem.pacing import give_way
from graphmem.records.steps import PolicySettings
from graphmem.replica.columns import Mark
from graphmem.replica.extracts import Extracts, Turns, recipe_of
from graphmem.replica.readings import heard_before, prelude_of
from graphmem.replica.table import Table
from graphmem.store.context_items import Items
from graphmem.store.documents import Head, Node
from graphmem.store.protocol import Store
from graphmem.store.turns import StoredTurn, chat_of_turns, turns_among
from graphmem.values import arrays
from graphmem.values.arrays import Ints, Mask
from graphmem.values.graph import FIRST_STATE, Log

_EPISODES_AT_ONCE = 200
_FIRST_STATES, _MESSAGE = 6, 1000
# A chat's first turns have its request, and often any credential that is used later.
_FIRST_TURNS, _TURNS_BEFORE = 3, 3
TURNS_AFTER = 4


class Past(NamedTuple):
    """The way back to one revision of a table. Keeping it costs only what is overwritten afterwards."""

    table: Table
    marks: tuple[Mark, Mark]
    settings: PolicySettings
    lock: threading.RLock

    @contextmanager
    def held(self) -> Iterator[Table]:
        """Lock the table, and give it as it was. This asks nothing of the store, which may be closed."""
        with self.lock:
            yield self.table.at(self.marks)


class Origin(NamedTuple):
    """A `step`, its user's first `messages`, and the `users` that it or its episode names."""

    step: Node
    messages: list[str]
    users: frozenset[str]


class Revision:
    """The `Rows` that indexes are updated from. `head` is `None` for a policy that does not exist.

    A policy that `is_large` keeps its chats' extracts in the store.
    """

    def __init__(self, store: Store, head: Head | None, past: Past, *, is_large: bool) -> None:
        self._store, self.head, self.past, self._is_large = store, head, past, is_large
        self.settings, self._table = past.settings, past.table

    @property
    def number(self) -> int:
        return self.head.revision if self.head else 0

    @cached_property
    def steps(self) -> Steps:
        past = self.past

        def whole() -> Log:
            with past.held() as table:
                return table.steps(past.settings).log

        with past.held() as table:
            return table.lazy_steps(self.settings, whole)

    @property
    def position(self) -> Ints:
        return self._column("position")

    @property
    def live(self) -> Mask:
        return self._column("live")

    @property
    def endings(self) -> Ints:
        """By row, the state in which it ended its episode, or END if it did not, or names none."""
        return self._column("ending")

    @cached_property
    def turns(self) -> Mask:
        return np.asarray(self.live & self._column("chatty"))

    @cached_property
    def requests(self) -> Ints:
        """The rows of the turns that open a chat, or are its first to have heard the user, in order."""
        return self._requests_of(np.flatnonzero(self.turns))

    def requests_in(self, states: Ints) -> Ints:
        """Those of the `requests` that have one of those states. It reads only the chats that have one."""
        with self.past.held() as table:
            rows = table.of_episodes(table.rows["episode"][table.rows_of(arrays.distinct(states))])
            turns = rows[table.rows["live"][rows] & table.rows["chatty"][rows]]
        found = self._requests_of(turns)
        return np.asarray(found[np.isin(self._column("state")[found], states)])

    @cached_property
    def plain_states(self) -> Mask:
        """By state number, whether a step that is no chat's turn was taken in it or led to it."""
        steps, rows = self.steps, self.live & ~self.turns
        named, found = np.append(steps.log.state[rows], steps.log.next[rows]), np.zeros(steps.states, bool)
        found[named[named >= FIRST_STATE]] = True
        return found

    @property
    def action_names(self) -> Sequence[str]:
        return self._table.action_names

    def label(self, state: int) -> str:
        return self._table.label(state)

    def changed_since(self, revision: int) -> Changed:
        """What changed after an earlier revision of the same table."""
        with self.past.held() as table:
            return Changed(*table.changed_since(revision))

    def rows_of(self, episodes: Ints) -> Ints:
        with self.past.held() as table:
            return table.of_episodes(episodes)

    def turns_of(self, episodes: int | Ints) -> Ints:
        """The rows of one chat's turns or of several chats', in order. Any other episode has none."""
        with self.past.held() as table:
            rows = table.of_episodes(np.atleast_1d(episodes))
            return np.asarray(rows[table.rows["live"][rows] & table.rows["chatty"][rows]])

    def turns_around(self, row: int) -> list[int]:
        """The few rows of its chat that it takes to tell of a turn, in order. Empty if the row is no turn.

        They are its neighbours, the chat's first and last turns, and the turn whose state has the request.
        """
        with self.past.held() as table:
            turns = self.turns_of(int(table.rows["episode"][row]))
            states = table.rows["state"][turns]
        if row not in turns:
            return []
        place = int(turns.searchsorted(row))
        asking = next((at for at, state in enumerate(states) if Heard.in_state(self.label(state)).user), 0)
        near = turns[max(place - _TURNS_BEFORE, 0) : place + TURNS_AFTER + 1]
        return sorted({*turns[:_FIRST_TURNS].tolist(), *turns[[asking, -1]].tolist(), *near.tolist()})

    def nodes(self, rows: Iterable[int]) -> dict[int, Node]:
        """Read the nodes at those rows, in that order, less any that another process has deleted since."""
        ids = {row: self._table.ids[row] for row in rows}
        nodes = self._store.nodes(ids.values()) if ids else {}
        return {row: nodes[id] for row, id in ids.items() if id in nodes}

    def chats(self, episodes: Ints) -> Iterator[StoredChat]:
        for start in range(0, len(episodes), _EPISODES_AT_ONCE):
            for episode, rows, turns in self._read_turns(episodes[start : start + _EPISODES_AT_ONCE]):
                project = Items(turns[-1].own).identity(self.settings.project_key)
                yield StoredChat(episode, rows, chat_of_turns(turns), project)

    def extracts(self, extractor: Extractor, episodes: Ints) -> Iterator[Extracted]:
        return self._extracts(episodes).of(extractor) if len(episodes) else iter(())

    def store_extracts(self, extractors: Iterable[Extractor]) -> None:
        """Make and store the extracts of those kinds that the chats lack, reading each chat once."""
        if not (self.head and self._is_large):
            return
        lacking, numbers = defaultdict[int, list[Extractor]](list), self._table.episodes.numbers
        for extractor in extractors:
            for id in self._store.chats_without_extracts(
                self.head.policy, recipe_of(extractor, self.settings)
            ):
                lacking[numbers.get(id, NO_EPISODE)].append(extractor)
        self._extracts(np.array(list(lacking), np.int64)).complete(lacking)

    def _extracts(self, episodes: Ints) -> Extracts:
        assert self.head
        rows, episode, ids = self.turns_of(episodes), self._column("episode"), self._table.episodes.items
        rows = rows[np.argsort(episode[rows], kind="stable")]
        starts = arrays.runs_of(episode[rows]).tolist()
        numbered = zip(episode[rows[starts[:-1]]].tolist(), pairwise(starts), strict=True)
        chats = {number: (str(ids[number]), rows[start:stop]) for number, (start, stop) in numbered}
        return Extracts(
            self._store,
            self.head,
            self.settings,
            chats,
            self.position,
            self._read_turns,
            keeps=self._is_large,
        )

    def heard_at(self, places: Sequence[tuple[int, int]]) -> list[Heard]:
        """Read all that was heard before some turns, each given as its episode and its place in that."""
        around = [self.turns_of(episode)[max(place - 1, 0) : place + 1].tolist() for episode, place in places]
        ids = [[self._table.ids[row] for row in rows] for rows in around]
        messages = self._store.messages({id for each in ids for id in each}) if ids else {}
        return [
            heard_before([messages.get(id, []) for id in own], is_first=not place)
            for own, (_, place) in zip(ids, places, strict=True)
        ]

    def items_of(self, episode: int) -> Items:
        """Read the `context` items of a chat."""
        return next(map(Items.of, self.nodes(self.turns_of(episode)[-1:].tolist()).values()), Items({}))

    def episode_id(self, episode: int) -> str:
        return str(self._table.episodes.items[episode])

    def preludes(self, rows: Ints, previous: Ints) -> dict[int, Prelude]:
        wanted = {*rows.tolist(), *previous.tolist()} - {NO_ROW}
        turns, found = {row: StoredTurn.of(node) for row, node in self.nodes(wanted).items()}, {}
        for row, before in zip(rows.tolist(), previous.tolist(), strict=True):
            if own := turns.get(row):
                earlier = turns.get(before)
                heard = chat_of_turns([earlier, own] if earlier else [own]).heard[-2]
                found[row] = prelude_of(earlier, heard, own, self.settings.project_key)
        return found

    def item_digests(self, rows: Sequence[int]) -> dict[int, list[int]]:
        own = np.array(rows, np.int64)
        row_at = dict(zip(self.position[own].tolist(), rows, strict=True))
        of_context = cache(lambda context: Items(json.loads(context)).all_digests())
        plain = self.position[own[~self.turns[own]]].tolist()
        steps = self._store.step_texts(self.head.policy, plain) if plain and self.head else []
        found = {row_at[step.position]: of_context(step.context) for step in steps}
        turns = self.nodes(own[self.turns[own]].tolist())
        found |= {row: Items.of(node).all_digests() for row, node in turns.items()}
        return found

    def sources(self, rows: Sequence[int]) -> dict[int, Source]:
        return {row: Source(_texts(of.step), of.messages, of.users) for row, of in self.origins(rows).items()}

    def origins(self, rows: Sequence[int]) -> dict[int, Origin]:
        """Read the steps at those rows and whose they are, less any that another process has deleted."""
        if not rows:
            return {}
        with self.past.held() as table:
            runs = list(zip(rows, table.episodes_around(rows), strict=True))
            starts = (own[:_FIRST_STATES].tolist() or [row] for row, own in runs)
            openings = [list(map(table.label, table.rows["state"][each].tolist())) for each in starts]
            # Each turn of a chat has the chat's items. A planner may name its user only at the start or end.
            around = [
                [row] if table.rows["chatty"][row] or not len(own) else [row, own.item(0), own.item(-1)]
                for row, own in runs
            ]
        nodes, found = self.nodes({row for each in around for row in each}), {}
        for row, states, near in zip(rows, openings, around, strict=True):
            if step := nodes.get(row):
                users = users_of((nodes[each] for each in near if each in nodes), self.settings.user_key)
                messages = dict.fromkeys(Heard.in_state(state[:_MESSAGE]).user or "" for state in states)
                found[row] = Origin(step, list(filter(None, messages)), users)
        return found

    def _requests_of(self, turns: Ints) -> Ints:
        """The requests among those rows, which ascend and have all turns of their chats."""
        episode, state = self._column("episode"), self._column("state")
        turns = turns[np.argsort(episode[turns], kind="stable")]
        has_user = cache(lambda number: bool(Heard.in_state(self.label(number)).user))
        found = set[int]()
        for start, stop in pairwise(arrays.runs_of(episode[turns]).tolist()):
            asked = (row for row in turns[start:stop] if has_user(state[row]))
            found.update((turns[start], next(asked, turns[start])))
        return np.array(sorted(found), np.int64)

    def _column(self, name: str) -> NDArray[Any]:
        with self.past.held() as table:
            return table.rows.lend(name)

    def _read_turns(self, episodes: Ints) -> Iterator[Turns]:
        """The store may be further on. What it has gained since is left out, for a later revision."""
        numbers = {str(self._table.episodes.items[number]): number for number in episodes.tolist()}
        nodes = self._store.nodes_of_episodes(self.head.policy, numbers) if self.head else []
        rows, is_known = arrays.find(self.position, np.array([node.position for node in nodes], np.int64))
        row_of, of_episode = {}, defaultdict(list)
        for node, row, known in zip(nodes, rows.tolist(), is_known.tolist(), strict=True):
            if known and self._table.ids[row] == node.id:
                row_of[node.id] = row
                of_episode[node.episode].append(node)
        for episode, own in of_episode.items():
            give_way()
            if turns := turns_among(own):
                yield numbers[str(episode)], [row_of[each.node.id] for each in turns], turns


def users_of(steps: Iterable[Node], user_key: str) -> frozenset[str]:
    """The users that those steps name in their `context` item `user_key`."""
    named = (Items.of(step).identity(user_key) for step in steps if step.context != "{}")
    return frozenset(user for user in named if user is not None)


def _texts(step: Node) -> Iterator[str]:
    stored = StoredTurn.of(step)
    before = Heard.in_state(step.state) if step.state.startswith(USER) else Heard(step.state)
    yield from texts_of([before, stored.after or Heard()])
    yield from filter(None, (step.state_key, step.next_state, step.next_state_key, step.outcome))
    yield from filter(None, [stored.turn.reply])
    yield from _keys_and_values([call.arguments for call in stored.turn.calls])


def _keys_and_values(data: object) -> Iterator[str]:
    if isinstance(data, dict | list):
        for each in (*data, *data.values()) if isinstance(data, dict) else data:
            yield from _keys_and_values(each)
    else:
        yield str(data)
