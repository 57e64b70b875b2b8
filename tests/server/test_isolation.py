"""A tenant's token reaches its own store and nothing else. Routes, fields and tools are found by looking."""

import contextlib
import json
import re
from unittest import mock

import pytest

from benchmarks.service.inputs import MCP, Inputs
from graphmem import AgentMemory, Step
from graphmem.server.graphql.schema import schema
from tests.server.clients import JSON
from tests.server.tenancy import METRICS_TOKEN, bearer, in_files, serving_tenants, tenant
from tests.support import spans
from tests.support.chats import call, reply, result, store, user
from tests.support.embedders import WordEmbedder
from tests.support.internals import core_of
from tests.support.logs import exported
from tests.support.stores import fresh_config

# Any other route must refuse a caller with no token.
PUBLIC = {"/", "/explorer/{name:path}", "/healthz", "/readyz"}
ASK = '{ policies { name } bestAction(state: "disk is full") { action } }'
FEEDBACK = """mutation { feedback(ids: ["lesson"], reward: 1, requestId: "same") { id } }"""
PROTOBUF = {"content-type": "application/x-protobuf"}


def fill(config, word):
    """Both tenants use the same names and ids, and a word of their own in all that they store."""
    with AgentMemory(config, WordEmbedder()) as memory:
        for policy in ("default", "robot", word):
            memory.policy(policy).record_steps([Step("disk is full", f"call {word}", 1, episode="walk-0")])
        store(
            memory.policy("shop"), *[([user(f"refund {word}"), call(word), result(word), reply(word)], 1)] * 3
        )
        memory.experience.write("refund", f"ask {word}", id="lesson")


@pytest.fixture
def served(config, tmp_path):
    with fresh_config("arango" if config.arango else "sqlite", tmp_path) as other:
        fill(config, "aberdeen")
        fill(other, "zanzibar")
        with serving_tenants([tenant("aberdeen", config), tenant("zanzibar", other)]) as served:
            yield served


def rpc(method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})


# What is sent to every route. If a new route answers none of them, add one that it does answer.
PROBES = [
    {"params": {"query": ASK}},
    {"content": json.dumps({"query": ASK}), "headers": JSON},
    {"content": rpc("tools/call", name="get_advice", arguments={"state": "disk is full"}), "headers": MCP},
    {"content": spans.protobuf(spans.traced(session="same")), "headers": PROTOBUF},
]


def probe_routes(api, headers):
    """The responses of each route, to each method and probe."""
    answers = {}
    for route in api.http.app.routes:
        path = re.sub(r"\{.*?\}", "app.js", route.path)
        answers[route.path] = [
            api.http.request(method, path, **probe | {"headers": probe.get("headers", {}) | headers})
            for method in sorted(route.methods)
            for probe in PROBES
        ]
    return answers


def try_fields_and_tools(api, headers):
    inputs, answers = Inputs(0), []
    tools = api.http.post("/mcp", content=rpc("tools/list"), headers=MCP | headers).json()["result"]["tools"]
    for tool in tools:
        body = rpc("tools/call", name=tool["name"], arguments=inputs.of_tool(tool))
        answers.append(api.http.post("/mcp", content=body, headers=MCP | headers))
    for operation, root in (("query", schema.query_type), ("mutation", schema.mutation_type)):
        for name in root.fields:
            query, variables = inputs.query(operation, root, name)
            answers.append(api.post(query, headers, **variables))
    return answers


@contextlib.contextmanager
def watching(memory):
    """Gives a list that gets the name of each call to the memory's store."""
    store, calls = core_of(memory).store, []
    with contextlib.ExitStack() as patches:
        for name in (name for name in dir(store) if callable(getattr(store, name)) and name[0] != "_"):

            def noting(*arguments, name=name, method=getattr(store, name), **keywords):  # noqa: B008
                calls.append(name)
                return method(*arguments, **keywords)

            patches.enter_context(mock.patch.object(store, name, noting))
        yield calls


def test_on_every_route_a_token_reads_and_changes_nothing_of_another_tenant(served):
    api, stores = served
    # The other tenant goes first, with the very same requests, so that any shared cache holds its answers.
    theirs = probe_routes(api, bearer("zanzibar"))
    for path in ("/graphql", "/mcp", "/metrics"):
        assert any(b"zanzibar" in answer.content for answer in theirs[path])
    with stores.using("zanzibar") as other:
        before = exported(other.memory).splitlines()[1:]
        with watching(other.memory) as calls:
            ours = probe_routes(api, bearer("aberdeen"))
            answers = [answer for some in ours.values() for answer in some]
            answers += try_fields_and_tools(api, bearer("aberdeen"))
        assert calls == []
        assert exported(other.memory).splitlines()[1:] == before
    assert [answer.url for answer in answers if "zanzibar" in f"{answer.text} {answer.headers}"] == []
    assert [path for path, some in ours.items() if not any(answer.is_success for answer in some)] == []


@pytest.mark.parametrize("token", [None, "writes-for-nobody", METRICS_TOKEN])
def test_on_every_route_a_caller_who_is_no_tenant_reaches_no_store(tmp_path, token):
    with serving_tenants(in_files(tmp_path, "aberdeen", "zanzibar")) as (api, _):
        answers = probe_routes(api, {"authorization": f"Bearer {token}"} if token else {})
    guarded = answers.keys() - PUBLIC - ({"/metrics"} if token == METRICS_TOKEN else set())
    assert {answer.status_code for path in guarded for answer in answers[path]} == {401}
    assert list(tmp_path.iterdir()) == []


def test_on_every_route_a_read_token_changes_nothing(served):
    api, stores = served
    with stores.using("aberdeen") as own:
        before = own.memory.list_policies()
        answers = probe_routes(api, bearer("aberdeen", "reads"))
        assert own.memory.list_policies() == before
    assert any(b"call aberdeen" in answer.content for answer in answers["/graphql"])


def test_one_tenants_request_id_and_snapshot_mean_nothing_to_another(served):
    api, stores = served
    for name in ("zanzibar", "aberdeen"):
        assert "errors" not in api.post(FEEDBACK, bearer(name)).json()
        with stores.using(name) as own:
            assert own.memory.experience.retrieve("refund")[0].uses == 1
    with stores.using("zanzibar") as other:
        held = other.snapshots.hold(other.memory.policy().snapshot())
    query = 'query ($held: ID) { bestAction(state: "disk is full", snapshot: $held) { action } }'
    assert "call zanzibar" in api.post(query, bearer("zanzibar"), held=held).text
    assert "zanzibar" not in api.post(query, bearer("aberdeen"), held=held).text


def test_a_tenant_sees_only_its_own_figures_and_the_operator_sees_all(served):
    api, _ = served
    for name in ("aberdeen", "zanzibar", "zanzibar"):
        api.post(ASK, bearer(name))
    own = api.http.get("/metrics", headers=bearer("aberdeen", "reads")).text
    assert all('tenant="aberdeen"' in line for line in own.splitlines() if not line.startswith("#"))
    assert 'graphmem_policies{tenant="aberdeen"} 5.0' in own
    every = api.http.get("/metrics", headers={"authorization": f"Bearer {METRICS_TOKEN}"}).text
    assert 'graphmem_requests_total{route="/graphql",status="200",tenant="zanzibar"} 2.0' in every
    assert "graphmem_open_stores 2.0" in every


def test_a_caller_is_told_its_own_tenant_and_whether_it_may_write(tmp_path, serving):
    query = "{ caller { tenant mayWrite } }"
    assert serving()(query) == {"tenant": None, "mayWrite": True}
    with serving_tenants(in_files(tmp_path, "acme", "zenith")) as (api, _):
        for name, right in [("acme", "writes"), ("zenith", "reads")]:
            posted = api.post(query, bearer(name, right))
            got = api.http.get("/graphql", params={"query": query}, headers=bearer(name, right))
            expected = {"caller": {"tenant": name, "mayWrite": right == "writes"}}
            assert posted.json()["data"] == got.json()["data"] == expected
