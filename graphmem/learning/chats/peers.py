"""The rated runs that were in a situation like this one, closely enough to be spoken of."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from graphmem.chats.chat import Heard
from graphmem.learning.chats.precedents import LEAST_SEEN, LEAST_TOPIC, voters
from graphmem.learning.chats.situation import Situation
from graphmem.learning.chats.stored import Ratings
from graphmem.learning.chats.tokens import cosine, topic
from graphmem.learning.chats.turns import Likeness
from graphmem.learning.ranking import Neighbour
from graphmem.values.arrays import Mask

# Two errors of one tool share much boilerplate, so they must share more than other results.
_LEAST_ERROR = 0.5
# A request on the same topic is alike in any word order.
SAME_TOPIC = 0.45
# A paraphrase's cosine lies at least this share of the way from `min_similarity` to 1.
_PARAPHRASE = 0.55
_REACH = 0.07
_MOST_RUNS = 12
_MOST_TRIED = 200


class Peer(NamedTuple):
    """A run's nearest turn. `topic` and `seen` are the cosines of the users' topics and of the results."""

    row: int
    likeness: float
    weight: float
    topic: float
    seen: float


class Peers(NamedTuple):
    """The heaviest first."""

    succeeded: list[Peer]
    failed: list[Peer]


def peers(
    ratings: Ratings, asked: Situation, likeness: Likeness, among: Mask, text: Callable[[int], str | None]
) -> Peers:
    """`text` gives a state's."""
    own = topic(asked.user)
    steps, least = ratings.steps, _LEAST_ERROR if asked.errors else LEAST_SEEN if asked.results else 1e-9
    among = among & (likeness.seen >= least) & (likeness.failed == bool(asked.errors))
    shared_topic = cache(lambda user: cosine(own, topic(user)))

    def is_like(row: int, shared: float) -> bool:
        if asked.results:
            return bool(asked.errors) or bool(likeness.last[row]) or shared >= LEAST_TOPIC
        return shared >= SAME_TOPIC or (
            likeness.seen[row] >= LEAST_SEEN and (shared >= LEAST_TOPIC or not own)
        )

    def nearest(runs: Mask, floor: float) -> list[Peer]:
        rows = np.flatnonzero(among & runs[steps.episode] & (likeness.total >= floor))
        if len(rows) > _MOST_TRIED and not steps.settings.half_life:  # Sorting them all would take longest.
            rows = rows[
                likeness.total[rows] >= np.partition(likeness.total[rows], -_MOST_TRIED)[-_MOST_TRIED]
            ]
        found: dict[int, Peer] = {}
        cast = voters(ratings, rows, likeness.total[rows])
        for row, near, weight in zip(*(column[:_MOST_TRIED].tolist() for column in cast), strict=True):
            if near < floor or steps.episode[row] in found:
                continue
            shared = shared_topic(Heard.in_state(text(int(steps.log.state[row])) or "").user or "")
            if is_like(row, shared):
                floor = floor if found else max(floor, near - _REACH)
                found[int(steps.episode[row])] = Peer(row, near, weight, shared, likeness.seen[row])
                if len(found) == _MOST_RUNS:
                    break
        return list(found.values())

    succeeded = nearest(ratings.succeeded, 0)
    return Peers(succeeded, nearest(ratings.failed, succeeded[0].likeness - _REACH) if succeeded else [])


def paraphrased(ratings: Ratings, likeness: Likeness, among: Mask, near: Sequence[Neighbour]) -> Peers:
    """For a request in new words, from the states that the embedder finds `near` it."""
    steps = ratings.steps
    meaning, least = np.zeros(steps.states), steps.settings.min_similarity
    meaning[[each.state for each in near]] = [each.similarity for each in near]
    alike = meaning[steps.log.state] * (among & likeness.last)
    floor = max(
        least + _PARAPHRASE * (1 - least), alike[ratings.succeeded[steps.episode]].max(initial=0) - _REACH
    )

    def nearest(runs: Mask) -> list[Peer]:
        rows = np.flatnonzero(runs[steps.episode] & (alike >= floor))
        cast = (column[:_MOST_RUNS].tolist() for column in voters(ratings, rows, alike[rows]))
        return [Peer(row, cosine, weight, cosine, cosine) for row, cosine, weight in zip(*cast, strict=True)]

    return Peers(nearest(ratings.succeeded), nearest(ratings.failed))
