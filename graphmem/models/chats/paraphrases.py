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


class Meaning(NamedTuple):
    """The `rows` that are similar enough to a question, ascending, and their `cosines` with it."""

    rows: Ints
    cosines: Floats

    @classmethod
    def of_rows(cls, cosines: Floats) -> "Meaning":
        """From each row's cosine, which is 0 where it is not similar enough."""
        return cls(rows := np.flatnonzero(cosines), cosines[rows])


NO_MEANING = Meaning.of_rows(np.zeros(0))


class Wording(NamedTuple):
    """A question's `text` and situation, to be compared with stored turns by the embedder.

    It `is_strict` if the policy's `min_similarity` is above the default, and so must hold for whole states.
    Only then does it have the `rows` that may answer it, and their `likeness` by words.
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


def of_steps(log: LogView, wording: Wording) -> Meaning:
    """The plain steps whose states are like the question."""
    steps, near = log.steps(), log.like_text(wording.text if wording.is_strict else wording.unlabelled)
    return Meaning.of_rows(_by_state(near, steps.states)[steps.log.state])


def of_turns(log: LogView, chats: ChatLog, wording: Wording) -> Meaning:
    """The chats' turns that are like the question.

    It reads no stored vector but the requests', so it is the same whichever other turns have one.
    """
    return _of_candidates(log, chats, wording) if wording.is_strict else _of_requests(log, chats, wording)


def _of_requests(log: LogView, chats: ChatLog, wording: Wording) -> Meaning:
    """The turns whose chat's request is like what the asker's user said.

    A new message is compared with the turns that took up a request. An asker that has had a turn is compared
    with the turns after those, in the chats whose request is like its own or like its latest message.
    """
    steps, asked, is_of_chat = chats.ratings.steps, wording.asked, wording.text.startswith(USER)
    has_result, message = is_of_chat and bool(asked.results), asked.user if is_of_chat else wording.unlabelled
    of_episodes, of_requests = dict[int, float](), dict[int, float]()
    for text in dict.fromkeys(filter(None, [message, wording.request])):
        near = {each.state: each.similarity for each in log.like_requests(text) if each.similarity}
        is_taken_up = text == message and not has_result
        for row in chats.requests_in(np.array(sorted(near), np.int64)).tolist():
            cosine, episode = near[steps.log.state.item(row)], steps.episode.item(row)
            if has_result or text == wording.request:
                of_episodes[episode] = max(of_episodes.get(episode, 0), cosine)
            of_requests[row] = max(of_requests.get(row, 0), cosine * is_taken_up)
    turns = chats.turns_of_runs(np.array(list(of_episodes), np.int64))
    found = dict(
        zip(turns.tolist(), map(of_episodes.__getitem__, steps.episode[turns].tolist()), strict=True)
    )
    found |= of_requests
    rows = sorted(row for row, cosine in found.items() if cosine)
    return Meaning(np.array(rows, np.int64), np.array([found[row] for row in rows], float))


def _of_candidates(log: LogView, chats: ChatLog, wording: Wording) -> Meaning:
    """The turns with a like state, if that is a request or one of the few with the nearest words."""
    steps = chats.ratings.steps
    states = steps.log.state[wording.rows[np.argsort(-wording.likeness, kind="stable")]]
    candidates = states[np.sort(np.unique(states, return_index=True)[1])[:EMBEDDED_CANDIDATES]]
    near = [*log.like_among(wording.text, candidates.tolist()), *log.like_requests(wording.text)]
    return Meaning.of_rows(_by_state(near, steps.states)[steps.log.state])


def _by_state(neighbours: Sequence[Neighbour], states: int) -> Floats:
    cosines = np.zeros(states)
    for near in neighbours:
        cosines[near.state] = near.similarity
    return cosines
