"""Finds the runs that bear on a question by the words of one turn, and gathers runs into a pool."""

import re
from functools import cache
from typing import NamedTuple

import numpy as np

from graphmem.chats.chat import RESPOND, Chat, Heard
from graphmem.models.chats.calls import Calls
from graphmem.models.chats.likeness import ByRow
from graphmem.models.chats.log import ChatLog
from graphmem.models.chats.outcomes.nearest import MOST_RUNS
from graphmem.models.chats.outcomes.pool import REMEMBERED, Pool
from graphmem.models.chats.precedents import LEAST_SEEN, LEAST_TOPIC, SAME_TOPIC, Habit
from graphmem.models.chats.situation import Situation
from graphmem.models.chats.tokens import cosine, topic
from graphmem.models.model import LogView
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints

# Two errors of one tool share much boilerplate, so they must share more than other results.
LEAST_ERROR = 0.5
_REACH, _TEMPERATURE = 0.1, 0.07
_MOST_MESSAGES = 50
_AHEAD = 3
_SENTENCE_END = re.compile(r"(?<=[.!?\n])\s+|\n")


class Echoes(NamedTuple):
    """Rated turns whose words are like the asker's, one of each run, ascending, with weights from 0 to 1."""

    rows: Ints
    weights: Floats


NO_ECHOES = Echoes(np.zeros(0, np.int64), np.zeros(0))


def echoes(log: LogView, chats: ChatLog, chat: Chat | None, asked: Situation, habit: Habit) -> Echoes:
    """The rated turns among the voters that are close enough to be spoken of."""
    ratings, likeness, rows = chats.ratings, habit.likeness, habit.cast.rows
    steps, own = ratings.steps, topic(_unsigned(asked.user, chat))
    least = LEAST_ERROR if asked.errors else LEAST_SEEN if asked.results else 1e-9
    is_near = (likeness.seen(rows) >= least) & (likeness.failed(rows) == bool(asked.errors))
    is_near &= ~np.isnan(ratings.of_episodes[steps.episode[rows]])
    order = np.argsort(-habit.cast.likeness[is_near], kind="stable")[: 2 * MOST_RUNS]
    rows, near = rows[is_near][order], habit.cast.likeness[is_near][order]

    @cache
    def shared_topic(state: int) -> float:
        return cosine(own, topic(Heard.in_state(log.names.text(state) or "").user or ""))

    are_after_the_same, users, seen = (
        each(rows).tolist() for each in (likeness.last, likeness.user, likeness.seen)
    )

    def is_like(at: int) -> bool:
        if asked.errors or (asked.results and are_after_the_same[at]):
            return True
        if shared_topic.cache_info().currsize >= _MOST_MESSAGES and users[at] < 1 - 1e-6:
            return False
        shared = 1 if users[at] >= 1 - 1e-6 else shared_topic(steps.log.state.item(rows[at]))
        if asked.results:
            return shared >= LEAST_TOPIC
        return shared >= SAME_TOPIC or (seen[at] >= LEAST_SEEN and (shared >= LEAST_TOPIC or not own))

    found: dict[int, int] = {}
    floor = -np.inf
    for at, (total, episode) in enumerate(zip(near.tolist(), steps.episode[rows].tolist(), strict=True)):
        if total < floor or len(found) == MOST_RUNS or (not found and at > 4 * _MOST_MESSAGES):
            break
        if episode not in found and is_like(at):
            found[episode], floor = at, max(floor, total - _REACH)
    kept = np.array(sorted(found.values(), key=rows.item), np.int64)
    return Echoes(rows[kept], np.exp((near[kept] - near[kept].max(initial=0)) / _TEMPERATURE))


def _unsigned(message: str, chat: Chat | None) -> str:
    """A later message less the sentences that it repeats from the request, such as a signature."""
    repeated = set(_SENTENCE_END.split(chat.request)) if chat and chat.request != message else set()
    return " ".join(each for each in _SENTENCE_END.split(message) if each not in repeated)


def pool_of(
    log: LogView, chats: ChatLog, episodes: Ints, near: ByRow, chat: Chat | None, findings: int
) -> Pool:
    """The pool of those runs. Of a long one, it has the turns around the row that is `near`est."""
    ratings, steps = chats.ratings, chats.ratings.steps
    rows = chats.turns_of_runs(episodes)
    rows = rows[np.argsort(steps.episode[rows], kind="stable")]
    starts = arrays.runs_of(steps.episode[rows])
    by_age = np.argsort(steps.log.time[rows[starts[1:] - 1]], kind="stable")
    order, starts = arrays.gather(starts, by_age)
    rows, run = rows[order], arrays.owners(starts)
    place = np.arange(len(rows)) - starts[run]

    names = log.names.action_names
    is_call = steps.log.action[rows] != (names.index(RESPOND) if RESPOND in names else -1)
    last_call = np.maximum.reduceat(place * is_call, starts[:-1])
    # A short run is kept whole, wherever it is nearest.
    closeness, is_long = np.zeros(len(rows)), (np.diff(starts) > REMEMBERED + 1)[run]
    closeness[is_long] = near(rows[is_long])
    is_nearest = closeness == np.maximum.reduceat(closeness, starts[:-1])[run]
    anchor = np.minimum.reduceat(np.where(is_nearest, place, len(rows)), starts[:-1])
    first = (anchor - REMEMBERED).clip(0)[run]
    kept = (place >= first) & (place <= first + REMEMBERED + _AHEAD)

    episodes = steps.episode[rows[starts[:-1]]]
    return Pool.of(
        chats.calls(rows[kept]).then(Calls.ending(chat or Chat([Heard()], []), REMEMBERED)),
        findings,
        episodes=episodes,
        rating=ratings.goodness[episodes].astype(np.float32),
        rows=rows[kept],
        run=run[kept],
        action=steps.log.action[rows[kept]],
        is_ending=(place >= last_call[run])[kept],
        is_whole=((first == 0) | (place >= first + REMEMBERED))[kept],
    )
