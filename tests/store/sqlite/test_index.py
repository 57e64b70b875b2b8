import numpy as np
import pytest

from graphmem.embedders.protocol import unit
from graphmem.store.sqlite import index, sketch

SIZE, DIMENSION = 30_000, 161
LABELS = list(range(SIZE))


def clustered(draw, count):
    topics = np.random.default_rng(0).normal(size=(12, DIMENSION))
    return draw.normal(size=(count, 12)) @ topics + draw.normal(size=(count, DIMENSION))


SHAPES = {
    "clustered": clustered,
    "much alike": lambda draw, count: 100 + clustered(draw, count),
    "shapeless": lambda draw, count: draw.normal(size=(count, DIMENSION)),
    "sparse": lambda draw, count: draw.random((count, DIMENSION)) ** 60,
}


@pytest.mark.parametrize("few_is_one_in", [1000, 20_000], ids=["rough guess", "fine guess"])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_large_index_finds_99_in_100_of_the_nearest(shape, few_is_one_in, monkeypatch):
    monkeypatch.setattr(index, "_FEW_IS_ONE_IN", few_is_one_in)
    draw = np.random.default_rng(1)
    vectors, queries = unit(SHAPES[shape](draw, SIZE)), unit(SHAPES[shape](draw, 40))
    built = index.VectorIndex(DIMENSION)
    built.add(LABELS, LABELS, vectors)
    found = [np.isin(np.argsort(vectors @ q)[-20:], built.nearest(q, 20)[0]).mean() for q in queries]
    assert np.mean(found) >= 0.99


def test_vectors_added_or_removed_later_count_at_once():
    vectors = unit(clustered(np.random.default_rng(1), SIZE))
    built, size = index.VectorIndex(DIMENSION), 0
    for end in (25_000, 25_001, 25_002, SIZE):
        built.add(LABELS[size:end], LABELS[size:end], vectors[size:end])
        size = end
        for row in (7, end - 1, end - 100):
            assert built.nearest(vectors[row], 1)[0].tolist() == [row]
    built.keep(list(range(8, SIZE)))
    assert 7 not in built.nearest(vectors[7], 5)[0]
    assert built.nearest(vectors[9], 1)[0].tolist() == [9]


@pytest.mark.parametrize("first", [10, SIZE], ids=["grown", "loaded at once"])
def test_a_large_index_gives_cosines_to_within_two_ten_thousandths(first):
    vectors, built = unit(clustered(np.random.default_rng(1), SIZE)), index.VectorIndex(DIMENSION)
    for part in (slice(first), slice(first, SIZE)):
        built.add(LABELS[part], LABELS[part], vectors[part])
    rows, _, found = built.nearest(vectors[3], 200)
    assert found[0] == pytest.approx(1, abs=1e-6) and np.abs(found - vectors[rows] @ vectors[3]).max() < 2e-4


def test_a_search_among_small_topics_reads_few_vectors_beyond_its_own(monkeypatch):
    draw, read = np.random.default_rng(1), []
    topics = draw.normal(size=(SIZE // 50, 384))
    vectors = unit(topics.repeat(50, axis=0) + 0.6 * draw.normal(size=(SIZE, 384)))
    built = index.VectorIndex(384)
    built.add(LABELS, LABELS, vectors)
    cosines = built._rough_cosines
    monkeypatch.setattr(
        built, "_rough_cosines", lambda rows, query: read.extend(rows) or cosines(rows, query)
    )
    assert sorted(built.nearest(vectors[70], 200, least=0.35)[0]) == list(range(50, 100))
    assert len(read) < SIZE // 10


def test_the_sketch_counts_agreeing_signs():
    half = np.random.default_rng(2).choice([-1, 1], size=(64, sketch.DIMENSIONS_READ))
    vectors = np.vstack([half, -half]).astype(np.float32)
    agreeing = (vectors == vectors[0]).sum(axis=1)
    built = sketch.Sketch.around(vectors, len(vectors))
    built.extend(vectors.__getitem__, len(vectors))
    digits = built.agreement(vectors[0])
    for count in (1, 10, 128):
        expected = np.flatnonzero(agreeing >= np.sort(agreeing)[-count])
        assert sketch.rows_of(sketch.highest(digits, count)).tolist() == expected.tolist()
