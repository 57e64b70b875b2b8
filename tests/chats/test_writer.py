import json

from hypothesis import given
from hypothesis import strategies as st

from graphmem.chats.reader import read_chat
from graphmem.chats.writer import messages_of

texts = st.sampled_from(["", " ", "5", '"5"', "null", "{broken", '{"a": NaN}', "é \ud83d"])
data = st.recursive(
    texts | st.none() | st.floats(),
    lambda inner: st.lists(inner) | st.dictionaries(texts, inner),
    max_leaves=3,
)
calls = st.fixed_dictionaries({"name": st.sampled_from("ab"), "arguments": data, "id": st.none() | texts})
messages = st.one_of(
    st.fixed_dictionaries({"role": st.sampled_from(["user", "system"]), "content": texts}),
    st.fixed_dictionaries({"role": st.just("tool"), "content": data, "is_error": st.booleans()}),
    st.fixed_dictionaries(
        {"role": st.just("assistant"), "content": texts, "tool_calls": st.lists(calls, max_size=2)}
    ),
    calls.map(lambda call: {"type": "function_call", **call}),
)


@given(st.lists(messages, max_size=6))
def test_a_chat_that_was_written_and_sent_reads_the_same(messages):
    chat = read_chat(messages)
    assert read_chat(json.loads(json.dumps(list(messages_of(chat)), allow_nan=False))) == chat
