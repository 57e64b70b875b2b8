"""One policy's nodes in this process, as columns of numbers with the names that they stand for."""

import copy
import json
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from graphmem.models.steps import NO_EPISODE, Steps
from graphmem.records.identity import normalized
from graphmem.records.steps import PolicySettings
from graphmem.replica import names
from graphmem.replica.columns import Columns, Mark
from graphmem.replica.lazy_log import LazyLog
from graphmem.replica.names import Numbering, PackedList
from graphmem.replica.state_texts import Mention, StateTexts
from graphmem.store.documents import Changes, Row, Saved
from graphmem.values import arrays
from graphmem.values.arrays import Ints, Mask
from graphmem.values.graph import END, FIRST_STATE, UNFINISHED, Log
from graphmem.values.parts import Parts, under, within

_OF_LOG = ("state", "action", "reward", "next", "time")
# Steps of no episode are followed one link at a time, up to so many.
_LONGEST_CHAIN = 16


class Table:
    """A policy's steps as rows. A deleted step keeps its row, marked dead.

    Use `rows` and `links` only under the replica's lock.
    """

    def __init__(self) -> None:
        self.states = Numbering[int | str | None](None, "unfinished")  # By id, after END and UNFINISHED.
        self.actions = Numbering[str]()
        self.episodes = Numbering[str | None](None)
        self.offers = Numbering[str | None](None)  # Lists of valid actions, as JSON.
        self.ids: list[str] | PackedList[str] = []
        self.rows = Columns(
            **dict.fromkeys(("position", "state", "action", "next", "episode", "offer", "time"), np.int64),
            **dict.fromkeys(("live", "terminated", "ended"), bool),
            reward=float,
            ending=np.int64,  # The state that it names as its next, if it ended its episode there; else END.
            finished=bool,  # Whether its episode's last step ended it, or it has no episode.
            revised=np.int64,  # The revision at which it was last seen to change.
            chatty=bool,  # Whether it is a chat's turn.
        )
        self.links = Columns(source=np.int64, target=np.int64)
        self._touched = Columns(revision=np.int64)  # By state: when a step from it or to it last changed.
        self._changed = Columns(revision=np.int64)  # By episode: when a row last came, changed or left.
        self.dead_rows = 0
        self.may_hold_chats = False
        self._named = StateTexts()

    @classmethod
    def load(cls, saved: Saved) -> "Table":
        table, parts = cls(), saved.parts
        for name, columns in table._columns.items():
            columns.load(within(name, parts), within(name, saved.roomy))
        names.unpack_ids("states", parts, table.states)
        table.ids = names.unpacked_texts("ids", parts)
        table._named.load(parts)
        table.may_hold_chats, table.dead_rows, *listed = json.loads(parts["listed"].tobytes())
        table.actions, table.episodes, table.offers = (Numbering(*items) for items in listed)
        return table

    def dump(self) -> Parts:
        """The table as arrays for a snapshot file. They have all that it was ever given, erased or not."""
        numbered = self.actions.items, self.episodes.items, self.offers.items
        listed = json.dumps([self.may_hold_chats, self.dead_rows, *numbered])
        parts: Parts = {"listed": np.frombuffer(listed.encode(), np.uint8)}
        for name, columns in self._columns.items():
            parts |= under(name, columns.dump())
        parts |= names.packed_texts("ids", self.ids) | self._named.dump()
        return parts | names.packed_ids("states", self.states, FIRST_STATE)

    @property
    def _columns(self) -> dict[str, Columns]:
        return {"rows": self.rows, "links": self.links, "touched": self._touched, "changed": self._changed}

    @property
    def nbytes(self) -> int:
        named = len(self.states) + len(self.actions) + len(self.episodes)
        return 4096 + 180 * self.rows.size + 16 * self.links.size + 170 * named + self._named.nbytes

    @property
    def live_rows(self) -> int:
        return self.rows.size - self.dead_rows

    @property
    def action_names(self) -> list[str]:
        return self.actions.items

    def ids_of(self, states: Ints) -> Ints:
        return np.array([self.state_id(state) for state in states.tolist()], np.int64)

    def numbers_of(self, ids: Ints) -> Ints:
        return np.array([self.states.numbers.get(id, END) for id in ids.tolist()], np.int64)

    def text(self, state: int) -> str | None:
        """A state's text. A keyed state may have none."""
        text = self._named.texts[state]
        return normalized(text) if text else None

    def key(self, state: int) -> str | None:
        return self._named.keys.get(state)

    def label(self, state: int) -> str:
        """A state's text, or else its key."""
        return self.text(state) or self.key(state) or ""

    def state_id(self, state: int) -> int:
        id = self.states.items[state]
        assert isinstance(id, int)
        return id

    def mentions(self, state_id: int) -> dict[Mention, str]:
        return dict(self._named.mentions.get(self.states.numbers.get(state_id, END), {}))

    def acted_in(self, state_ids: Iterable[int], without: Iterable[int] = ()) -> set[int]:
        """Those of the ids that a node has as its state, leaving out the nodes at some positions."""
        states = [self.states.numbers[id] for id in state_ids if id in self.states.numbers]
        if not states:
            return set()
        rows = np.setdiff1d(self.rows_of(np.array(states)), self._find(without))
        return {self.state_id(state) for state in arrays.distinct(self.rows["state"][rows]).tolist()}

    def log(self, of: Ints, *, lent: bool = False) -> Log:
        """The log for building the graph of the rows `of`. It may lack the links from other rows.

        Unless it is `lent`, the table's next change spoils it.
        """
        source, target = self._links_from(of if 16 * len(of) < self.rows.size else None)
        return _log_of(self.rows.lend if lent else self.rows.__getitem__, source, target)

    def steps(self, settings: PolicySettings) -> Steps:
        """The steps as they are now. Later changes to the table do not reach them."""
        return self._steps(settings, self.rows.lend, _log_of(self.rows.lend, *self._links_from(None)))

    def lazy_steps(self, settings: PolicySettings, whole: Callable[[], Log]) -> Steps:
        """Like `steps`, but the transitions come from `whole` when they are first read."""
        columns = {name: self.rows.lend(name) for name in _OF_LOG if name != "next"}
        return self._steps(settings, self.rows.lend, LazyLog.of(whole, **columns))

    def runs_from(self, rows: Ints, settings: PolicySettings) -> tuple[Ints, Steps] | None:
        """Those rows and all that their returns rest on, in ascending order, and the steps of these alone.

        It gives `None` where that is much of the table.
        """
        for _ in range(_LONGEST_CHAIN):
            episodes = self.rows["episode"][rows]
            onward = self._links_from(rows[episodes == NO_EPISODE])[1] if NO_EPISODE in episodes else rows[:0]
            known = np.append(self.of_episodes(episodes), rows[episodes == NO_EPISODE])
            rows = arrays.distinct(np.append(known, onward))
            if len(rows) > self.rows.size // 4:
                break
            if len(rows) == len(known):
                ends = (arrays.find(rows, end)[0] for end in self._links_from(rows))
                cells = partial(self._cells, rows)
                return rows, self._steps(settings, cells, _log_of(cells, *ends))
        return None

    def marks(self) -> tuple[Mark, Mark]:
        return self.rows.mark(), self.links.mark()

    def at(self, marks: tuple[Mark, Mark]) -> "Table":
        """The table with the rows and links that it had at those marks, valid until its next change."""
        past = copy.copy(self)
        past.rows, past.links = self.rows.at(marks[0]), self.links.at(marks[1])
        return past

    def counted(self, finished_only: bool, rows: Ints | slice = slice(None)) -> Mask:
        """Which of the rows values rest on."""
        return np.asarray(self.rows["live"][rows] & (self.rows["finished"][rows] if finished_only else True))

    def rows_of(self, states: Ints, finished_only: bool = False) -> Ints:
        """The rows of those states that values rest on, in ascending order."""
        rows = self.rows.where("state", states)
        return rows[self.counted(finished_only, rows)]

    def of_episodes(self, episodes: Ints) -> Ints:
        """The rows of those episodes, live or dead, in ascending order."""
        return self.rows.where("episode", arrays.distinct(episodes[episodes != NO_EPISODE]))

    def episodes_around(self, rows: Sequence[int]) -> list[Ints]:
        """For each of those rows, the live rows of its episode in ascending order. A lone step has none."""
        episode = self.rows["episode"]
        own = self.of_episodes(episodes := episode[list(rows)])
        own = own[self.rows["live"][own]]
        own = own[episode[own].argsort(kind="stable")]
        starts, stops = (episode[own].searchsorted(episodes, side).tolist() for side in ("left", "right"))
        return [own[start:stop] for start, stop in zip(starts, stops, strict=True)]

    def changed_since(self, revision: int) -> tuple[Mask, Ints]:
        """The rows that changed after that revision, and the episodes that gained, changed or lost a row."""
        episodes, revised = np.flatnonzero(self._changed["revision"] > revision), self.rows["revised"]
        if NO_EPISODE in episodes[:1] or 100 * len(episodes) > self.rows.size:
            return revised > revision, np.asarray(episodes[episodes != NO_EPISODE])
        is_changed, rows = np.zeros(self.rows.size, bool), self.of_episodes(episodes)
        is_changed[rows] = revised[rows] > revision
        return is_changed, episodes

    def touched_since(self, revision: int) -> Ints:
        """The states with a step from them or to them that has changed, come or gone."""
        return FIRST_STATE + np.flatnonzero(self._touched["revision"][FIRST_STATE:] > revision)

    def apply(self, changes: Changes, finished_only: bool) -> Ints:
        """Take in the store's changes, and give the states whose steps changed."""
        revision, rows, links = changes.head.revision, self.rows, self.links
        removed = self._find(changes.removed)
        updated = self._find(row[0] for row in changes.rows) if rows.size else removed[:0]
        retired = np.concatenate([removed, updated])
        # A step that links to one of those may now lead elsewhere.
        earlier = np.concatenate([retired, links["source"][links.where("target", retired)]])
        touched, reached = [rows["state"][earlier]], [rows["next"][earlier], self._linked_states(retired)]
        for side, column in enumerate(("state", "next")):
            self._named.withdraw(rows[column][retired], rows["position"][retired], side)
        if len(removed):
            rows.overwrite(removed, live=False, revised=revision)
            self.dead_rows += len(removed)
            # No graph follows a link from a dead row, so one that leads to such a row now starts there too.
            severed = links.where("target", removed)
            links.overwrite(severed, source=links["target"][severed])
        left = rows["episode"][retired]  # An update may move a row to another episode.
        changed = [retired, self._write(updated, changes.rows, revision), self._link(changes.links)]
        episodes = np.append(left, rows["episode"][changed[1]])
        self._changed.append(len(self.episodes) - self._changed.size)
        self._changed["revision"][episodes] = revision
        flipped = self._mark_finished(episodes)
        fresh = np.concatenate([*changed[1:], flipped if finished_only else flipped[:0]])
        states = arrays.distinct(np.concatenate([*touched, rows["state"][fresh]]))
        both = np.append(fresh, flipped)
        ends = rows["state"][both], rows["next"][both], self._linked_states(both)
        self._touched.append(len(self.states) - self._touched.size)
        self._touched["revision"][np.concatenate([states, *reached, *ends])] = revision
        return states

    def _steps(self, settings: PolicySettings, column: Callable[[str], Any], log: Log) -> Steps:
        return Steps(
            log=log,
            counted=column("live") & column("finished") if settings.finished_only else column("live"),
            **{name: column(name) for name in ("position", "episode", "offer", "ended")},
            states=len(self.states),
            settings=settings,
        )

    def _cells(self, rows: Ints, name: str) -> Any:
        return self.rows[name][rows]

    def _links_from(self, rows: Ints | None) -> tuple[Ints, Ints]:
        """The sources and targets of the links that graphs follow from those rows, or from all for `None`."""
        if rows is None:
            source, target = self.links.lend("source"), self.links.lend("target")
        else:
            found = self.links.where("source", rows)
            source, target = self.links["source"][found], self.links["target"][found]
        is_cut = self.rows["terminated"].take(source)
        return (source[~is_cut], target[~is_cut]) if is_cut.any() else (source, target)

    def _linked_states(self, rows: Ints) -> Ints:
        return np.asarray(self.rows["state"][self.links["target"][self.links.where("source", rows)]])

    def _link(self, links: list[tuple[int, int]]) -> Ints:
        """Add the links between the live rows at those positions, and give their source rows."""
        ends, found = arrays.find(self.rows["position"], np.fromiter(chain.from_iterable(links), np.int64))
        source, target = ends.reshape(-1, 2)[(found & self.rows["live"][ends]).reshape(-1, 2).all(axis=1)].T
        self.links.append(len(source), source=source, target=target)
        return np.asarray(source)

    def _mark_finished(self, episodes: Ints) -> Ints:
        """Note which of those episodes have ended, and give the rows for which that changed."""
        rows = self.of_episodes(episodes)
        rows = rows[self.rows["live"][rows]]
        rows = rows[np.argsort(self.rows["episode"][rows], kind="stable")]
        starts = arrays.runs_of(self.rows["episode"][rows])
        finished = self.rows["ended"][rows[starts[1:] - 1]].repeat(np.diff(starts))
        is_flipped = finished != self.rows["finished"][rows]
        self.rows.overwrite(rows[is_flipped], finished=finished[is_flipped])
        return np.asarray(rows[is_flipped])

    def _find(self, positions: Iterable[int]) -> Ints:
        rows, found = arrays.find(self.rows["position"], np.fromiter(positions, np.int64))
        return rows[found]

    def _write(self, updated: Ints, records: list[Row], revision: int) -> Ints:
        """Write the first records over the `updated` rows, append the others, and give the rows of all."""
        if not records:
            return updated
        cells: list[Any] = list(chain.from_iterable(records))
        given = {name: cells[i :: len(Row._fields)] for i, name in enumerate(Row._fields)}
        terminated, truncated = np.array(given["terminated"], bool), np.array(given["truncated"], bool)
        state, next = self.states.number(given["state_id"]), self.states.number(given["next_state_id"])
        episode = self.episodes.number(given["episode"])
        next[(next == END) & (truncated | (episode != NO_EPISODE))] = UNFINISHED
        ending = np.where(terminated & (next >= FIRST_STATE), next, END)
        next[terminated] = END
        columns = {
            "position": np.array(given["position"]),
            "state": state,
            "action": self.actions.number(given["action"]),
            "reward": np.array(given["total_reward"]),
            "next": next,
            "ending": ending,
            "episode": episode,
            "offer": self.offers.number(given["valid_actions"]),
            "time": np.array(given["created_at"]),
            "terminated": terminated,
            "ended": terminated | truncated,
            "chatty": np.array(given["is_turn"], bool) & (episode != NO_EPISODE),
        }
        old, new = slice(len(updated)), slice(len(updated), None)
        self.may_hold_chats |= bool(columns["chatty"].any())
        if len(updated):
            self.rows.overwrite(
                updated, **{name: each[old] for name, each in columns.items()}, revised=revision
            )
        self.ids.extend(given["id"][new])
        added = self.rows.append(
            len(records) - len(updated),
            **{name: each[new] for name, each in columns.items()},
            live=True,
            finished=episode[new] == NO_EPISODE,
            revised=revision,
        )
        self._named.grow(len(self.states))
        self._named.add(state, given["state"], given["state_key"], given["position"], side=0)
        self._named.add(next, given["next_state"], given["next_state_key"], given["position"], side=1)
        if ending.any():  # A keyed state is embedded as its earliest text, which an ending must not change.
            keys = given["next_state_key"]
            texts = [None if key else text for text, key in zip(given["next_state"], keys, strict=True)]
            self._named.add(ending, texts, keys, given["position"], side=1)
        return np.concatenate([updated, added])


def _log_of(column: Callable[[str], Any], source: Ints, target: Ints) -> Log:
    return Log(**{name: column(name) for name in _OF_LOG}, link_source=source, link_target=target)
