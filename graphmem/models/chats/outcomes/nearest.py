"""Finds the rated runs whose requests are nearest to the asker's."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphmem.chats.chat import USER
from graphmem.models.chats.calls import have_written
from graphmem.models.chats.log import ChatLog
from graphmem.models.chats.outcomes.kinds import centred, centring, least_likeness
from graphmem.models.chats.outcomes.pool import MANY_DEEDS, Matrix
from graphmem.models.chats.precedents import Habit
from graphmem.models.index import Changed, Index, Rows
from graphmem.models.model import LogView
from graphmem.records.steps import PolicySettings
from graphmem.values import arrays
from graphmem.values.arrays import Ints

# The nearest runs teach what is alike and what matters. Runs beyond those take part if they are surely alike.
_TEACHERS, _FEW_TEACHERS, MOST_RUNS = 150, 40, 1000
_SURELY_ALIKE = 0.5
_MOSTLY_LABEL = 0.5
# From this cosine on a request is no noise, so a known one needs no embedder.
_BEYOND_DOUBT = 0.8
_MOST_FINDINGS, _FEW_FINDINGS = 192, 64
_FOR_THE_MEAN = 160
_KEPT_SEARCHES = 256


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


class _Searches(Index):
    """The latest searches among the `rated` runs. Each turn of a chat makes the same one."""

    def __init__(self) -> None:
        self.rated = np.zeros(0, np.int64)
        self.found: dict[int, tuple[Matrix, Nearest | None]] = {}

    @property
    def nbytes(self) -> int:
        return self.rated.nbytes + len(self.found) * 2 * MOST_RUNS * self.rated.itemsize

    def update(self, rows: Rows, changed: Changed) -> None:
        if arrays.find(self.rated, changed.episodes)[1].any():
            self.found = {}

    def among(self, rated: Ints) -> dict[int, tuple[Matrix, Nearest | None]]:
        if len(self.found) >= _KEPT_SEARCHES or not np.array_equal(rated, self.rated):
            self.rated, self.found = rated, {}
        return self.found


class Requests:
    """The requests of a policy's rated `episodes`. By episode number, `rows` has the turn that took it up."""

    def __init__(self, log: LogView, chats: ChatLog) -> None:
        self._log, self._chats, self.episodes = log, chats, chats.ratings.rated
        self._states = chats.ratings.steps.log.state
        # The index may be further on than these rows, if a chat was edited since.
        self.rows = chats.openings().clip(max=len(self._states) - 1)

    @cached_property
    def _shift(self) -> Matrix:
        sample = self.episodes[:: len(self.episodes) // _FOR_THE_MEAN + 1]
        return centring(self._vectors(sample).mean(axis=0), len(self.episodes))

    def centred(self, episodes: Ints, asked: Matrix | None = None) -> Matrix:
        """The vectors of those runs' requests, and then the one `asked`, for comparing with each other."""
        vectors = self._vectors(episodes)
        return centred(vectors if asked is None else np.vstack([vectors, asked]), self._shift)

    def less_the_usual(self, asked: Matrix) -> Matrix:
        return np.asarray(asked - self._shift)

    def nearest(self, asked: Matrix) -> Nearest | None:
        """The runs with requests near the one `asked`, or `None` if none reaches `min_similarity`."""
        key = hash((asked.tobytes(), self._log.settings.min_similarity))
        with self._log.index(_Searches) as searches:
            found = searches.among(self.episodes)
        if key not in found:
            found[key] = self._shift, self._search(asked)
        self._shift, nearest = found[key]
        return nearest

    def _search(self, asked: Matrix) -> Nearest | None:
        matrix, places = self._log.request_vectors(self._states[self.rows[self.episodes]])
        cosines, least = (matrix @ asked).round(5)[places], self._log.settings.min_similarity
        near = _highest(cosines, _TEACHERS)
        best = cosines[near[0]]
        if best < least or (best < _BEYOND_DOUBT and self._is_noise(near, asked, least)):
            return None
        vectors = self.centred(self.episodes[near], asked)
        likeness = vectors[:-1] @ vectors[-1]
        surely = max(least_likeness(likeness), _SURELY_ALIKE)
        # Past the nearest, about this much lower a cosine still makes a run surely alike.
        reach = (likeness.min() - surely) * (1 - float(self._shift @ self._shift))
        rest = np.flatnonzero(cosines >= cosines[near[-1]] - reach) if reach >= 0 else near[:0]
        if teach_little := len(near) > _FEW_TEACHERS and self._teach_little(near[:_FEW_TEACHERS]):
            near, rest = near[:_FEW_TEACHERS], np.append(rest, near[likeness >= surely])
        kept = np.append(near, np.setdiff1d(rest, near)[::-1][: MOST_RUNS - len(near)])
        # By default, only the nearest must reach `min_similarity`.
        eligible = kept[cosines[kept] >= least] if least > PolicySettings().min_similarity else kept
        findings = _FEW_FINDINGS if teach_little else _MOST_FINDINGS
        return Nearest(self.episodes[kept], len(near), self.episodes[eligible], findings)

    def _is_noise(self, places: Ints, asked: Matrix, least: float) -> bool:
        """Whether the request `asked` is near those runs' only by the label that states share.

        The vector of a few meaningless letters is mostly that label's, and so is near any short request.
        """
        (label,) = self._log.name_vectors([USER])
        share = asked @ label
        rest = self._vectors(self.episodes[places]) @ (asked - share * label)
        return bool(share > _MOSTLY_LABEL and rest.max() < least)

    def _teach_little(self, places: Ints) -> bool:
        """Whether more runs and words are not worth their cost: agents write, or runs share few tools."""
        rows, episode = self._chats.turns_of_runs(self.episodes[places]), self._chats.ratings.steps.episode
        rows = rows[np.argsort(episode[rows], kind="stable")]
        calls = self._chats.calls(rows)
        mostly_write = have_written(calls.written, arrays.runs_of(episode[rows])).mean() > 0.5
        return bool(mostly_write or len(np.unique(calls.deed)) > MANY_DEEDS)

    def _vectors(self, episodes: Ints) -> Matrix:
        matrix, places = self._log.request_vectors(self._states[self.rows[episodes]])
        return np.asarray(matrix[places])


def _highest(cosines: Matrix, count: int) -> Ints:
    """The places of the highest cosines, in falling order. The latest wins a tie."""
    bar = np.partition(cosines, -count)[-count] if len(cosines) > count else -np.inf
    places = np.flatnonzero(cosines >= bar)
    return np.asarray(places[np.argsort(cosines[places], kind="stable")[::-1][:count]])
