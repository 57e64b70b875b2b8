import json

from graphmem import AgentMemory, MemoryConfig, Step, export_file, import_file, steps_from_messages
from tests.support.chats import actions, call, reply, result, user
from tests.support.embedders import WordEmbedder

PASSWORD = "madeUpValue2041"
LOG_IN = [
    user("Log me in"),
    reply("What should I type?"),
    user(f"Type {PASSWORD} please"),
    reply(f"I will type {PASSWORD}. Now?"),
    user("Yes"),
    call("log_in", password=PASSWORD),
    result(),
    reply(),
]


def exported(mem, tmp_path):
    export_file(mem, path := tmp_path / "export.jsonl")
    text = path.read_text()
    path.unlink()
    return text


def turn_by_turn(policy, chat, episode="a", **keywords):
    for end, message in enumerate(chat):
        if message["role"] == "assistant":
            policy.advise(chat[:end], episode=episode, **keywords)
    return policy.record_chat(chat, episode=episode, reward=1, **keywords)


def texts(episode):
    return [(step.state, step.context) for step in episode.steps()]


def test_a_password_that_is_named_turns_later_is_stored_as_if_the_chat_came_whole(mem, policy, tmp_path):
    whole = mem.policy("whole").record_chat(LOG_IN, episode="a")
    assert texts(turn_by_turn(policy, LOG_IN)) == texts(whole)
    assert whole.steps()[1].state == "User: Type [secret] please"
    assert PASSWORD not in exported(mem, tmp_path)
    assert set(mem._core.store.vectors("default", "state")[0]) <= {
        node.state_id for node in mem._core.store.nodes_of_episodes("default", ["a"])
    }


def test_that_password_is_wiped_from_the_file(tmp_path):
    with AgentMemory(MemoryConfig(path=tmp_path / "a.db"), WordEmbedder()) as mem:
        turn_by_turn(mem.policy(), LOG_IN)
    assert PASSWORD.encode() not in b"".join(path.read_bytes() for path in tmp_path.iterdir())


def test_a_chat_whose_first_message_lost_a_password_is_still_known_when_it_comes_again(policy):
    chat = [user(f"Log in with {PASSWORD}"), *LOG_IN[3:]]
    ids = [step.id for step in turn_by_turn(policy, chat).steps()]
    steps = policy.record_chat(chat, episode="a").steps()
    assert ([step.id for step in steps], steps[-1].final_reward) == (ids, 1)


def test_the_start_of_a_password_that_a_cut_left_is_hidden_too(mem, policy, tmp_path):
    turn_by_turn(policy, [user("x" * 290 + f" {PASSWORD}"), reply("Now?"), *LOG_IN[4:]])
    assert PASSWORD[:9] not in exported(mem, tmp_path)


def test_an_answer_to_the_question_for_a_password_is_never_stored(mem, policy, tmp_path):
    policy.advise([user("Log me in"), reply("What is your password?"), user(PASSWORD)], episode="a")
    assert PASSWORD not in exported(mem, tmp_path)


def test_a_password_from_deep_in_an_old_result_is_hidden_where_it_is_used(mem, policy, tmp_path):
    settings = "# A setting.\n" * 400 + f"DB_PASSWORD={PASSWORD}"
    waiting = [message for n in range(12) for message in (call("wait", n=n), result())]
    chat = [
        user("Deploy"),
        call("read"),
        result(settings),
        *waiting,
        call("bash", command=f"dbtool {PASSWORD}"),
    ]
    assert turn_by_turn(policy, chat).steps()[-1].context == {"arguments": {"command": "dbtool [secret]"}}


def test_a_log_that_is_imported_again_longer_loses_the_password_that_it_now_names(mem, policy, tmp_path):
    for end in (4, len(LOG_IN)):
        (log := tmp_path / "log.jsonl").write_text(json.dumps({"id": "a", "messages": LOG_IN[:end]}))
        import_file(mem, log)
    assert actions(policy.episode("a")) == ["respond", "respond", "log_in", "respond"]
    assert policy.count_episodes() == 1
    assert PASSWORD not in exported(mem, tmp_path)


def test_a_later_span_takes_the_password_out_of_the_earlier_ones(mem, policy, tmp_path):
    def otel(message):
        parts = [{"type": "text", "content": message["content"]}] if "content" in message else []
        parts += [{"type": "tool_call", **each["function"]} for each in message.get("tool_calls", ())]
        return {"role": message["role"], "parts": parts}

    for end in (1, 3, 5):
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.conversation.id": "a",
            "gen_ai.input.messages": json.dumps(list(map(otel, LOG_IN[:end]))),
            "gen_ai.output.messages": json.dumps([otel(LOG_IN[end])]),
        }
        span = {"traceId": "a" * 32, "spanId": f"{end:016}", "startTimeUnixNano": end * 10**9}
        span["attributes"] = [
            {"key": key, "value": {"stringValue": text}} for key, text in attributes.items()
        ]
        mem.record_traces({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})
    assert actions(policy.episode("a")) == ["respond", "respond", "log_in"]
    assert PASSWORD not in exported(mem, tmp_path)


def test_a_chat_that_comes_as_steps_loses_its_credentials_and_may_be_sent_again(mem, policy, tmp_path):
    steps = steps_from_messages(LOG_IN, 1, episode="a")
    for number, step in enumerate(steps):
        step.id = str(number)
    assert policy.record_steps(steps) == policy.record_steps(steps)
    assert [step.id for step in policy.record_chat(LOG_IN, episode="a").steps()] == ["0", "1", "2", "3"]
    assert PASSWORD not in exported(mem, tmp_path)


def test_a_planners_state_is_stored_as_it_is_given(policy):
    policy.record_steps([Step("token: 3", "move", episode="a")])
    assert policy.episode("a").steps()[0].state == "token: 3"
