"""Finds the runs that bear on a question: by their requests, or by the words of one turn."""

from functools import cache
from typing import NamedTuple

import numpy as np

from graphmem.chats.chat import RESPOND, Chat, Heard
from graphmem.models.chats.calls import Calls, have_written
from graphmem.models.chats.log import ChatLog
from graphmem.models.chats.outcomes.kinds import centred, centring, least_likeness
from graphmem.models.chats.outcomes.pool import REMEMBERED, Matrix, Pool
from graphmem.models.chats.precedents import LEAST_SEEN, LEAST_TOPIC, SAME_TOPIC, Habit
from graphmem.models.chats.situation import Situation
from graphmem.models.chats.tokens import cosine, topic
from graphmem.models.model import LogView
from graphmem.records.steps import PolicySettings
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints

# The nearest runs teach what is alike and what matters. Runs beyond those take part if they are surely alike.
_TEACHERS, _FEW_TEACHERS, MOST_RUNS = 150, 40, 1000
_SURELY_ALIKE = 0.5
_MOST_FINDINGS, _FEW_FINDINGS = 192, 64
_FOR_THE_MEAN = 160
# Two errors of one tool share much boilerplate, so they must share more than other results.
LEAST_ERROR = 0.5
_REACH, _TEMPERATURE = 0.1, 0.07
_MOST_MESSAGES = 50
_AHEAD = 3


class Echoes(NamedTuple):
    """Rated turns whose words are like the asker's, one of each run, ascending, with weights from 0 to 1."""

    rows: Ints
    weights: Floats


NO_ECHOES = Echoes(np.zeros(0, np.int64), np.zeros(0))


class Nearest(NamedTuple):
    """The `episodes` of a pool. The first few are its `teachers`, and it keeps so many `findings`.

    Only those that are `eligible` may be like runs by their requests.
    """

    episodes: Ints
    teachers: int
    eligible: Ints
    findings: int

    @classmethod
    def of_voters(cls, chats: ChatLog, habit: Habit) -> "Nearest":
        """The rated runs of the nearest voters. They only show how far ratings can be trusted."""
        voters = chats.ratings.steps.episode[habit.cast.rows[: 20 * _FEW_TEACHERS]]
        rated = voters[~np.isnan(chats.ratings.of_episodes[voters])].tolist()
        episodes = np.array(list(dict.fromkeys(rated))[:_FEW_TEACHERS], np.int64)
        return cls(episodes, len(episodes), episodes[:0], _FEW_FINDINGS)


class Requests:
    """The requests of a policy's rated `episodes`. By episode number, `rows` has the turn that took it up."""

    def __init__(self, log: LogView, chats: ChatLog) -> None:
        self._log, self._chats, self.episodes = log, chats, chats.ratings.rated
        self._states = chats.ratings.steps.log.state
        # The index may be further on than these rows, if a chat was edited since.
        self.rows = chats.openings().clip(max=len(self._states) - 1)
        sample = self.episodes[:: len(self.episodes) // _FOR_THE_MEAN + 1]
        self._shift = centring(self._vectors(sample).mean(axis=0), len(self.episodes))

    def centred(self, episodes: Ints, asked: Matrix | None = None) -> Matrix:
        """The vectors of those runs' requests, and then the one `asked`, for comparing with each other."""
        vectors = self._vectors(episodes)
        return centred(vectors if asked is None else np.vstack([vectors, asked]), self._shift)

    def less_the_usual(self, asked: Matrix) -> Matrix:
        return np.asarray(asked - self._shift)

    def nearest(self, asked: Matrix) -> Nearest | None:
        """The runs with requests near the one `asked`, or `None` if none reaches `min_similarity`."""
        matrix, places = self._log.request_vectors(self._states[self.rows[self.episodes]])
        cosines, least = (matrix @ asked).round(5)[places], self._log.settings.min_similarity
        near = _highest(cosines, _TEACHERS)
        if cosines[near[0]] < least:
            return None
        vectors = self.centred(self.episodes[near], asked)
        likeness = vectors[:-1] @ vectors[-1]
        surely = max(least_likeness(likeness), _SURELY_ALIKE)
        # Past the nearest, about this much lower a cosine still makes a run surely alike.
        reach = (likeness.min() - surely) * (1 - float(self._shift @ self._shift))
        rest = np.flatnonzero(cosines >= cosines[near[-1]] - reach) if reach >= 0 else near[:0]
        # Where a rating rests on what was written, further runs and words teach little for their cost.
        if is_written := len(near) > _FEW_TEACHERS and self._mostly_write(near[:_FEW_TEACHERS]):
            near, rest = near[:_FEW_TEACHERS], np.append(rest, near[likeness >= surely])
        kept = np.append(near, np.setdiff1d(rest, near)[::-1][: MOST_RUNS - len(near)])
        # By default, only the nearest must reach `min_similarity`.
        eligible = kept[cosines[kept] >= least] if least > PolicySettings().min_similarity else kept
        findings = _FEW_FINDINGS if is_written else _MOST_FINDINGS
        return Nearest(self.episodes[kept], len(near), self.episodes[eligible], findings)

    def _mostly_write(self, places: Ints) -> bool:
        rows, episode = self._chats.turns_of_runs(self.episodes[places]), self._chats.ratings.steps.episode
        rows = rows[np.argsort(episode[rows], kind="stable")]
        return bool(have_written(self._chats.calls(rows).written, arrays.runs_of(episode[rows])).mean() > 0.5)

    def _vectors(self, episodes: Ints) -> Matrix:
        matrix, places = self._log.request_vectors(self._states[self.rows[episodes]])
        return np.asarray(matrix[places])


def _highest(cosines: Matrix, count: int) -> Ints:
    """The places of the highest cosines, in falling order. The latest wins a tie."""
    bar = np.partition(cosines, -count)[-count] if len(cosines) > count else -np.inf
    places = np.flatnonzero(cosines >= bar)
    return np.asarray(places[np.argsort(cosines[places], kind="stable")[::-1][:count]])


def echoes(log: LogView, chats: ChatLog, asked: Situation, habit: Habit) -> Echoes:
    """The rated turns among the voters that are close enough to be spoken of."""
    ratings, likeness, rows = chats.ratings, habit.likeness, habit.cast.rows
    steps, own = ratings.steps, topic(asked.user)
    least = LEAST_ERROR if asked.errors else LEAST_SEEN if asked.results else 1e-9
    is_near = (likeness.seen.of(rows) >= least) & (likeness.failed.of(rows) == bool(asked.errors))
    is_near &= ~np.isnan(ratings.of_episodes[steps.episode[rows]])
    order = np.argsort(-habit.cast.likeness[is_near], kind="stable")[: 2 * MOST_RUNS]
    rows, near = rows[is_near][order], habit.cast.likeness[is_near][order]

    @cache
    def shared_topic(state: int) -> float:
        return cosine(own, topic(Heard.in_state(log.names.text(state) or "").user or ""))

    def is_like(row: int) -> bool:
        if asked.errors or (asked.results and likeness.last.of(row)):
            return True
        if shared_topic.cache_info().currsize >= _MOST_MESSAGES and likeness.user.of(row) < 1 - 1e-6:
            return False
        shared = 1 if likeness.user.of(row) >= 1 - 1e-6 else shared_topic(int(steps.log.state[row]))
        if asked.results:
            return shared >= LEAST_TOPIC
        return shared >= SAME_TOPIC or (
            likeness.seen.of(row) >= LEAST_SEEN and (shared >= LEAST_TOPIC or not own)
        )

    found: dict[int, int] = {}
    floor = -np.inf
    for at, (row, episode) in enumerate(zip(rows.tolist(), steps.episode[rows].tolist(), strict=True)):
        if near[at] < floor or len(found) == MOST_RUNS or (not found and at > 4 * _MOST_MESSAGES):
            break
        if episode not in found and is_like(row):
            found[episode], floor = at, max(floor, near[at] - _REACH)
    kept = np.array(sorted(found.values(), key=rows.item), np.int64)
    return Echoes(rows[kept], np.exp((near[kept] - near[kept].max(initial=0)) / _TEMPERATURE))


def pool_of(
    log: LogView, chats: ChatLog, episodes: Ints, near: Floats, chat: Chat | None, findings: int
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

    replying = [at for at, name in enumerate(log.names.action_names) if name == RESPOND]
    is_call = steps.log.action[rows] != (replying[0] if replying else -1)
    last_call = np.maximum.reduceat(place * is_call, starts[:-1])
    closeness = near[rows]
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
