import numpy as np

from graphmem.embedders.protocol import unit
from graphmem.learning import nearby
from graphmem.learning.nearby import Nearby, nearest

DRAW = np.random.default_rng(0)
VECTORS = unit(DRAW.normal(size=(30, 32))[DRAW.integers(30, size=3000)] + DRAW.normal(size=(3000, 32)) / 2)
STATES = np.arange(2, 3000)


def recall(lists):
    cosines = VECTORS[lists.states] @ VECTORS.T
    cosines[:, :2] = cosines[np.arange(len(cosines)), lists.states] = -2
    truth = np.argsort(-cosines, axis=1)[:, :50]
    return np.mean([len({*found} & {*true}) / 50 for found, true in zip(lists.near, truth, strict=True)])


def test_lists_that_grow_with_the_log_hold_the_nearest_other_states():
    early = nearest(VECTORS, Nearby.empty(STATES[:200]), STATES[:20])
    assert np.count_nonzero(early.near[0]) == 19
    assert recall(nearest(VECTORS, early, STATES[20:])) > 0.999


def test_a_large_log_is_searched_by_cells_and_loses_little(monkeypatch):
    monkeypatch.setattr(nearby, "EXACT_UP_TO", 0)
    assert recall(nearest(VECTORS, Nearby.empty(STATES[:200]), STATES)) > 0.95
