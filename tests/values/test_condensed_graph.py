import numpy as np

from graphmem.values.backup import back_up
from graphmem.values.condensed_graph import condensed
from graphmem.values.graph import Log, build_graph
from graphmem.values.lookahead import nothing_ahead
from graphmem.values.options import options_in
from graphmem.values.wary import wary


def test_a_condensed_graph_is_small_and_gives_the_same_figures():
    draw, size, none = np.random.default_rng(0), 3000, np.empty(0, np.int64)
    state, action = draw.integers(2, 6, size), draw.integers(2, size=size)
    reward = np.where(state == 2, draw.integers(2, size=size), draw.exponential(size=size) - state / 3)
    log = Log(
        state=state,
        action=action,
        reward=reward,
        next=draw.choice([0, 2, 3, 4, 5], size),
        time=state,
        link_source=none,
        link_target=none,
    )
    whole = build_graph(log, np.arange(size))
    small = condensed(whole)
    assert len(small.next) <= 3 * 40 and small.seen.sum() == size
    figures = (options_in(wary(back_up(graph, nothing_ahead(6), 0.9)), graph) for graph in (whole, small))
    for exact, found in zip(*figures, strict=True):
        np.testing.assert_allclose(found, exact, rtol=1e-6)
