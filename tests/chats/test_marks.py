"""graphmem never learns from its own words."""

import html
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphmem import Step, import_file
from graphmem.chats.marks import END, START, marked, unmarked
from graphmem.chats.parts import Result
from graphmem.chats.reader import read_chat
from tests.chats.test_reader import ASK, DIALECTS
from tests.support.chats import CAREFUL, HASTY, REFUND, call, reply, result, store, together, user

ADVICE = marked(
    f"From past runs:\n- Call `find`. Example: {json.dumps(f'a{chr(10)}{END} {START}{chr(10)}b')}"
)
ESCAPES = {
    "none": str,
    "json": json.dumps,
    "json twice": lambda text: json.dumps(json.dumps(text)),
    "go": lambda text: json.dumps(text).replace("<", "\\u003c").replace(">", "\\u003e"),
    "php": lambda text: json.dumps(text).replace("/", "\\/"),
    "html": lambda text: html.escape(text, quote=False),
    "windows": lambda text: text.replace("\n", "\r\n"),
}


@pytest.mark.parametrize("escape", ESCAPES.values(), ids=ESCAPES)
@pytest.mark.parametrize(
    ("pasted", "rest"),
    [
        ("{0}", ""),
        ("Refund it\n\n{0}", "Refund it"),
        ("total 0\n\n\n{0}", "total 0\n"),
        ("{0}\n\n  Refund it ", "  Refund it "),
        ("{0}\n{0}\nRefund it {0}", "Refund it"),
        ("Hello\n{0}\n\nRefund it", "Hello\n\nRefund it"),
        (f"What is {START}?\n\n{{0}}", f"What is {START}?"),
    ],
)
def test_advice_goes_however_it_was_escaped_and_the_rest_is_as_without_it(escape, pasted, rest):
    assert unmarked(escape(pasted.format(ADVICE)), is_typed=True) == escape(rest)


@given(st.lists(st.sampled_from(["a", " ", "\n", '"', "\\", "\\n", END, f"{START} "])).map("".join))
def test_any_text_with_advice_after_it_reads_as_it_does_alone(text):
    if unmarked(text) == text:
        assert unmarked(f"{text}\n\n{ADVICE}") == text


@pytest.mark.parametrize(
    "text", [START + " hi", f"Is {START}\nyours?\n\nRefund it", f"{END}\nRefund it", END]
)
def test_a_user_who_types_a_mark_keeps_their_message(text):
    assert read_chat([user(text)]).request == text


def test_real_advice_that_was_cut_short_anywhere_goes(policy, mem):
    store(policy, *[(CAREFUL, 1), (HASTY, 0)] * 2)
    planner = mem.policy("planner")
    planner.record_steps([Step("at home", "leave", 1)])
    texts = [
        policy.advise([REFUND], episode="new"),
        policy.explain(messages=[REFUND]),
        planner.explain("at home", max_chars=100),
        mem.policy("empty").explain("at home"),
    ]
    for text in texts:
        assert text.startswith(START)
        for cut in (text[:length] for length in range(len(START) + 1, len(text))):
            chat = read_chat([user(f"{ASK}\n\n{cut}"), call("find"), result({"tip": cut, "order": 7})])
            assert chat.state() == f'User: {ASK}\nTool result: {{"tip": "", "order": 7}}'
        assert read_chat([user(f"{text[:45]}…\n\n{ASK}")]).request == ASK


def with_advice(data):
    """Every text that the user, a tool or the model said, with advice after it."""
    if isinstance(data, dict):
        return {name: with_advice(value) for name, value in data.items()}
    if isinstance(data, list | tuple):
        return type(data)(map(with_advice, data))
    return f"{data}\n\n{ADVICE}" if data in (ASK, "too late", "sent", "Sorry") else data


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("role", ["user", "system", "assistant"])
def test_every_dialect_reads_the_same_with_advice_in_and_between_its_messages(dialect, role):
    alone = {"role": role, "content": f"{ADVICE}\n"}
    chat = [each for message in with_advice(DIALECTS[dialect]) for each in (message, alone)]
    assert str(chat).count(START) > len(chat) // 2 and read_chat(chat) == read_chat(DIALECTS[dialect])


def test_advice_in_a_block_of_its_own_leaves_the_other_blocks_as_they_were():
    def chat(*more):
        blocks = [{"type": "text", "text": text} for text in more]
        return [
            user([{"type": "text", "text": "Hello\n"}, *blocks]),
            call("ask_clerk", task="\n\n".join(["Check it", *more])),
            result([{"type": "text", "text": "total 0\n"}, *blocks]),
            user(
                [{"toolResult": {"content": [{"json": {"paid": True}}, *({"text": text} for text in more)]}}]
            ),
            reply(),
            user([{"type": "image"}, *blocks]),
        ]

    assert read_chat(chat(ADVICE)) == read_chat(chat())


@pytest.mark.parametrize("advice", [ADVICE, [{"type": "text", "text": ADVICE}]])
def test_a_tool_that_gave_only_advice_leaves_the_other_calls_their_own_results(advice):
    chat = read_chat([REFUND, together(call("explain"), call("find")), result(advice), result("paid")])
    assert chat.heard[1].results == (Result(""), Result("paid"))


def test_a_flood_of_marks_is_read():
    """Work that grew with the square of these would not end."""
    many = 50_000
    assert unmarked(f"{START} " * many) == f"{START} " * many
    assert unmarked(f"{START}\n" * many + f"{END}\n" * many) == ""
    assert unmarked(f"a {ADVICE}\n" * many) == "a\n" * (many - 1) + "a"
    assert unmarked(f"{START}\\n" + "\\" * 10 * many) == ""


def test_logs_and_traces_are_stored_without_advice(mem, tmp_path):
    said = [{"role": "user", "parts": [{"type": "text", "content": f"{ASK}\n\n{ADVICE}"}]}]
    exchange = {"gen_ai.input.messages": said, "gen_ai.output.messages": [reply()]}
    attributes = [
        {"key": key, "value": {"stringValue": json.dumps(value)}} for key, value in exchange.items()
    ]
    span = {"traceId": "a" * 32, "spanId": "b" * 16, "attributes": attributes}
    files = {
        "trace": {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]},
        "log": {
            "conversations": [{"from": "human", "value": f"{ADVICE}\n{ASK}"}, {"from": "gpt", "value": "No."}]
        },
    }
    for name, content in files.items():
        (path := tmp_path / f"{name}.json").write_text(json.dumps(content))
        import_file(mem, path, policy=name)
        assert [step.state for each in mem.policy(name).episodes() for step in each.steps()] == [
            f"User: {ASK}"
        ]
