"""Whatever a file holds, it is read faithfully or refused with a `GraphmemError`."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphmem import InvalidInputError
from tests.support.logs import json_lines, read

ROW = '"state": "s", "action": "a", "reward": 1'
SHAPES = {"a list": "[{%s}]", "a wrapper": '{"steps": [{%s}]}', "lines": "{%s}\n{" + ROW + "}"}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "value",
    ["9" * 5000, "1e99999999999999999999", '"a\\ud800b"', "[" * 150 + "]" * 150, "[" * 200_000],
    ids=["a huge integer", "a huge exponent", "a lone surrogate", "deep", "endlessly deep"],
)
def test_json_that_cannot_be_stored_is_refused_with_its_row(shape, value):
    with pytest.raises(InvalidInputError, match="row 1"):
        read(SHAPES[shape] % f'{ROW}, "extra": {value}')


def test_a_table_may_have_many_columns():
    names = [f"c{number}" for number in range(20_000)]
    (node,) = read(f"state,action,reward,{','.join(names)}\ns,a,1,{','.join(names)}\n")
    assert list(node.context) == names


FIELDS = [
    "reward",
    "id",
    "episode",
    "done",
    "created_at",
    "valid_actions",
    "context",
    "state_key",
    "next_state",
]
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.integers()
    | st.text("0129 .,:/+-eT[]{}'\0\ud800²٣", max_size=12),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=3,
)


@settings(max_examples=150)
@given(st.dictionaries(st.sampled_from(FIELDS), VALUES, max_size=2))
def test_any_value_in_any_field_is_read_or_refused(fields):
    with contextlib.suppress(InvalidInputError):
        rows = [{"state": "s", "action": "a", "reward": 1} | fields]
        assert [(node.state, node.action) for node in read(json_lines(rows))] == [("s", "a")]
