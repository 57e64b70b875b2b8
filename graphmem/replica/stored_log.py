"""A snapshot as a model sees it, with the store and the embedder behind it."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from graphmem.embedders.protocol import Vectors
from graphmem.models.choices import Choice
from graphmem.models.model import AnIndex, Model
from graphmem.models.plain import PLAIN
from graphmem.models.ranker import NEIGHBOURS_ASKED, Neighbour
from graphmem.models.steps import Steps
from graphmem.records.identity import action_id, normalized
from graphmem.records.question import Question
from graphmem.replica.core import Core
from graphmem.replica.snapshot import Snapshot
from graphmem.values.arrays import Ints, Mask
from graphmem.values.backup import Values
from graphmem.values.graph import Log

if TYPE_CHECKING:
    from graphmem.replica.stored_chats import StoredChats

T = TypeVar("T")

# Embedding one text takes about as long as reading this many stored vectors.
_READS_PER_TEXT = 300
_ALWAYS_EMBEDDED = 8
_ROUNDING = 1e-9


class StoredLog:
    """A `LogView`, and the model that answers on it."""

    def __init__(self, core: Core, snapshot: Snapshot) -> None:
        self._core, self.snapshot = core, snapshot
        self.names, self.settings = snapshot.table, snapshot.settings
        self._model: Model | None = None

    @property
    def model(self) -> Model:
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

        chats = StoredChats(self._core.store, self.snapshot, counted)
        return chats if chats.ratings.turns.any() else None

    def index(self, kind: type[AnIndex]) -> AbstractContextManager[AnIndex]:
        return self.snapshot.models.index(kind, self.snapshot.revision)

    def rank(self, question: Question) -> Sequence[Choice]:
        """The advice, best first. Every ranking that is served or tried comes from here."""
        return [] if question.valid_actions == () else self.model.rank(self, question)

    def values(self, horizon: int | None = None) -> Values:
        return self.snapshot.backed_up(horizon=horizon)

    def steps(self) -> Steps:
        with self.snapshot.past.held() as table:
            return table.steps(self.settings)

    @property
    def revision(self) -> int | None:
        return self.snapshot.head.revision if self.snapshot.head else None

    def touched_since(self, revision: int) -> Ints:
        with self.snapshot.past.held() as table:
            states = table.touched_since(revision)
        return states[states < len(self.values().ahead)]

    def steps_of(self, states: Ints) -> tuple[Ints, Log]:
        with self.snapshot.past.held() as table:
            rows = table.rows_of(states, self.settings.finished_only)
            return rows, table.log(rows, lent=True)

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
        return self._core.embedding.embed_for_store([normalized(self.text(question) or "")])[0]

    def neighbours(self, question: Question, limit: int = NEIGHBOURS_ASKED) -> list[Neighbour]:
        snapshot, table = self.snapshot, self.snapshot.table
        state, text = snapshot.known(question), self.text(question)
        if text is None or not table.ids:
            return []
        wanted, least = limit, self.settings.min_similarity - _ROUNDING
        while True:
            if state is not None and table.text(state):
                id = table.state_id(state)
                hits = self._core.store.nearest_to_state(snapshot.policy, id, limit=limit, least=least)
            else:
                hits = self._core.nearest_states(snapshot.policy, text, limit, least)
            # Later states and those of open episodes have vectors too, and must not crowd out the others.
            found = snapshot.neighbours(hits, but=state)
            if len(found) >= wanted or len(hits) < limit or hits[-1].similarity < least:
                return found[:wanted]
            limit *= 5

    def like_text(self, text: str, least: float = -1) -> list[Neighbour]:
        policy, least = self.snapshot.policy, max(least, self.settings.min_similarity) - _ROUNDING
        hits = self._core.nearest_states(policy, text, NEIGHBOURS_ASKED, least) if text.strip() else []
        return self.snapshot.neighbours(hits, but=None)

    def state_vectors(self, states: Ints) -> dict[int, Vectors]:
        """The store gives vectors only all at once, so a few are embedded."""
        table = self.snapshot.table
        texts = {state: text for state in states.tolist() if (text := table.text(state))}
        if len(texts) <= max(_ALWAYS_EMBEDDED, len(table.states) // _READS_PER_TEXT):
            return dict(zip(texts, self._core.embedding.embed_for_store(list(texts.values())), strict=True))
        stored = dict(zip(*self._core.store.vectors(self.snapshot.policy, "state"), strict=True))
        return {state: stored[id] for state in texts if (id := table.state_id(state)) in stored}

    def action_vectors(self, names: Sequence[str]) -> Vectors:
        """A delete drops an action's vector even if other steps took it too, so some may need embedding."""
        found = dict(zip(*self._core.store.vectors(self.snapshot.policy, "action"), strict=True))
        ids = [action_id(self.snapshot.policy, name) for name in names]
        missing = {id: name for id, name in zip(ids, names, strict=True) if id not in found}
        found.update(zip(missing, self.embed_actions(list(missing.values())), strict=True))
        return np.array([found[id] for id in ids], np.float32)

    def embed_actions(self, names: Sequence[str]) -> list[Vectors]:
        return self._core.embedding.embed_for_store([name.replace("_", " ") for name in names])
