import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphmem.models.chats import postings as postings_module
from graphmem.models.chats.postings import Postings

SETS = st.sets(st.sampled_from([0, 1, 2, 3, 2**31, 2**32 - 1]))


@settings(max_examples=50)
@given(st.lists(st.lists(SETS, max_size=4), max_size=6), SETS)
def test_cosines_are_exact_however_the_sets_were_added(batches, asked):
    postings = Postings()
    for batch in batches:
        postings.add(batch)
    expected = [len(each & asked) / (len(each) * len(asked) or 1) ** 0.5 for b in batches for each in b]
    assert postings.cosines(asked).all().tolist() == pytest.approx(expected)


def drawn(seed, monkeypatch):
    """Postings in several segments, with common and rare tokens; their sets; and tokens to ask for."""
    monkeypatch.setattr(postings_module, "_SMALL", 8)
    monkeypatch.setattr(postings_module, "_FEW_SETS", 3)
    draw, postings, sets = random.Random(seed), Postings(), []

    def some():
        # Half differ from another token only in their high bits.
        return {int(draw.expovariate(0.1)) + draw.choice([0, 2**16]) for _ in range(draw.randrange(9))}

    for size in (70, 20, 0, 1, 5, 30, 1, 9, 2):
        sets += (batch := [some() for _ in range(size)])
        postings.add(batch)
        postings.cosines(some())  # What this caches must not outlive a merge.
    return postings, sets, [set(), {2**31}, *(some() for _ in range(6))]


@pytest.mark.parametrize("seed", range(4))
def test_cosines_that_skip_the_first_sets_equal_the_full_ones_however_they_are_read(seed, monkeypatch):
    postings, sets, questions = drawn(seed, monkeypatch)
    some = np.random.default_rng(seed).integers(len(sets), size=30)
    for asked in questions:
        full = postings.cosines(asked).all()
        assert full == pytest.approx([len(s & asked) / (len(s) * len(asked) or 1) ** 0.5 for s in sets])
        for first in (1, 8, 43, 70, 99, len(sets)):
            lazy = postings.cosines(asked, first)
            assert lazy.take(5) == full[5] and lazy.take(some).tolist() == full[some].tolist()
            assert lazy.all().tolist() == full.tolist()


def test_skipped_cosines_can_be_fixed_and_read_after_the_index_has_grown():
    (postings := Postings()).add([{1}, {1, 2, 3, 4}, {5}])
    lazy = postings.cosines({1}, first=3)
    lazy.fix(0, 0.25)
    postings.add([{1}] * 50)
    assert lazy.all().tolist() == [0.25, 0.5, 0]


@pytest.mark.parametrize("seed", range(4))
def test_the_nearest_by_rarest_share_the_most_for_their_size_and_the_latest_win_a_tie(seed, monkeypatch):
    postings, sets, questions = drawn(seed, monkeypatch)
    for asked in questions:
        scores = [(round(len(s & asked) / len(s) ** 0.5, 9), n) for n, s in enumerate(sets) if s & asked]
        for limit in (1, 7, 1000):
            expected = [number for _, number in sorted(scores)[-limit:]]
            assert sorted(postings.nearest_by_rarest(asked, limit).tolist()) == sorted(expected)


def test_a_search_by_the_rarest_tokens_reads_only_so_many_entries(monkeypatch):
    monkeypatch.setattr(postings_module, "_RAREST_ENTRIES", 5)
    (postings := Postings()).add([{1, 7, 8, 9}, {1, 2}, *[{1}] * 20])
    assert sorted(postings.nearest_by_rarest({1, 2, 7, 99}, 10).tolist()) == [0, 1]
    assert sorted(postings.nearest_by_rarest({1}, 10).tolist()) == [17, 18, 19, 20, 21]
