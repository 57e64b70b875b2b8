"""A snapshot as a model sees it, with the store and the embedder behind it."""

import copy
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, Protocol, Self, TypeVar

import numpy as np

from graphmem.embedders.protocol import Vectors
from graphmem.models.chats.requests import RequestIndex
from graphmem.models.choices import Choice
from graphmem.models.model import AnIndex, Model
from graphmem.models.negation import Stance
from graphmem.models.plain import PLAIN
from graphmem.models.ranker import NEIGHBOURS_ASKED, Neighbour, Neighbours, unreversed
from graphmem.models.steps import Steps
from graphmem.records.identity import action_id, normalized
from graphmem.records.question import Question, chat_of
from graphmem.replica.core import Core
from graphmem.replica.opposites import without_opposites
from graphmem.replica.snapshot import Snapshot
from graphmem.store.context_items import Items
from graphmem.store.documents import Hit
from graphmem.timers import timed
from graphmem.values.arrays import Ints, Mask
from graphmem.values.backup import Values
from graphmem.values.barriers import Barriers, behind
from graphmem.values.graph import Log

if TYPE_CHECKING:
    from graphmem.replica.stored_chats import StoredChats

T = TypeVar("T")
# It says which of some states may be found.
_Filter = Callable[[Ints], Mask]

# Embedding one text takes about as long as reading this many stored vectors.
_READS_PER_TEXT = 300
_ALWAYS_EMBEDDED = 8
# More vectors than this are read by reading all of a policy's.
_BY_KEY = 2000
_ROUNDING = 1e-9
# Behind so many states that say the opposite of a question, no others are sought.
_MOST_REVERSED = 500
# Where barriers leave the nearest state no action, one that is this much further off is no stand-in.
_ALMOST_AS_NEAR = 0.1


class Search(Protocol):
    """Gives the `limit` nearest states to something, and may leave out those with a cosine under `least`."""

    def __call__(self, *, limit: int, least: float) -> list[Hit]: ...


class StoredLog:
    """The `LogView` of a snapshot, with the model that answers questions on it."""

    def __init__(self, core: Core, snapshot: Snapshot) -> None:
        self._core, self.snapshot = core, snapshot
        self.names, self.settings = snapshot.table, snapshot.settings
        self._model: Model | None = None
        self._is_of_plain_steps = False

    def of(self, snapshot: Snapshot) -> "StoredLog":
        """The log of another view of the same revision."""
        return StoredLog(self._core, snapshot)

    @property
    def model(self) -> Model:
        """The last analysis's model, with precedents for any chats. Without `generalize`, the plain one."""
        if self._model is None:
            head = self.snapshot.head
            model = self.snapshot.models.at(head) if head and self.settings.generalize else PLAIN
            if self.names.may_hold_chats and self.settings.generalize:
                from graphmem.models.chats.model import ChatModel  # It would slow a planner's first answer.

                model = model if isinstance(model, ChatModel) else ChatModel(model)
            self._model = model
        return self._model

    def chats(self) -> "StoredChats | None":
        return self.derived("chats", self._chats) if self.names.may_hold_chats else None

    def _chats(self, counted: Mask | None = None) -> "StoredChats | None":
        from graphmem.replica.stored_chats import StoredChats

        counted = self.steps().counted if self.snapshot.selection else counted
        chats = StoredChats(self._core.store, self.snapshot, counted)
        return chats if chats.ratings.turns.any() else None

    def index(self, kind: type[AnIndex]) -> AbstractContextManager[AnIndex]:
        return self.snapshot.models.index(kind, self.snapshot.revision)

    def rank(self, question: Question, *, as_new: bool = False) -> Sequence[Choice]:
        """The advice, best first; or `as_new`, as if the state had no record of its own.

        Every ranking that is served or tried comes from here.
        """
        rank, least = self.model.borrowed if as_new else self.model.rank, -1.0
        question = self.within_bans(question)
        if self.barriers and not chat_of(question):
            question, least = self._past_barriers(question)
        if question.valid_actions == () or least > 1:
            return []
        ranked = rank(self, question)
        return ranked if least < 0 else [choice for choice in ranked if choice.similarity >= least]

    def within_bans(self, question: Question) -> Question:
        """The question, with what the owner has banned in its own state among the actions to avoid."""
        return self.snapshot.bans.applied_to(self, question) if self.snapshot.bans else question

    def closed(self, question: Question) -> tuple[set[str], bool]:
        """The actions that barriers close where the question's state is, and whether they are all it has."""
        chart = self.model.chart(self, None)
        node = chart.node(self.model.place(self.of_plain_steps(), question))
        if node is None or chart.values is chart.recorded:
            return set(), False
        tried, left = (
            set(each.graph.select(np.array([node])).action.tolist())
            for each in (chart.recorded, chart.values)
        )
        return {self.names.action_names[action] for action in tried - left}, bool(tried and not left)

    def _past_barriers(self, question: Question) -> tuple[Question, float]:
        """The question without the actions that are closed here, and the least similarity to borrow from."""
        closed, is_stuck = self.closed(question)
        least, valid, avoided = -1.0, question.valid_actions, closed.union(question.avoid or ())
        if is_stuck:
            near = [] if self.known(question) is not None else self.of_plain_steps().neighbours(question, 1)
            is_situation = self.model.chart(self, None).leaders is not None
            least = near[0].similarity - _ALMOST_AS_NEAR if near and not is_situation else np.inf
        if valid is not None:
            return replace(question, valid_actions=set(valid) - avoided), least
        if not closed.issubset(question.avoid or ()):
            question = replace(question, avoid=avoided)
        return question, least

    def values(self, horizon: int | None = None) -> Values:
        recorded, barriers = self.recorded(horizon), self.barriers
        if barriers is None:
            return recorded

        def compute() -> Values:
            with timed("backup"):
                return behind(barriers, recorded, self.settings.discount)

        return self.derived((Barriers, horizon), compute)

    def recorded(self, horizon: int | None = None) -> Values:
        return self.snapshot.backed_up(horizon=horizon)

    @property
    def barriers(self) -> Barriers | None:
        return self.snapshot.barriers

    def steps(self) -> Steps:
        with self.snapshot.past.held() as table:
            steps = table.steps(self.settings)
        if (selection := self.snapshot.selection) is None:
            return steps
        log = replace(steps.log, favoured=selection.favoured)
        return replace(steps, log=log, counted=steps.counted & selection.counted)

    @property
    def revision(self) -> int | None:
        head, is_whole = self.snapshot.head, not self.snapshot.selection and not self.barriers
        return head.revision if head and is_whole else None

    def touched_since(self, revision: int) -> Ints:
        with self.snapshot.past.held() as table:
            states = table.touched_since(revision)
        return states[states < len(self.snapshot.values.ahead)]

    def steps_of(self, states: Ints) -> tuple[Ints, Log]:
        with self.snapshot.past.held() as table:
            rows = self.snapshot.selected(table.rows_of(states, self.settings.finished_only))
            log, selection = table.log(rows, lent=True), self.snapshot.selection
        return rows, replace(log, favoured=selection.favoured) if selection else log

    def derived(self, name: Hashable, compute: Callable[[], T]) -> T:
        return self.snapshot.derived(name, compute)

    def known(self, question: Question) -> int | None:
        return self.snapshot.known(question)

    def find(self, question: Question) -> int | None:
        return self.snapshot.find(question)

    def text(self, question: Question) -> str | None:
        stored = self.snapshot.number(question)
        return (None if stored is None else self.names.text(stored)) or question.text

    def vector(self, question: Question) -> Vectors:
        return self.text_vector(self.text(question) or "")

    def of_plain_steps(self) -> Self:
        view = copy.copy(self)
        view._is_of_plain_steps = True
        return view

    def neighbours(self, question: Question, limit: int = NEIGHBOURS_ASKED) -> Neighbours:
        core, snapshot, table = self._core, self.snapshot, self.snapshot.table
        state, text = snapshot.known(question), self.text(question)
        if text is None or snapshot.head is None or not table.ids:
            return Neighbours()
        keep: _Filter | None = None
        is_stored = state is not None and bool(table.text(state))
        if table.may_hold_chats and self._is_of_plain_steps:
            if not (plain := snapshot.revision.plain_states).any():
                return Neighbours()
            keep, is_stored = self._plain_among, is_stored and bool(plain[state])
        elif table.may_hold_chats:
            core.turn_vectors.complete(snapshot.head, "state")
        search = self._search_for(text)
        if state is not None and is_stored and not core.turn_vectors.are_held(snapshot.policy):
            search = partial(core.store.nearest_to_state, snapshot.policy, table.state_id(state))
        stance, wanted = Stance(text), limit
        while True:
            found = self._nearest(search, wanted, self.settings.min_similarity, keep, but=state)
            alike = unreversed(found, stance, table.label, limit)
            if len(alike) >= limit or len(found) < wanted or len(found) - len(alike) >= _MOST_REVERSED:
                return alike if is_stored else without_opposites(text, alike, table.label, self._embed)
            wanted += 4 * (len(found) - len(alike))

    def like_text(self, text: str) -> list[Neighbour]:
        keep = self._plain_among if self.names.may_hold_chats else None
        wanted, least = NEIGHBOURS_ASKED, self.settings.min_similarity
        return self._nearest(self._search_for(text), wanted, least, keep, but=None) if text.strip() else []

    def like_requests(self, text: str, least: float = -1) -> list[Neighbour]:
        """The requests' states within both `least` and `min_similarity` of a text, nearest first."""
        head, table, revision = self.snapshot.head, self.names, self.snapshot.revision
        if head is None or not text.strip():
            return []

        def texts() -> dict[int, str]:
            states = revision.steps.log.state[revision.requests].tolist()
            return {table.state_id(state): table.label(state) for state in states}

        def keep(states: Ints) -> Mask:
            return np.isin(states, revision.steps.log.state[revision.requests_in(states)])

        self._core.turn_vectors.complete_requests(head, texts)
        least = max(least, self.settings.min_similarity)
        return self._nearest(self._search_for(text), NEIGHBOURS_ASKED, least, keep, but=None)

    def like_among(self, text: str, states: Sequence[int]) -> list[Neighbour]:
        query, *vectors = self._embed([normalized(text), *map(self.names.label, states)])
        # The embedder's last digits depend on what else is in its batch.
        cosines = (round(float(query @ vector), 5) for vector in vectors)
        found = map(Neighbour, states, cosines)
        return [near for near in found if near.similarity >= self.settings.min_similarity]

    def embed_states(self, states: Sequence[int]) -> list[Vectors]:
        return self._embed([self.names.label(state) for state in states])

    def _embed(self, texts: Sequence[str]) -> list[Vectors]:
        return self._core.embedding.embed_for_store(texts)

    def _search_for(self, text: str) -> Search:
        return partial(self._core.nearest_embedded_states, self.snapshot.policy, text)

    def _plain_among(self, states: Ints) -> Mask:
        return np.asarray(self.snapshot.revision.plain_states[states])

    def _nearest(
        self, search: Search, wanted: int, least: float, keep: _Filter | None, *, but: int | None
    ) -> list[Neighbour]:
        """The `wanted` nearest states that were acted in and reach `least`, less any that `keep` refuses.

        Other states have vectors too, so the search widens until they no longer crowd these out.
        """
        limit, least = wanted, least - _ROUNDING
        while True:
            hits = search(limit=limit, least=least)
            found = self.snapshot.neighbours([hit for hit in hits if hit.similarity >= least], but)
            if keep and found:
                found = list(compress(found, keep(np.array([near.state for near in found]))))
            if len(found) >= wanted or len(hits) < limit or hits[-1].similarity < least:
                return found[:wanted]
            limit *= 5

    def state_vectors(self, states: Ints) -> dict[int, Vectors]:
        table = self.snapshot.table
        if table.may_hold_chats:
            states = np.intersect1d(states, np.flatnonzero(self.snapshot.revision.plain_states))
        texts = {state: text for state in states.tolist() if (text := table.text(state))}
        # The store gives vectors only all at once, so a few are embedded instead.
        if len(texts) <= max(_ALWAYS_EMBEDDED, len(table.states) // _READS_PER_TEXT):
            return dict(zip(texts, self._core.embedding.embed_for_store(list(texts.values())), strict=True))
        stored = dict(zip(*self._core.store.vectors(self.snapshot.policy, "state"), strict=True))
        return {state: stored[id] for state in texts if (id := table.state_id(state)) in stored}

    def request_vectors(self, states: Ints) -> tuple[Vectors, Ints]:
        with self.index(RequestIndex) as index:
            return index.of_states(states, self._core.embedding.space_for_reading(), self._read_vectors)

    def _read_vectors(self, states: Ints) -> dict[int, Vectors]:
        """A request lacks its stored vector only if an erasure made a later turn the first."""
        table, policy = self.snapshot.table, self.snapshot.policy
        numbers = dict(zip(table.ids_of(states).tolist(), states.tolist(), strict=True))
        keys, vectors = self._core.store.vectors(
            policy, "state", numbers if len(numbers) <= _BY_KEY else None
        )
        found = {numbers[key]: vector for key, vector in zip(keys, vectors, strict=True) if key in numbers}
        lacking = [state for state in numbers.values() if state not in found]
        return found | dict(
            zip(lacking, self._embed([normalized(table.label(s)) for s in lacking]), strict=True)
        )

    def state_vector(self, text: str) -> Vectors:
        state = self.snapshot.number(Question(text))
        if state is None or not self.names.text(state):
            return self.text_vector(text)
        matrix, places = self.request_vectors(np.array([state]))
        return np.asarray(matrix[places[0]])

    def text_vector(self, text: str) -> Vectors:
        return self._embed([normalized(text)])[0]

    def name_vectors(self, names: Sequence[str]) -> Vectors:
        with self.index(RequestIndex) as index:
            return index.of_names(names, self._embed)

    def project(self, question: Question) -> str | None:
        return Items(question.context or {}).identity(self.settings.project_key)

    def action_vectors(self, names: Sequence[str]) -> Vectors:
        # A delete drops an action's vector even if other steps took it too, so some may need embedding.
        found = dict(zip(*self._core.store.vectors(self.snapshot.policy, "action"), strict=True))
        ids = [action_id(self.snapshot.policy, name) for name in names]
        missing = {id: name for id, name in zip(ids, names, strict=True) if id not in found}
        found.update(zip(missing, self.embed_actions(list(missing.values())), strict=True))
        return np.array([found[id] for id in ids], np.float32)

    def embed_actions(self, names: Sequence[str]) -> list[Vectors]:
        return self._core.embedding.embed_for_store([name.replace("_", " ") for name in names])
