"""Where a rule's `when` holds: in which chats, and in which of a planner's states.

A planner's states often read alike and differ in what matters, so there `when` picks only the nearest ones.
"""

import re
from collections.abc import Iterable, Sequence
from copy import copy

import numpy as np

from graphmem.chats.chat import USER, Heard
from graphmem.embedders.protocol import Vectors
from graphmem.models.chats.tokens import topic
from graphmem.models.index import Changed, Index, Rows
from graphmem.models.model import LogView, recorded_state
from graphmem.models.negation import Stance
from graphmem.records.identity import PLACE_NUMBER
from graphmem.records.question import Question, chat_of
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints, Mask

# A state is like `when` within this cosine of the nearest state, or from this one on if `when` is a state.
_ALMOST_AS_NEAR, _SAME_STATE = 0.15, 0.75
_MOST_MESSAGES, _MESSAGE = 32, 2000
_WORD = re.compile(r"\w+")


def messages_of(log: LogView, question: Question) -> list[str] | None:
    """What the user has said in the question's chat, or `None` if it is a planner's."""
    if chat := chat_of(question):
        said = list(
            dict.fromkeys(text[:_MESSAGE] for each in chat.heard for text in each.messages if text.strip())
        )
        return said[:1] + said[1:][-_MOST_MESSAGES:]
    if question.text and question.text.startswith(USER) and log.chats():
        return [text for text in [Heard.in_state(question.text).user] if text and text.strip()]
    return None


def holding(log: LogView, question: Question, whens: Iterable[str]) -> set[str]:
    """Those of `whens` that the question's chat or state is like."""
    if not (wanted := list(dict.fromkeys(whens))):
        return set()
    if (messages := messages_of(log, question)) is not None:
        return _holding_in_chat(log, messages, wanted)
    state, text = log.known(question), log.text(question) or ""
    scopes = _scopes(log, wanted)
    if state is not None:
        return {each.when for each in scopes if state in each.states}
    near, vector = log.of_plain_steps().neighbours(question, 1), log.text_vector(text) if text else None
    return {
        each.when
        for each in scopes
        if each.when == question.state_key
        or (vector is not None and each.admits(text, float(each.vector @ vector)))
        or (near and near[0].state in each.states and not each.is_denied_by(text))
    }


def states_of(log: LogView, whens: Iterable[str]) -> dict[str, Ints]:
    """For each of `whens`, the states like it that a planner has acted in."""
    return {each.when: each.states for each in _scopes(log, list(dict.fromkeys(whens)))}


def _holding_in_chat(log: LogView, messages: list[str], whens: list[str]) -> set[str]:
    if not messages:
        return set()
    said = np.array([log.text_vector(text) for text in messages])
    cosines, topics = (log.name_vectors(whens) @ said.T).max(axis=1), list(map(topic, messages))
    return {
        when
        for when, cosine in zip(whens, cosines.tolist(), strict=True)
        if round(cosine, 5) >= log.settings.min_similarity or any(_has_topic(each, when) for each in topics)
    }


def _has_topic(stems: set[str], when: str) -> bool:
    return bool(own := topic(when)) and own <= stems


class _Scope:
    """One `when`, and what is known of each state that it has been compared with."""

    def __init__(self, when: str, vector: Vectors) -> None:
        self.when, self.vector, self.states = when, vector, np.empty(0, np.int64)
        self.cosines: Floats = np.empty(0)
        self._has_words: Mask = np.empty(0, bool)
        self._words, self._stance = _WORD.findall(when.lower()), Stance(when)
        self._is_a_state, self._least = False, 1.0
        self._verdicts: dict[int, bool] = {}

    def compare(self, texts: dict[int, str], vectors: dict[int, Vectors]) -> None:
        for state, text in texts.items():
            self.cosines[state] = round(float(vectors[state] @ self.vector), 5) if state in vectors else -1
            self._has_words[state] = self._is_within(text)

    def grow(self, size: int) -> None:
        self.cosines = arrays.padded(self.cosines, max(size, len(self.cosines)), np.nan)
        self._has_words = arrays.padded(self._has_words, len(self.cosines), False)

    def settle(self, log: LogView, acted_in: Ints, exact: int | None) -> None:
        """Find its `states` among those. `exact` is the state whose very text or key it is."""
        if self._is_a_state != (exact is not None):
            self._is_a_state, self._verdicts = exact is not None, {}
        nearest = float(self.cosines[acted_in].max(initial=-1))
        self._least = max(
            _SAME_STATE if self._is_a_state else nearest - _ALMOST_AS_NEAR, log.settings.min_similarity
        )
        near = acted_in[(self.cosines[acted_in] >= self._least) | self._has_words[acted_in]].tolist()
        for state in (each for each in near if each not in self._verdicts):
            self._verdicts[state] = self.admits(log.names.text(state) or "", float(self.cosines[state]))
        found = [state for state in near if self._verdicts[state]]
        self.states = arrays.distinct(np.array([*found, *([] if exact is None else [exact])], np.int64))

    def admits(self, text: str, cosine: float) -> bool:
        words = _WORD.findall(text.lower())
        if self.is_denied_by(text):
            return False
        if not self._is_a_state:
            return self._is_within(text) or cosine >= self._least
        # Two states that differ in a single word, as "room A" and "room B" do, are two.
        is_its_twin = len(words) == len(self._words) and sum(map(str.__ne__, words, self._words)) == 1
        return set(self._words) <= set(words) or (cosine >= self._least and not is_its_twin)

    def is_denied_by(self, text: str) -> bool:
        """Whether the text says the opposite, or names another place by its number."""
        numbers = iter(re.findall(r"\d+", text))
        return self._stance.is_reversed_by(text) or not all(
            each in numbers for each in PLACE_NUMBER.findall(self.when)
        )

    def _is_within(self, text: str) -> bool:
        return _has_topic(topic(text[:_MESSAGE]), self.when)


class _Scopes(Index):
    """The scopes of a policy's rules. A state is compared with each when a question first needs that."""

    def __init__(self) -> None:
        self.by_when: dict[str, _Scope] = {}

    def update(self, rows: Rows, changed: Changed) -> None:
        """A state's text never changes."""

    @property
    def nbytes(self) -> int:
        return sum(2000 + 9 * len(each.cosines) for each in self.by_when.values())


def _scopes(log: LogView, whens: Sequence[str]) -> list[_Scope]:
    """The scopes as of the log's revision. They are copies, since another thread may go on to a later one."""
    settled: dict[str, _Scope] = log.derived(_Scopes, dict)
    if new := [when for when in whens if when not in settled]:
        ahead, vectors = log.recorded().ahead, log.name_vectors(new)
        acted_in, exact = log.recorded().graph.whole.states, {when: recorded_state(log, when) for when in new}
        with log.index(_Scopes) as index:
            scopes = [
                index.by_when.setdefault(when, _Scope(when, v)) for when, v in zip(new, vectors, strict=True)
            ]
            for each in scopes:
                each.grow(len(ahead))
            unread = acted_in[np.any([np.isnan(each.cosines[acted_in]) for each in scopes], axis=0)]
            texts, found = {s: log.names.text(s) or "" for s in unread.tolist()}, log.state_vectors(unread)
            for each in scopes:
                each.compare(texts, found)
                each.settle(log, acted_in, exact[each.when])
                settled[each.when] = copy(each)
    return [settled[when] for when in whens]
