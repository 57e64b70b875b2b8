import numpy as np
import pytest

from graphmem.values.backup import back_up
from graphmem.values.graph import Log, build_graph
from graphmem.values.lookahead import nothing_ahead

SIZE = 400
SHAPES = {
    "mixing": lambda draw, state: 2 + draw.integers(SIZE, size=len(state)),
    "with ends and dead ends": lambda draw, state: draw.integers(SIZE + 60, size=len(state)),
    "with rare ends": lambda draw, state: draw.integers(SIZE + 2, size=len(state)),
    "a ring": lambda draw, state: 2 + (state + draw.integers(-3, 1, size=len(state))) % SIZE,
    "two islands": lambda draw, state: 2 + state % 2 + 2 * draw.integers(SIZE // 2, size=len(state)),
}


@pytest.mark.parametrize("discount", [0.5, 0.99, 0.9999])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", [0, 6])
def test_a_large_stochastic_graph_gets_values_that_one_more_look_ahead_leaves_alone(shape, discount, seed):
    draw, state, none = np.random.default_rng(seed), 2 + np.arange(SIZE).repeat(9), np.empty(0, np.int64)
    log = Log(
        state=state,
        action=np.arange(len(state)) % 3,
        reward=draw.normal(size=len(state)),
        next=SHAPES[shape](draw, state),
        time=state,
        link_source=none,
        link_target=none,
    )
    values = back_up(build_graph(log, np.arange(len(state))), nothing_ahead(SIZE + 60), discount)
    assert values.converged and values.iterations < 40
    gaps = (values.summary.best - values.ahead)[2 : SIZE + 2]
    assert np.abs(gaps).max() <= 1e-6 * values.scale * (1 - discount)
