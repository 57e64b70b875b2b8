"""Learning the model from end to end, on one graph."""

from collections.abc import Callable
from typing import NamedTuple

from graphmem.learning.generalizing.lens import ANY_CLOSENESS, Lens, learn_lens, nearest_through
from graphmem.learning.generalizing.stitching import borrowable, on_tried_actions, stitch
from graphmem.learning.generalizing.verdicts import (
    HIDDEN_STATES,
    MIN_PAIRS,
    Verdicts,
    is_fresh,
    judge,
    unexplained,
)
from graphmem.learning.nearby import Geometry, Nearby, nearest
from graphmem.values.backup import Values

# A lens is learned anew by each analysis, and has each process hold the states' vectors.
LENS_UP_TO = 20_000
_MOST_UNEXPLAINED = 0.6
# A lens may do a little worse than none, since the tested one has seen only half of the log.
_ALLOWANCE = 0.15
_SAVING_ON_ACTIONS = 0.2


class Fit(NamedTuple):
    stitched: Values
    verdicts: Verdicts
    nearby: Nearby
    lens: Lens | None


def is_large_enough(values: Values) -> bool:
    return len(values.graph.whole.action) >= MIN_PAIRS


def fit(values: Values, geometry: Geometry, lists: Callable[[], Nearby]) -> Fit:
    """`lists` gives the plain neighbours of the states seen at most once, if they are needed."""
    vectors, least, acted_in = geometry.vectors, geometry.min_similarity, geometry.acted_in(values)
    if tested := _tested_lens(values, geometry):
        hidden, pooled = tested
        lens = learn_lens(values, acted_in, vectors)
        nearby, least = nearest_through(lens, vectors, geometry.states, acted_in, least), ANY_CLOSENESS
    else:
        hidden, pooled = nearest(vectors, Nearby.empty(acted_in[:HIDDEN_STATES]), acted_in), False
        lens, nearby = None, lists()
    stitched = on_tried_actions(stitch(values, borrowable(values, nearby, least, pooled=pooled)), values)
    verdicts = judge(values, stitched, hidden, least)
    if lens:
        verdicts = verdicts._replace(
            focused=True, pooled=pooled, trusted=verdicts.trusted or pooled, blind=False
        )
    return Fit(stitched, verdicts, nearby, lens)


def _tested_lens(values: Values, geometry: Geometry) -> tuple[Nearby, bool] | None:
    """Try a lens from half of the log on the other half.

    If it passes, give that half's neighbours, and whether they predict rewards well enough to pool.
    """
    vectors, least, acted_in = geometry.vectors, geometry.min_similarity, geometry.acted_in(values)
    if not (is_fresh(values) and MIN_PAIRS <= len(acted_in) <= LENS_UP_TO):
        return None
    lens, states = (
        learn_lens(values, acted_in[::2], vectors),
        acted_in[1::2][:HIDDEN_STATES],
    )
    hidden = nearest_through(lens, vectors, states, acted_in, least)
    through = unexplained(values, hidden, ANY_CLOSENESS)
    without = unexplained(values, nearest(vectors, Nearby.empty(states), acted_in), least)
    if without.values < 1 and through.values > without.values + _ALLOWANCE:
        return None  # It blurs something that pays only later.
    pooled = through.rewards <= min(_MOST_UNEXPLAINED, without.rewards + _ALLOWANCE)
    return (
        (hidden, pooled)
        if pooled or through.actions < (1 - _SAVING_ON_ACTIONS) * min(without.actions, 1)
        else None
    )
