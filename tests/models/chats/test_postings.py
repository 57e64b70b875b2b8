import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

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
