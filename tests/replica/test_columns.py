import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from graphmem.replica.columns import Columns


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


def test_rows_are_found_by_value_whatever_was_added_or_overwritten_since_the_index():
    draw, columns = np.random.default_rng(0), Columns(n=np.int64)
    columns.append(5000, n=draw.integers(900, size=5000))
    for _ in range(60):
        columns.append(50, n=draw.integers(1000, size=50))
        columns.overwrite(draw.choice(columns.size, 20, replace=False), n=draw.integers(1000, size=20))
        wanted = draw.integers(1000, size=draw.integers(6))
        assert columns.where("n", wanted).tolist() == np.flatnonzero(np.isin(columns["n"], wanted)).tolist()


def test_a_lent_column_never_changes():
    columns = Columns(n=np.int64)
    row = columns.append(16, n=1)[:1]
    mark = columns.mark()
    columns.append(1, n=2)
    lent = columns.at(mark).lend("n")
    columns.overwrite(row, n=3)
    assert lent.tolist() == [1] * 16 and columns["n"][0] == 3
