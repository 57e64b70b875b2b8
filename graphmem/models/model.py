"""The seam between a policy's log and a way of learning from it.

A model is handed the log with each question, and keeps no revision of it. So new steps count at once, and
the held-out trial asks just as an agent does, only of a log that lacks some episodes.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from graphmem.checks import MAX_NAME_LENGTH
from graphmem.embedders.protocol import Vectors
from graphmem.models.choices import Choice
from graphmem.models.index import Index
from graphmem.models.ranker import NEIGHBOURS_ASKED, Neighbour, Neighbours
from graphmem.models.steps import Steps
from graphmem.records.question import Question
from graphmem.records.steps import PolicySettings
from graphmem.values.arrays import Ints
from graphmem.values.backup import Values
from graphmem.values.barriers import Barriers
from graphmem.values.graph import Log

if TYPE_CHECKING:
    from graphmem.models.chats.log import ChatLog

T = TypeVar("T")
AnIndex = TypeVar("AnIndex", bound=Index)


class Names(Protocol):
    """What a log's numbers stand for. They hold in one process only, while a state's id holds in any."""

    @property
    def action_names(self) -> Sequence[str]: ...

    def text(self, state: int) -> str | None: ...

    def ids_of(self, states: Ints) -> Ints: ...

    def numbers_of(self, ids: Ints) -> Ints:
        """The numbers of the states with those ids, with END for an unknown one."""


class LogView(Protocol):
    """A policy's log at one revision: all that a model may consult. Any I/O happens behind it."""

    @property
    def names(self) -> Names: ...

    @property
    def settings(self) -> PolicySettings: ...

    def values(self, horizon: int | None = None) -> Values:
        """The graph of exact states, backed up without what the `barriers` bar."""

    def recorded(self, horizon: int | None = None) -> Values:
        """The same, as if there were no barriers."""

    @property
    def barriers(self) -> Barriers | None: ...

    def steps(self) -> Steps: ...

    @property
    def revision(self) -> int | None:
        """The log's revision, from which a model can carry its work on. It is `None` if rows are left out."""

    def touched_since(self, revision: int) -> Ints:
        """The states with a step from or to them that has changed, come or gone, and maybe a few more."""

    def steps_of(self, states: Ints) -> tuple[Ints, Log]:
        """The rows of those states that count, and a log that has only the links from those rows."""

    def chats(self) -> "ChatLog | None":
        """The policy's chats, or `None` if no turn of a chat counts."""

    def index(self, kind: type[AnIndex]) -> AbstractContextManager[AnIndex]:
        """Hold the policy's index of that kind, at this revision or a later one.

        It also knows the rows that a trial holds out, so take only those that `steps().counted` has.
        """

    def derived(self, name: Hashable, compute: Callable[[], T]) -> T:
        """Compute something costly once for this revision."""

    def known(self, question: Question) -> int | None:
        """The number of the question's state, if that was acted in."""

    def find(self, question: Question) -> int | None:
        """The number of the question's state, if that was acted in or reached."""

    def text(self, question: Question) -> str | None:
        """The stored text of the question's state, or else the question's. A keyed state may have none."""

    def vector(self, question: Question) -> Vectors:
        """The vector of what `text` gives for the question, which must not be `None`."""

    def neighbours(self, question: Question, limit: int = NEIGHBOURS_ASKED) -> Neighbours:
        """The other states that are similar enough and were acted in, nearest first.

        One whose text reverses the question's is left out. It first embeds the chats' turns that lack a
        vector, which can take long.
        """

    def of_plain_steps(self) -> "LogView":
        """The same log, in which only plain steps' states are `neighbours`, so that no turn is embedded."""

    def like_text(self, text: str) -> list[Neighbour]:
        """The plain steps' states that are similar enough to any text and were acted in, nearest first."""

    def like_requests(self, text: str) -> list[Neighbour]:
        """The states of the chats' requests that are similar enough to a text, nearest first."""

    def like_among(self, text: str, states: Sequence[int]) -> list[Neighbour]:
        """Those of a few states that are similar enough to a text. It embeds them all."""

    def state_vectors(self, states: Ints) -> dict[int, Vectors]:
        """The vectors of those of the states that have a text, and are not only those of chats' turns."""

    def request_vectors(self, states: Ints) -> tuple[Vectors, Ints]:
        """A matrix with the vectors of the states of chats' requests, and the row of each of those states."""

    def state_vector(self, text: str) -> Vectors:
        """The vector of a chat's request, given as a state. It is embedded only if the store lacks it."""

    def text_vector(self, text: str) -> Vectors: ...

    def name_vectors(self, names: Sequence[str]) -> Vectors:
        """The vectors of a few short texts, each of which is embedded once in a process."""

    def project(self, question: Question) -> str | None:
        """What identifies the project that the question's `context` names."""

    def action_vectors(self, names: Sequence[str]) -> Vectors:
        """The vectors of many tried actions. Those that a learner asks for are stored with its model."""

    def embed_actions(self, names: Sequence[str]) -> list[Vectors]:
        """Embed the names of a few actions, tried or not."""


class Dump(NamedTuple):
    """A model as it is stored: JSON and arrays, with no user's text."""

    facts: dict[str, Any]
    arrays: dict[str, NDArray[Any]]


class Chart(NamedTuple):
    """The graph that a model's walks go through, with plain `values`; and as `recorded`, with no barriers.

    Where it has situations, the most typical state of each stands for it. `leaders` has that state for each
    state number. `members` has all the states that count, by ascending leader, the more typical ones first.
    """

    values: Values
    recorded: Values
    leaders: Ints | None = None
    members: Ints = np.empty(0, np.int64)

    def nodes(self, states: Ints) -> Ints:
        """The state that stands for each of those in the graph."""
        return states if self.leaders is None else self.leaders[states]

    def node(self, state: int | None) -> int | None:
        return state if state is None or self.leaders is None else int(self.leaders[state])

    def fellows(self, state: int) -> Ints:
        """The states that have one node with that one."""
        return self.members_of(state if self.leaders is None else int(self.leaders[state]))

    def members_of(self, node: int) -> Ints:
        """The states that a node stands for. It is a view and no copy, since each answer keeps one."""
        if (leaders := self.leaders) is None:
            return np.array([node])
        start, stop = (find(self.members, node, key=leaders.item) for find in (bisect_left, bisect_right))
        return self.members[start:stop] if start < stop else np.array([node])


class Model(Protocol):
    """A way of turning a log into advice.

    It must be thread-safe. One that was loaded or learned serves one set of `Names`.
    """

    def rank(self, log: LogView, question: Question) -> Sequence[Choice]:
        """The advice, best first."""

    def borrowed(self, log: LogView, question: Question) -> Sequence[Choice]:
        """The advice, best first, as if the state had no record of its own."""

    def place(self, log: LogView, question: Question) -> int | None:
        """The recorded state at which a walk from the question's state starts."""

    def chart(self, log: LogView, horizon: int | None) -> Chart: ...

    def describe(self) -> str:
        """What the model found and what it does, in words for a report. It quotes nothing from the log."""

    def dump(self) -> Dump: ...

    def keeping(self, names: Names, states: Ints) -> "Model":
        """The model with no trace of any state but those, for when the others were erased."""

    @property
    def verdicts(self) -> list[str]:
        """The names of its methods. The plain model has none."""

    @property
    def nbytes(self) -> int: ...


def recorded_state(log: LogView, text: str) -> int | None:
    """The state that has that very text or, failing that, that key."""
    state, may_be_key = log.find(Question(text)), len(text) <= MAX_NAME_LENGTH and "\0" not in text
    return log.find(Question(state_key=text)) if state is None and may_be_key else state
