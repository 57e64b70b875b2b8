"""Finds precedents by the embedder, where words are not enough. Only it knows a paraphrase."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphmem.chats.chat import USER
from graphmem.models.chats.log import ChatLog
from graphmem.models.chats.situation import Situation
from graphmem.models.model import LogView
from graphmem.models.ranker import Neighbour
from graphmem.values.arrays import Floats, Ints

# Under a strict `min_similarity`, a question embeds so many of the states that its words are nearest to.
EMBEDDED_CANDIDATES = 8


class Wording(NamedTuple):
    """A question's `text` and situation, with the `rows` that may answer it and their `likeness` by words.

    It `is_strict` if the policy's `min_similarity` is above the default, and so must hold for whole states.
    `request` is that of the asker's chat, if its messages are known and it has had a turn.
    """

    text: str
    asked: Situation
    rows: Ints
    likeness: Floats
    is_strict: bool
    request: str | None

    @property
    def unlabelled(self) -> str:
        """The message and results without the labels that states share, which would make any two alike."""
        return "\n".join([self.asked.user, *self.asked.results])


def of_steps(log: LogView, wording: Wording) -> Floats:
    """By row, the cosine of a plain step's state with the question, or 0 if that is not similar enough."""
    steps, near = log.steps(), log.like_text(wording.text if wording.is_strict else wording.unlabelled)
    return np.asarray(_by_state(near, steps.states)[steps.log.state])


def of_turns(log: LogView, chats: ChatLog, wording: Wording) -> Floats:
    """By row, the cosine of a chat's turn with the question, or 0 if that is not similar enough.

    It reads no stored vector but the requests', so it is the same whichever other turns have one.
    """
    return _of_candidates(log, chats, wording) if wording.is_strict else _of_requests(log, chats, wording)


def _of_requests(log: LogView, chats: ChatLog, wording: Wording) -> Floats:
    """By row, the cosine of its chat's request with what the asker's user said.

    A new message is compared with the turns that took up a request. An asker that has had a turn is compared
    with the turns after those, in the chats whose request is like its own or like its latest message.
    """
    steps, asked, is_of_chat = chats.ratings.steps, wording.asked, wording.text.startswith(USER)
    has_result, message = is_of_chat and bool(asked.results), asked.user if is_of_chat else wording.unlabelled
    of_episodes, of_requests = np.zeros(int(steps.episode.max()) + 1), dict[int, float]()
    for text in dict.fromkeys(filter(None, [message, wording.request])):
        near = _by_state(log.like_requests(text), steps.states)
        rows = chats.requests_in(np.flatnonzero(near))
        cosines = near[steps.log.state[rows]]
        if has_result or text == wording.request:
            np.maximum.at(of_episodes, steps.episode[rows], cosines)
        is_taken_up = text == message and not has_result
        for row, cosine in zip(rows.tolist(), cosines.tolist(), strict=True):
            of_requests[row] = max(of_requests.get(row, 0), cosine * is_taken_up)
    found = of_episodes[steps.episode]
    found[list(of_requests)] = list(of_requests.values())
    return np.asarray(found)


def _of_candidates(log: LogView, chats: ChatLog, wording: Wording) -> Floats:
    """By row, the cosine of its state, if that is a request or one of the few with the nearest words."""
    steps = chats.ratings.steps
    states = steps.log.state[wording.rows[np.argsort(-wording.likeness, kind="stable")]]
    candidates = states[np.sort(np.unique(states, return_index=True)[1])[:EMBEDDED_CANDIDATES]]
    near = [*log.like_among(wording.text, candidates.tolist()), *log.like_requests(wording.text)]
    return np.asarray(_by_state(near, steps.states)[steps.log.state])


def _by_state(neighbours: Sequence[Neighbour], states: int) -> Floats:
    cosines = np.zeros(states)
    for near in neighbours:
        cosines[near.state] = near.similarity
    return cosines
