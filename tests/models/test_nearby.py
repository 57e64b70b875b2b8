import numpy as np

from graphmem.embedders.protocol import unit
from graphmem.models.nearby import Nearby

VECTORS = unit(np.random.default_rng(0).normal(size=(3000, 32)))


def test_each_asker_gets_the_nearest_other_states_among_those_given():
    askers, among = np.arange(2, 2000), np.arange(2, 3000, 2)
    nearby = Nearby(VECTORS, askers, among)
    for state in askers[::333].tolist():
        truth = sorted(set(among.tolist()) - {state}, key=lambda other: -VECTORS[other] @ VECTORS[state])
        assert [near.state for near in nearby.of(state)] == truth[:200]
        assert min(near.similarity for near in nearby.of(state, 0.3)) >= 0.3
    assert [near.state for near in Nearby(VECTORS, askers[:1], among[:2]).of(2)] == [4]
