from types import SimpleNamespace

import pytest

from graphmem import InvalidInputError, state_from_messages, steps_from_messages


def says(role, content):
    return {"role": role, "content": content}


def calls(*named):
    tool_calls = [{"type": "function", "function": {"name": name, "arguments": text}} for name, text in named]
    return {"role": "assistant", "content": None, "tool_calls": tool_calls}


OPENAI = [
    says("system", "Be kind"),
    says("user", "Cancel order 3"),
    calls(("cancel", '{"order": 3}')),
    says("tool", "cancelled"),
    says("assistant", "Done"),
    says("user", "Thanks"),
    says("assistant", "Bye"),
]
ANTHROPIC = [
    says("user", [{"type": "text", "text": "Cancel order 3"}]),
    says(
        "assistant",
        [
            {"type": "thinking", "thinking": "Hm"},
            {"type": "tool_use", "name": "cancel", "input": {"order": 3}},
        ],
    ),
    says("user", [{"type": "tool_result", "content": [{"type": "text", "text": "cancelled"}]}]),
    says("assistant", [{"type": "text", "text": "Done"}]),
    says("user", "Thanks"),
    says("assistant", "Bye"),
]


@pytest.mark.parametrize("messages", [OPENAI, ANTHROPIC])
def test_each_assistant_turn_is_a_step_and_the_last_one_earns_the_reward(messages):
    steps = steps_from_messages(messages, 0.5, episode="e")
    assert [(s.state, s.action, s.reward, s.terminated, s.context, s.episode) for s in steps] == [
        ("User: Cancel order 3", "cancel", 0, False, {"arguments": {"order": 3}}, "e"),
        ("User: Cancel order 3\nTool result: cancelled", "respond", 0, False, {"reply": "Done"}, "e"),
        ("User: Thanks\nTool result: cancelled", "respond", 0.5, True, {"reply": "Bye"}, "e"),
    ]


def test_a_live_agent_asks_in_the_words_that_were_imported():
    asked = [state_from_messages(OPENAI[:turn]) for turn in (2, 4, 6)]
    assert asked == [step.state for step in steps_from_messages(OPENAI, 1)]


def test_each_part_of_a_state_is_cut_at_300_characters():
    state = state_from_messages([says("user", "u" * 301), says("tool", "t" * 301)])
    assert state == f"User: {'u' * 300}\nTool result: {'t' * 300}"


def test_a_result_that_was_logged_as_data_is_read_as_json():
    assert state_from_messages([says("user", "a"), says("tool", {"n": 1})]).endswith('result: {"n": 1}')


def test_parallel_calls_are_one_step_whatever_their_order():
    (step,) = steps_from_messages([says("user", "a"), calls(("y", "{}"), ("x", "[1]"), ("y", ""))], 1)
    assert step.action == "x + y"
    assert [(call["name"], call["arguments"]) for call in step.context["arguments"]] == [
        ("y", {}),
        ("x", [1]),
        ("y", {}),
    ]


@pytest.mark.parametrize("arguments", ['{"a": ', '{"a": NaN}', '"\\ud800"', "[" * 5000], ids=range(4))
def test_arguments_that_are_not_storable_json_are_kept_as_text(policy, arguments):
    steps = steps_from_messages([says("user", "a"), calls(("x", arguments))], 1, episode="e")
    policy.record_steps(steps)
    assert policy.episode("e").steps()[0].context == {"arguments": arguments}


def test_another_state_function_gets_the_messages_before_each_turn():
    steps = steps_from_messages(OPENAI, 1, state=lambda before: f"{len(before)} messages")
    assert [step.state for step in steps] == ["2 messages", "4 messages", "6 messages"]


def test_the_objects_of_an_sdk_are_read_like_dicts():
    objects = [SimpleNamespace(model_dump=message.copy) for message in OPENAI]
    assert steps_from_messages(objects, 1, episode="e") == steps_from_messages(OPENAI, 1, episode="e")


@pytest.mark.parametrize(
    ("messages", "named"),
    [
        ("hello", "a list"),
        (["hello"], r"messages\[0\]"),
        ([says("user", "a"), says("bot", "b")], r"messages\[1\].role"),
        ([says("user", 3)], "content"),
        ([{"role": "assistant", "tool_calls": [{"function": {}}]}], "with a name"),
    ],
)
def test_a_malformed_chat_is_refused_at_its_place(messages, named):
    with pytest.raises(InvalidInputError, match=named):
        steps_from_messages(messages, 1)
