"""The atlas, which tells the situation that a text is in."""

import threading
from typing import NamedTuple

import numpy as np

from graphmem.embedders.protocol import Vectors
from graphmem.models.model import LogView
from graphmem.models.situations.clusters import Whitening
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints, Mask
from graphmem.values.graph import END

# A text belongs to a situation if its cosine there is this share of the members' own.
ALIKE = 0.6
NOWHERE = -1
# How steeply a situation's likelihood falls with a text's distance from it, and rises with the text's cosine
# to the name of its best action. So a near copy is placed by its words, and a far one by what is usual.
_STEEPNESS, _NEAREST, _BY_NAME = 24, 0.02, 5
# Every situation is also taken to have this share of an even part of the visits.
_UNSEEN_VISITS = 0.2
# Past this many founded situations, a stray stands for itself alone.
_MOST_FOUNDED = 1000


class Survey(NamedTuple):
    """What an analysis found.

    By situation: its whitened centre, the least cosine of a member, and its share of the visits. Then the
    states' ids, the more typical ones first, and their situations. The last two are the situations' `Cures`,
    which are empty if they are not known.
    """

    origin: Vectors
    matrix: Vectors
    centres: Vectors
    bars: Floats
    shares: Floats
    ids: Ints
    labels: Ints
    cure_names: Vectors = np.empty((0, 0), np.float32)
    lenders: Ints = np.empty(0, np.int64)


class Placed(NamedTuple):
    """The states that have a situation, the more typical ones first, with their situations as `labels`.

    `rank` has each state number's place among them, or NOWHERE. Later states may be past its end.
    """

    states: Ints
    labels: Ints
    centres: Vectors
    rank: Ints

    def label_of(self, state: int) -> int:
        is_placed = state < len(self.rank) and self.rank[state] != NOWHERE
        return self.labels.item(self.rank[state]) if is_placed else NOWHERE


class Atlas:
    """A survey, and the states that it lacks: each joins the situation that it fits, or else founds one."""

    def __init__(self, survey: Survey) -> None:
        self.survey, self._whiten = survey, Whitening(survey.origin, survey.matrix)
        self._placed = Placed(survey.ids[:0], survey.labels[:0], survey.centres, np.array([NOWHERE]))
        self._is_loaded = False
        self._lock = threading.Lock()

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in (*self.survey, *self._placed))

    def placed(self, log: LogView, acted_in: Ints) -> Placed:
        """All placed states, once any new ones of `acted_in` are placed too.

        Give them in the order written, so that every process founds the same situations.
        """
        with self._lock:
            if not self._is_loaded:
                numbers, self._is_loaded = log.names.numbers_of(self.survey.ids), True
                self._add(numbers[numbers != END], self.survey.labels[numbers != END])
            if new := list(dict.fromkeys(acted_in[self.lacks(acted_in)].tolist())):
                self._adopt(log.state_vectors(np.array(new)))
            return self._placed

    def lacks(self, states: Ints) -> Mask:
        """Which of the states are not placed yet."""
        rank = self._placed.rank
        return np.asarray((states >= len(rank)) | (rank.take(states, mode="clip") == NOWHERE))

    def likelihoods(self, vector: Vectors, placed: Placed) -> Floats:
        """For each situation, the log likelihood that a text with that vector is in it.

        A founded situation takes only what is much like its founder.
        """
        point, surveyed = self._whiten(vector[None])[0], len(self.survey.shares)
        cosines, shares = placed.centres @ point, np.full(len(placed.centres), np.median(self.survey.shares))
        shares[:surveyed] = self.survey.shares
        found = np.log(shares + _UNSEEN_VISITS / surveyed) - _STEEPNESS * np.log(1 + _NEAREST - cosines)
        if len(self.survey.cure_names):
            found[:surveyed] += _BY_NAME * (self.survey.cure_names @ point)
        found[surveyed:][cosines[surveyed:] < ALIKE] = -np.inf
        return np.asarray(found)

    def _adopt(self, vectors: dict[int, Vectors]) -> None:
        if not vectors:
            return
        points, surveyed = self._whiten(np.array(list(vectors.values()))), len(self.survey.bars)
        cosines = points @ self.survey.centres.T
        labels = cosines.argmax(axis=1)
        founded = self._placed.centres[surveyed:]
        for stray in np.flatnonzero(cosines.max(axis=1) < self.survey.bars[labels]):
            likeness = founded @ points[stray]
            if likeness.max(initial=0) >= ALIKE:
                labels[stray] = surveyed + likeness.argmax()
            elif len(founded) < _MOST_FOUNDED:
                labels[stray], founded = surveyed + len(founded), np.vstack([founded, points[stray]])
            else:
                labels[stray] = NOWHERE
        self._placed = self._placed._replace(centres=np.vstack([self.survey.centres, founded]))
        self._add(np.array(list(vectors)), labels)

    def _add(self, states: Ints, labels: Ints) -> None:
        old = self._placed
        rank = arrays.padded(old.rank, max(len(old.rank), states.max(initial=0) + 1), NOWHERE)
        rank[states] = len(old.states) + np.arange(len(states))
        self._placed = Placed(np.append(old.states, states), np.append(old.labels, labels), old.centres, rank)
