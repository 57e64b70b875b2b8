import json
from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from graphmem.files.containers import json_values
from graphmem.files.containers.source import open_source
from tests.support.logs import stream

VALUES = st.recursive(
    st.none() | st.booleans() | st.floats(allow_nan=False) | st.integers() | st.text(max_size=30),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)
WRAPPED = json_values.Nesting(lambda before, key, first: key == "rows", lambda *_: False, lambda *_: False)


@given(st.lists(VALUES, min_size=1, max_size=4), VALUES, st.integers(1, 9), st.sampled_from([None, 1]))
def test_rows_are_what_the_whole_file_parses_to_wherever_its_blocks_end(rows, other, block, indent):
    text = json.dumps({"before": other, "rows": rows, "after": other}, indent=indent)
    with mock.patch.object(json_values, "_BLOCK", block), open_source(stream(text), "utf-8", print) as source:
        assert [row.content for row in json_values.json_values(source, WRAPPED)] == rows
