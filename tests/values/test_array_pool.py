import random

import numpy as np

from graphmem.values.array_pool import Version


def test_versions_reuse_memory_and_never_change_what_anyone_still_holds():
    draw, held, blocks = random.Random(0), [], []
    version, expected = Version([np.zeros(400)], [0], 400, None), [0.0] * 400
    for number in range(1, 300):
        if draw.random() < 0.1:
            held.append((version.arrays[0][3:], expected[3:]))
        branches = []
        for value in (number, -number)[: draw.choice([1, 1, 1, 2])]:
            size, places = len(expected) + draw.randrange(2), draw.sample(range(400), 3)
            new, plain = Version(version.arrays, [0.5], size, version), [*expected, 0.5][:size]
            new.arrays[0][places] = value
            new.changed(np.array(places))
            branches.append((new, [value if at in places else old for at, old in enumerate(plain)]))
            blocks.append(new._own.blocks[0])
        if len(branches) > 1 and draw.random() < 0.5:
            side = Version(branches[1][0].arrays, [0], len(branches[1][1]), branches[1][0])
            held.append((side.arrays[0], branches[1][1]))
        assert all(new.arrays[0].tolist() == plain for new, plain in branches)
        version, expected = branches[0]
    assert all(array.tolist() == plain for array, plain in held)
    assert len(set(map(id, blocks))) < 0.7 * len(blocks)
