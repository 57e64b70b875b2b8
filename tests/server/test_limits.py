"""GraphQL's guards, on MCP and on traces."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphmem import AgentMemory, MemoryConfig
from graphmem.chats.traces.otlp import Request, request_of
from graphmem.server.body_size import has_more_json_values, has_more_protobuf_fields
from tests.server.clients import JSON, Client
from tests.support import spans
from tests.support.chats import CAREFUL, reply, result, user
from tests.support.embedders import WordEmbedder
from tests.support.internals import core_of

PROTOBUF = {"content-type": "application/x-protobuf"}


def tool(api, name, path="/mcp", **arguments):
    call = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": name, "arguments": arguments},
    }
    return api.http.post(path, json=call, headers={"accept": "application/json, text/event-stream"})


def send(api, some, **headers):
    return api.http.post("/v1/traces", content=spans.protobuf(some), headers=PROTOBUF | headers)


@settings(max_examples=60)
@given(st.lists(st.text('[{,"\\a'), min_size=1, max_size=5))
def test_what_is_inside_a_text_counts_as_no_value(texts):
    body = json.dumps(texts).encode()
    assert has_more_json_values(body, len(texts) - 1) and not has_more_json_values(body, len(texts))


def test_protobufs_fields_are_counted_at_every_depth():
    def fields_in(message):
        values = [
            (f, v) for f, held in message.ListFields() for v in (held if hasattr(held, "add") else [held])
        ]
        return sum(1 + (fields_in(value) if field.message_type else 0) for field, value in values)

    request = request_of(spans.request(spans.traced(convention=spans.openinference)))
    body, count = request.SerializeToString(), fields_in(request)
    assert [has_more_protobuf_fields(body, Request.DESCRIPTOR, n) for n in (count - 1, count)] == [
        True,
        False,
    ]


def test_too_many_values_are_refused_on_every_route(mem):
    with Client.of(mem, max_request_values=20) as api:
        replies = [
            api.post('mutation ($m: JSON!) { advise(episode: "e", messages: $m) }', m=CAREFUL),
            tool(api, "advise", episode="e", messages=CAREFUL),
            send(api, spans.traced()),
            api.http.post("/v1/traces", json=spans.request(spans.traced()), headers=JSON),
        ]
    assert [(r.status_code, b"MAX_REQUEST_VALUES" in r.content) for r in replies] == [
        (200, True),
        (413, True),
        (200, True),  # In protobuf, each span is counted alone.
        (413, True),
    ]
    assert mem.policies() == []


def test_a_tools_arguments_have_the_limit_of_nesting(mem):
    with Client.of(mem, max_json_depth=4) as api:
        assert "MAX_JSON_DEPTH" in tool(api, "judge", messages=CAREFUL).text


def test_a_span_with_too_long_an_answer_is_rejected_alone_and_a_long_result_is_no_matter(mem):
    long = "word " * 100
    some = [
        *spans.traced([user("Hi"), reply(long)]),
        *spans.traced([*CAREFUL[:2], result(long), reply()], trace=2),
    ]
    with Client.of(mem, max_text_bytes=400) as api:
        answer = send(api, some)
    assert answer.status_code == 200 and b"MAX_TEXT_BYTES" in answer.content
    assert [episode.id for episode in mem.policy().episodes()] == [spans.trace_id(2)]


@pytest.mark.parametrize("route", ["mcp", "traces"])
def test_one_policy_leaves_room_for_the_others(mem, route, monkeypatch):
    def write(policy):
        if route == "mcp":
            return tool(
                api, "record_chat", f"/mcp?policy={policy}", episode="e", messages=CAREFUL
            ).status_code
        return send(api, spans.traced(), **{"x-graphmem-policy": policy}).status_code

    def slow(batch):
        if batch.policy == "slow":
            entered.set()
            free.wait(30)
        commit(batch)

    entered, free, commit = threading.Event(), threading.Event(), core_of(mem).store.commit
    monkeypatch.setattr(core_of(mem).store, "commit", slow)
    with Client.of(mem, max_requests=2) as api, ThreadPoolExecutor() as threads:
        first = threads.submit(write, "slow")
        entered.wait(30)
        statuses = write("slow"), write("other")
        free.set()
        assert (first.result(), *statuses) == (200, 503, 200)


def test_tools_and_traces_are_timed_and_their_errors_counted(api):
    tool(api, "finish_episode", episode="private", reward=1)
    send(api, spans.traced())
    text = api.http.get("/metrics").text
    for line in ('seconds_count{field="mcp:finish_episode"} 1', '_count{field="traces"} 1', '"NOT_FOUND"} 1'):
        assert line in text
    assert "private" not in text


def test_a_server_whose_file_is_gone_says_so_and_has_exporters_send_again(tmp_path):
    with AgentMemory(MemoryConfig(path=tmp_path / "a.db"), WordEmbedder()) as mem, Client.of(mem) as api:
        assert api.http.get("/readyz").status_code == 200
        (tmp_path / "a.db").unlink()
        ready, sent = api.http.get("/readyz"), send(api, spans.traced())
    assert (ready.status_code, sent.status_code) == (503, 503)
    assert "deleted, moved or replaced" in ready.json()["detail"]
    assert str(tmp_path).encode() not in ready.content + sent.content
