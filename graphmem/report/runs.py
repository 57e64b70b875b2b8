"""A policy's steps, run by run, with their ratings. A step that has no episode is a run of its own."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from graphmem.chats.chat import ARGUMENTS, REPLY, Heard
from graphmem.models.chats.ratings import Ratings
from graphmem.models.chats.task_groups import refined
from graphmem.models.chats.traits import NO_REQUEST, Traits
from graphmem.models.steps import NO_EPISODE, Steps
from graphmem.models.success import rating_scale
from graphmem.records.selection import Selection
from graphmem.records.transcripts import RunVerdict
from graphmem.replica.audience import Audience
from graphmem.replica.core import Core
from graphmem.replica.snapshot import Snapshot
from graphmem.report.measures.means import scale_of
from graphmem.report.run_items import RunItems
from graphmem.store.context_items import Items
from graphmem.store.documents import Node
from graphmem.store.nodes import to_microseconds
from graphmem.values import arrays
from graphmem.values.arrays import Ints, Mask
from graphmem.values.solver import tidied

NODES_AT_ONCE = 5000
_NO_TASK = -1
_RUNS_SAMPLED = 20


def runs_of(core: Core, snapshot: Snapshot) -> "Runs":
    with snapshot.past.held() as table:
        steps = table.steps(replace(snapshot.settings, finished_only=False))
    # Not inside `derived`, where advice would have to wait while all the chats are read.
    has_chats = snapshot.table.may_hold_chats
    traits = snapshot.models.traits(snapshot.revision) if has_chats else Traits.of([], steps.position)
    return snapshot.derived("runs", lambda: Runs(core, snapshot, steps, traits))


class Runs:
    """A policy's steps arranged by run, with each run's rating, as arrays.

    A *place* is a step's index in that arrangement, where each run's steps lie together and in order. `rows`,
    `run`, `is_turn`, `deed`, `status` and `error` are indexed by place, and the other arrays by run. This
    object keeps no reference to its snapshot, because the snapshot caches it.
    """

    def __init__(self, core: Core, snapshot: Snapshot, steps: Steps, traits: Traits) -> None:
        self.store, self.table, self.settings = core.store, snapshot.table, snapshot.settings
        self.policy, self.head = snapshot.policy, snapshot.head
        self.steps, self._revision, self._models = steps, snapshot.revision, snapshot.models
        rows = np.flatnonzero(steps.counted)
        self.rows = rows[np.argsort(steps.runs[rows], kind="stable")]
        self.starts = arrays.runs_of(steps.runs[self.rows])
        self.run, self.size = arrays.owners(self.starts), len(self.starts) - 1
        first = self.rows[self.starts[:-1]]
        self.episode, self.time = steps.episode[first], steps.log.time[first]
        self.newest_first = np.lexsort((first, self.time))[::-1]

        self.group_by = snapshot.models.group_by(self.head) if self.head else None
        self._align(traits)
        self.is_chat = self.having(np.flatnonzero(self.is_turn))
        self.rating = self._ratings()
        self.scale = scale_of(self.rating)
        # Intervals need `scale`, which holds every rating. Verdicts and habits must not follow a stray one.
        self.usual_scale = usual = rating_scale(self.rating, self.settings.success)
        self.shares = usual.shares(self.rating)
        self.is_rated = ~np.isnan(self.rating)
        self.succeeded, self.failed = usual.succeeded(self.rating), usual.failed(self.rating)

    def having(self, places: Ints) -> Mask:
        """Whether each run has any of the `places`."""
        return np.bincount(self.run[places], minlength=self.size) > 0

    def firsts(self, places: Ints) -> Ints:
        """The first of the `places` in each run. They must be in ascending order."""
        return np.compress(np.diff(self.run[places], prepend=-1), places)

    def places(self, run: int) -> Ints:
        return np.arange(self.starts[run], self.starts[run + 1])

    def id(self, run: int) -> str | None:
        return self.table.episodes.items[int(self.episode[run])]

    def find(self, episodes: Iterable[str]) -> tuple[Ints, Mask]:
        """The run of each of the episode ids, and whether it has a run at all."""
        numbers = np.array([self.table.episodes.numbers.get(id, -1) for id in episodes], np.int64)
        return arrays.find(self.episode[self.episode != NO_EPISODE], numbers)

    def verdict(self, run: int) -> RunVerdict:
        return "succeeded" if self.succeeded[run] else "failed" if self.failed[run] else "unrated"

    @cached_property
    def audience(self) -> Audience:
        """The reader that a report is masked for: the runs' user if they have just one, else anyone."""
        key, first, runs = self.settings.user_key, None, list(range(self.size))
        # A few runs mostly show that there are several users, or none.
        for some in (runs[:: -(-self.size // _RUNS_SAMPLED) or 1], runs):
            items = self.items(some)
            first = items[0] if len({each.identity(key) for each in items}) == 1 else None
            if not (first and first.identity(key)):
                break
        return Audience(self._revision, self._models, first)

    @cached_property
    def place_of_row(self) -> Ints:
        """For each row of the log, its place, or -1 if it does not count."""
        places = np.full(len(self.steps.counted), -1)
        places[self.rows] = np.arange(len(self.rows))
        return places

    @cached_property
    def previous(self) -> Ints:
        """For each place, the deed of the turn before it, or 0 at the start of a run."""
        return np.where(np.diff(self.run, prepend=-1) == 0, np.roll(self.deed, 1), 0)

    @cached_property
    def tasks(self) -> Ints:
        """Each run's task, numbered from 0. A run that is no chat has a task of its own."""
        tasks, wordings = np.full(self.size, _NO_TASK), np.zeros(self.size, np.int64)
        tasks[self.run[self._asking]] = self._task[self._asking]
        wordings[self.run[self._asking]] = self.steps.log.state[self.rows[self._asking]]
        tasks = refined(np.where(tasks == _NO_TASK, -1 - np.arange(self.size), tasks), wordings)
        if self.group_by is not None:
            named, _ = self.by_item(self.group_by, self.is_chat)
            tasks = np.unique(np.where(named > 0, -named, tasks), return_inverse=True)[1]
        return tasks

    @cached_property
    def _opening_place(self) -> Ints:
        """For each run, the place whose state has its chat's request, or else its first place."""
        places = self.starts[:-1].copy()
        places[self.run[self._asking]] = self._asking
        return places

    def opening(self, run: int) -> str:
        """A chat's request, or another run's first state."""
        state = self.state(self._opening_place[run])
        return (Heard.in_state(state).user or "") if self.is_chat[run] else state

    def state(self, place: int) -> str:
        return self.table.label(int(self.steps.log.state[self.rows[place]]))

    def selected(self, selection: Selection) -> Mask:
        chosen = began_within(self.time, selection)
        if context := selection.context:
            runs = np.flatnonzero(chosen).tolist()
            chosen[runs] = [each.have(context) for each in self.items(runs)]
        return chosen

    def by_item(self, name: str, among: Mask) -> tuple[Ints, list[Any]]:
        """Group the runs in `among` by their `context` item `name`.

        The result is each run's index into a list of values, and that list. Index 0 stands for no value.
        """
        runs, codes, numbers = np.flatnonzero(among).tolist(), np.zeros(self.size, np.int64), {"null": 0}
        texts = (json.dumps(each.get(name), sort_keys=True) for each in self.contexts(runs))
        codes[runs] = [numbers.setdefault(text, len(numbers)) for text in texts]
        return codes, list(map(json.loads, numbers))

    def contexts(self, runs: list[int]) -> list[dict[str, Any]]:
        return [dict(each.stored) for each in self.items(runs)]

    def items(self, runs: list[int]) -> list[Items]:
        """The `context` items of each run, from a chat's last turn or another run's first and last steps."""
        own = np.array(runs, np.int64)
        firsts, lasts = self.rows[self.starts[own]].tolist(), self.rows[self.starts[own + 1] - 1].tolist()
        ends = dict(zip(runs, zip(firsts, lasts, strict=True), strict=True))
        with self._models.index(RunItems, self._revision) as index:
            for run, items in self._read_items([run for run in ends if ends[run] not in index.known]):
                index.known[ends[run]] = items
            return [index.known[ends[run]] for run in runs]

    def _read_items(self, lacking: list[int]) -> Iterator[tuple[int, Items]]:
        starts, is_chat = self.starts, self.is_chat
        for at in range(0, len(lacking), NODES_AT_ONCE):
            some = lacking[at : at + NODES_AT_ONCE]
            nodes = self.nodes(
                [starts[r + 1] - 1 for r in some] + [starts[r] for r in some if not is_chat[r]]
            )
            for run in some:
                ends = [nodes[place] for place in (starts[run], starts[run + 1] - 1) if place in nodes]
                stored, digests = reduce(Items.then, map(Items.of, ends), Items({}))
                turns_own = (ARGUMENTS, REPLY) if is_chat[run] else ()
                yield run, Items({n: v for n, v in stored.items() if n not in turns_own}, digests)

    def nodes(self, places: Iterable[int]) -> dict[int, Node]:
        """The stored node at each place, without those that another process has since deleted."""
        ids = {place: self.table.ids[self.rows[place]] for place in places}
        nodes = self.store.nodes(ids.values()) if ids else {}
        return {place: nodes[id] for place, id in ids.items() if id in nodes}

    def _align(self, traits: Traits) -> None:
        positions, size = self.steps.position[self.rows], len(self.rows)
        at, self.is_turn = arrays.find(traits.position, positions)

        def by_place(column: Ints, otherwise: int) -> Ints:
            found = np.full(size, otherwise)
            found[self.is_turn] = column[at[self.is_turn]]
            return found

        self.deed, self.status, self.error = (
            by_place(c, 0) for c in (traits.deed, traits.status, traits.error)
        )
        self._task = by_place(traits.task, NO_REQUEST)
        self._asking = np.flatnonzero(self._task != NO_REQUEST)
        order = np.argsort(positions)
        places, is_here = arrays.find(positions[order], traits.use_position)
        uses = np.flatnonzero(is_here)[np.argsort(order[places[is_here]], kind="stable")]
        # What the turns used, by ascending place.
        self.use_place, self.used, self.how = order[places[uses]], traits.used[uses], traits.how[uses]

    def _ratings(self) -> Any:
        """Each run's rating, or NaN if it has none.

        A chat has its own. Another run's is the sum of its rewards, once it has ended, or at once if none of
        the policy's episodes ever ends.
        """
        steps, is_lone = self.steps, self.episode == NO_EPISODE
        turns = np.zeros(len(steps.counted), bool)
        turns[self.rows[self.is_turn]] = True
        has_ended = self.having(np.flatnonzero(steps.ended[self.rows]))
        is_over = is_lone | has_ended | (not has_ended[~self.is_chat & ~is_lone].any())
        rewards = steps.log.reward[self.rows]
        total, gross = (arrays.sums(each, self.starts) for each in (rewards, np.abs(rewards)))
        totals = np.where(is_over, tidied(total, gross), np.nan)
        return np.where(self.is_chat, Ratings(steps, turns).of_episodes[self.episode], totals)


def began_within(times: Ints, selection: Selection) -> Mask:
    chosen = np.ones(len(times), bool)
    if selection.since:
        chosen &= times >= to_microseconds(selection.since)
    if selection.until:
        chosen &= times < to_microseconds(selection.until)
    return chosen
