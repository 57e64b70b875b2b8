import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from graphmem.engine.runtime.columns import Columns


@given(st.lists(st.tuples(st.integers(0, 3), st.lists(st.integers(0, 99), max_size=4)), max_size=12))
def test_columns_read_at_any_mark_as_they_were_then(changes):
    columns, moments = Columns(n=np.int64), []
    columns.append(1)
    for time, (added, places) in enumerate(changes, 1):
        moments.append((columns.mark(), columns["n"].tolist()))
        columns.append(added, n=time)
        columns.overwrite(np.array(places, np.int64) % columns.size, n=-time)
    moments.append((columns.mark(), columns["n"].tolist()))
    assert [columns.at(mark)["n"].tolist() for mark, _ in moments] == [then for _, then in moments]


def test_a_very_old_mark_can_be_read_and_dropped():
    columns = Columns(n=np.int64)
    row = columns.append(1)
    mark = columns.mark()
    for value in range(1, 50_000):
        columns.overwrite(row, n=value)
    assert columns.at(mark)["n"].tolist() == [0]
    del mark
    assert columns["n"].tolist() == [49_999]
