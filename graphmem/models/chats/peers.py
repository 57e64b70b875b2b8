"""The rated runs that were in a situation like this one, closely enough to be spoken of."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from graphmem.chats.chat import Heard
from graphmem.models.chats.precedents import LEAST_SEEN, LEAST_TOPIC, voters
from graphmem.models.chats.ratings import Ratings
from graphmem.models.chats.situation import Situation
from graphmem.models.chats.tokens import cosine, topic
from graphmem.models.chats.turns import Likeness
from graphmem.models.ranker import Neighbour
from graphmem.records.steps import PolicySettings
from graphmem.values.arrays import Ints, Mask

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
    """The peers from successful runs and from failed ones, each with the heaviest first."""

    succeeded: list[Peer]
    failed: list[Peer]


def least_seen(asked: Situation) -> float:
    """The least cosine between the asker's latest result, error or message and a peer's."""
    return _LEAST_ERROR if asked.errors else LEAST_SEEN if asked.results else 1e-9


def peers(
    ratings: Ratings,
    asked: Situation,
    rows: Ints,
    likeness: Likeness,
    among: Mask,
    text: Callable[[int], str | None],
) -> Peers:
    """The nearest turns of the closest runs, from those of the `rows` that are `among` the eligible.

    `rows` ascend, and `likeness` and `among` have an item for each. `text` gives a state's text.
    """
    own, steps, episodes = topic(asked.user), ratings.steps, ratings.steps.episode[rows]
    among = among & (likeness.seen >= least_seen(asked)) & (likeness.failed == bool(asked.errors))
    shared_topic = cache(lambda user: cosine(own, topic(user)))

    def is_like(place: int, shared: float) -> bool:
        if asked.results:
            return bool(asked.errors) or bool(likeness.last[place]) or shared >= LEAST_TOPIC
        return shared >= SAME_TOPIC or (
            likeness.seen[place] >= LEAST_SEEN and (shared >= LEAST_TOPIC or not own)
        )

    def nearest(runs: Mask, floor: float) -> list[Peer]:
        at = np.flatnonzero(among & runs[episodes] & (likeness.total >= floor))
        if len(at) > _MOST_TRIED and not steps.settings.half_life:  # Sorting them all would take longest.
            at = at[likeness.total[at] >= np.partition(likeness.total[at], -_MOST_TRIED)[-_MOST_TRIED]]
        found: dict[int, Peer] = {}
        cast = voters(ratings, rows[at], likeness.total[at])
        for row, near, weight in zip(*(column[:_MOST_TRIED].tolist() for column in cast), strict=True):
            if near < floor or steps.episode[row] in found:
                continue
            shared = shared_topic(Heard.in_state(text(int(steps.log.state[row])) or "").user or "")
            if is_like(place := int(rows.searchsorted(row)), shared):
                floor = floor if found else max(floor, near - _REACH)
                found[int(steps.episode[row])] = Peer(row, near, weight, shared, likeness.seen[place])
                if len(found) == _MOST_RUNS:
                    break
        return list(found.values())

    succeeded = nearest(ratings.succeeded, 0)
    return Peers(succeeded, nearest(ratings.failed, succeeded[0].likeness - _REACH) if succeeded else [])


def paraphrased(ratings: Ratings, rows: Ints, near: Sequence[Neighbour]) -> Peers:
    """The peers of a request in new words: those `rows` whose states the embedder finds `near` it."""
    steps = ratings.steps
    meaning, near = np.zeros(steps.states), [each for each in near if each.state < steps.states]
    meaning[[each.state for each in near]] = [each.similarity for each in near]
    alike, episodes = meaning[steps.log.state[rows]], steps.episode[rows]
    floor = max(least_paraphrase(steps.settings), alike[ratings.succeeded[episodes]].max(initial=0) - _REACH)

    def nearest(runs: Mask) -> list[Peer]:
        at = np.flatnonzero(runs[episodes] & (alike >= floor))
        cast = (column[:_MOST_RUNS].tolist() for column in voters(ratings, rows[at], alike[at]))
        return [Peer(row, cosine, weight, cosine, cosine) for row, cosine, weight in zip(*cast, strict=True)]

    return Peers(nearest(ratings.succeeded), nearest(ratings.failed))


def least_paraphrase(settings: PolicySettings) -> float:
    """The least cosine at which the embedder's neighbour counts as a paraphrase."""
    return settings.min_similarity + _PARAPHRASE * (1 - settings.min_similarity)
