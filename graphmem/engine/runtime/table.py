"""One policy's nodes in this process, as columns of numbers with the names that they stand for."""

import copy
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from graphmem.chats.chat import USER
from graphmem.engine.runtime.columns import Columns, Mark, Numbering
from graphmem.identity import normalized
from graphmem.learning.steps import NO_EPISODE, Steps
from graphmem.records import PolicySettings
from graphmem.store.documents import Changes, Row
from graphmem.values import arrays
from graphmem.values.arrays import Ints, Mask
from graphmem.values.graph import END, UNFINISHED, Log

# Where a keyed state was given a text: the node's position, and 0 as its state or 1 as its next state.
Mention = tuple[int, int]

_OF_LOG = ("state", "action", "reward", "next", "time")


class Table:
    """A deleted node keeps its row, marked dead. Use `rows` and `links` only under the replica's lock."""

    def __init__(self) -> None:
        self.states = Numbering[int | str | None](None, "unfinished")  # By id, after END and UNFINISHED.
        self.actions = Numbering[str]()
        self.episodes = Numbering[str | None](None)
        self.offers = Numbering[str | None](None)  # Lists of valid actions, as JSON.
        self.ids: list[str] = []
        self.rows = Columns(
            **dict.fromkeys(("position", "state", "action", "next", "episode", "offer", "time"), np.int64),
            **dict.fromkeys(("live", "terminated", "ended"), bool),
            reward=float,
            revised=np.int64,  # The revision at which it was last seen to change.
            chatty=bool,  # Whether its state ever read like a chat's.
        )
        self.links = Columns(source=np.int64, target=np.int64)
        self.dead_rows = 0
        self.may_hold_chats = False
        self._texts: list[str | None] = [None, None]
        self._keys: dict[int, str] = {}
        self._mentions: dict[int, dict[Mention, str]] = {}
        self._text_bytes = 0

    @property
    def nbytes(self) -> int:
        names = len(self.states) + len(self.actions) + len(self.episodes) + len(self._keys)
        return 4096 + 180 * self.rows.size + 16 * self.links.size + 170 * names + self._text_bytes

    @property
    def action_names(self) -> list[str]:
        return self.actions.items

    def ids_of(self, states: Ints) -> Ints:
        return np.array([self.state_id(state) for state in states.tolist()], np.int64)

    def numbers_of(self, ids: Ints) -> Ints:
        return np.array([self.states.numbers.get(id, END) for id in ids.tolist()], np.int64)

    def text(self, state: int) -> str | None:
        """A keyed state may have none."""
        text = self._texts[state]
        return text and normalized(text)

    def key(self, state: int) -> str | None:
        return self._keys.get(state)

    def label(self, state: int) -> str:
        return self.text(state) or self._keys.get(state, "")

    def state_id(self, state: int) -> int:
        id = self.states.items[state]
        assert isinstance(id, int)
        return id

    def mentions(self, state_id: int) -> dict[Mention, str]:
        return dict(self._mentions.get(self.states.numbers.get(state_id, END), {}))

    def acted_in(self, state_ids: Iterable[int], without: Iterable[int] = ()) -> set[int]:
        """Those of the ids that a node has as its state, leaving out the nodes at some positions."""
        states = [self.states.numbers[id] for id in state_ids if id in self.states.numbers]
        if not states:
            return set()
        rows = np.setdiff1d(self.rows_of(np.array(states), self.rows["live"]), self._find(without))
        return {self.state_id(state) for state in arrays.distinct(self.rows["state"][rows]).tolist()}

    def log(self) -> Log:
        rows, source, target = self.rows, self.links["source"], self.links["target"]
        followed = ~rows["terminated"][source]
        if not followed.all():
            source, target = source[followed], target[followed]
        return Log(**{name: rows[name] for name in _OF_LOG}, link_source=source, link_target=target)

    def steps(self, settings: PolicySettings) -> Steps:
        """A copy of the rows."""
        return Steps(
            log=Log(**{name: column.copy() for name, column in vars(self.log()).items()}),
            counted=self.counted(settings.finished_only),
            **{name: self.rows[name].copy() for name in ("position", "episode", "offer", "ended")},
            states=len(self.states),
            settings=settings,
        )

    def marks(self) -> tuple[Mark, Mark]:
        return self.rows.mark(), self.links.mark()

    def at(self, marks: tuple[Mark, Mark]) -> "Table":
        """With the rows and links that it had then, to read until its next change."""
        past = copy.copy(self)
        past.rows, past.links = self.rows.at(marks[0]), self.links.at(marks[1])
        return past

    def counted(self, finished_only: bool) -> Mask:
        """The rows that values rest on. An episode is finished if its last step ended it."""
        live, episode = self.rows["live"], self.rows["episode"]
        if not finished_only or not len(live):
            return live.copy()
        last = np.zeros(len(self.episodes), np.int64)
        np.maximum.at(last, episode[live], np.flatnonzero(live))
        return np.asarray(live & (self.rows["ended"][last][episode] | (episode == NO_EPISODE)))

    def rows_of(self, states: Ints, among: Mask) -> Ints:
        wanted = np.zeros(len(self.states), bool)
        wanted[states] = True
        return np.flatnonzero(wanted.take(self.rows["state"]) & among)

    def apply(self, changes: Changes) -> Ints:
        """Catch up, and give the states whose steps changed."""
        touched = [np.empty(0, np.int64)]
        if changes.removed:
            removed = self._find(changes.removed)
            touched += self._retire(removed)
            self.rows["live"][removed], self.rows["revised"][removed] = False, changes.head.revision
            self.dead_rows += len(removed)
            # No graph follows a link from a dead row, so one that leads to such a row now starts there too.
            severed = np.flatnonzero(np.isin(self.links["target"], removed))
            self.links.overwriting(severed)
            self.links["source"][severed] = self.links["target"][severed]
        if changes.rows:
            updated = self._find(row[0] for row in changes.rows) if self.rows.size else touched[0]
            touched += self._retire(updated)
            self.ids += [row[1] for row in changes.rows[len(updated) :]]
            rows = np.concatenate([updated, self.rows.grow(len(changes.rows) - len(updated))])
            self._write(rows, changes.rows)
            self.rows["revised"][rows] = changes.head.revision
            touched.append(self.rows["state"][rows])
        if changes.links:
            ends, found = arrays.find(
                self.rows["position"], np.fromiter(chain.from_iterable(changes.links), np.int64)
            )
            ends = ends.reshape(-1, 2)[(found & self.rows["live"][ends]).reshape(-1, 2).all(axis=1)]
            added = self.links.grow(len(ends))
            self.links["source"][added], self.links["target"][added] = ends.T
            touched.append(self.rows["state"][ends[:, 0]])
        return arrays.distinct(np.concatenate(touched))

    def _find(self, positions: Iterable[int]) -> Ints:
        rows, found = arrays.find(self.rows["position"], np.fromiter(positions, np.int64))
        return rows[found]

    def _retire(self, rows: Ints) -> list[Ints]:
        """Forget the texts of rows that change or go. Gives their states, and those of links into them."""
        if not len(rows):
            return []
        self.rows.overwriting(rows)
        if self._mentions:
            shrunk = set()
            for side, column in enumerate(("state", "next")):
                states, positions = self.rows[column][rows].tolist(), self.rows["position"][rows].tolist()
                for state, position in zip(states, positions, strict=True):
                    if self._mentions.get(state, {}).pop((position, side), None):
                        shrunk.add(state)
            self._choose_texts(shrunk)
        sources = self.links["source"][np.isin(self.links["target"], rows)]
        return [self.rows["state"][rows], self.rows["state"][sources]]

    def _write(self, rows: Ints, records: list[Row]) -> None:
        cells: list[Any] = list(chain.from_iterable(records))
        given = {name: cells[i :: len(Row._fields)] for i, name in enumerate(Row._fields)}
        terminated, truncated = np.array(given["terminated"], bool), np.array(given["truncated"], bool)
        state, next = self.states.number(given["state_id"]), self.states.number(given["next_state_id"])
        episode = self.episodes.number(given["episode"])
        next[(next == END) & (truncated | (episode != NO_EPISODE))] = UNFINISHED
        next[terminated] = END
        columns = {
            "position": given["position"],
            "state": state,
            "action": self.actions.number(given["action"]),
            "reward": given["total_reward"],
            "next": next,
            "episode": episode,
            "offer": self.offers.number(given["valid_actions"]),
            "time": given["created_at"],
            "live": True,
            "terminated": terminated,
            "ended": terminated | truncated,
        }
        for name, column in columns.items():
            self.rows[name][rows] = column
        if chatty := [place for place, text in enumerate(given["state"]) if text.startswith(USER)]:
            self.rows["chatty"][rows[chatty]] = self.may_hold_chats = True
        self._texts += [None] * (len(self.states) - len(self._texts))
        self._name(state, given["state"], given["state_key"], given["position"], side=0)
        self._name(next, given["next_state"], given["next_state_key"], given["position"], side=1)

    def _name(
        self, states: Ints, texts: list[str | None], keys: list[str | None], positions: list[int], side: int
    ) -> None:
        known, mentioned = self._texts, set()
        for state, text, key, position in zip(states.tolist(), texts, keys, positions, strict=True):
            if state <= UNFINISHED:
                continue
            if key is not None:
                self._keys[state] = key
                if text:
                    self._mentions.setdefault(state, {})[position, side] = text
                    self._text_bytes += 200 + len(text)
                    mentioned.add(state)
            elif known[state] is None and text:
                known[state] = text
                self._text_bytes += len(text)
        self._choose_texts(mentioned)

    def _choose_texts(self, keyed_states: Iterable[int]) -> None:
        for state in keyed_states:
            mentions = self._mentions[state]
            self._texts[state] = mentions[min(mentions)] if mentions else None
