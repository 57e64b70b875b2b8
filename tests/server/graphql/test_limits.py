import itertools
import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from graphmem import Step
from graphmem.report import states
from graphmem.report.listings import walk_within
from tests.server.clients import JSON, RECORD_STEPS
from tests.support.internals import core_of


def hops(count, fields="text"):
    """A query that walks the state graph."""
    return '{ state(text: "s0") {' + "actions { outcomes { state {" * count + fields + "}}}" * count + "} }"


def node_hops(count):
    return '{ reward(id: "0-0") {' + "successors {" * count + "id" + "}" * count + "} }"


def clique(mem, size):
    """Every state leads to every state, and so does the node of each one's self-loop."""
    pairs = list(itertools.product(range(size), repeat=2))
    mem.policy().record_steps(
        Step(f"s{a}", f"to {b}", 1, next_state=f"s{b}", id=f"{a}-{b}", episode=f"{a}-{b}") for a, b in pairs
    )
    for a, b in pairs:
        mem.reward.record_transition(f"{a}-{a}", f"{b}-{b}", "hop")


@pytest.fixture
def calls(mem, monkeypatch):
    """Counts the calls to the store and to `branches`, none of which may be on the event loop."""
    counts, store = Counter(), core_of(mem).store

    def counting(name, call):
        def counted(*arguments, **options):
            if threading.current_thread().name.startswith(("graphmem-request", "MainThread")):
                counts[name] += 1
            else:
                assert threading.current_thread().name.startswith("graphmem-probe")
            return call(*arguments, **options)

        return counted

    for name in dir(store):
        if not name.startswith("_") and name != "close" and callable(getattr(store, name)):
            monkeypatch.setattr(store, name, counting(name, getattr(store, name)))
    monkeypatch.setattr(states, "branches", counting("branches", states.branches))
    return counts


@pytest.mark.parametrize("width", [2, 5])
@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (
            hops(3, "value actions { evidence { id } }"),
            {"saved_table": 1, "changes": 1, "branches": 3, "nodes": 1},
        ),
        (node_hops(3), {"nodes": 1, "walk": 3}),
        (
            "{ policy { episodes { nodes { steps { successors { id } predecessors { id } } } } } }",
            {"head": 1, "saved_table": 1, "changes": 1, "nodes_of_episodes": 1, "walk": 2},
        ),
        (
            '{ rankActions(state: "s0") { evidence { successors { id } } } state(text: "s1") { value } }',
            {"saved_table": 1, "changes": 1, "nodes": 1, "walk": 1},
        ),
    ],
)
def test_store_calls_depend_on_a_querys_depth_and_not_on_its_width(api, mem, calls, query, expected, width):
    clique(mem, width)
    calls.clear()
    assert "errors" not in api.post(query).json()
    assert calls == expected


def test_five_hops_are_answered_and_a_fan_out_is_refused_on_its_first_way_down(api, mem, calls):
    clique(mem, 3)
    assert api.post(hops(5)).text.count('"text"') == 5**5  # Two moves, and a loop's three transitions.
    for query in (hops(10), node_hops(25)):
        calls.clear()
        assert api.error(query)["code"] == "RESULT_TOO_LARGE"
        assert calls.total() < 15


def test_the_budget_counts_the_objects_returned(serving, mem):
    clique(mem, 3)
    for query, objects in (
        (node_hops(2), 1 + 3 + 9),
        ('{ successors(state: "s0", depth: 2) { action } }', 15),
    ):
        assert serving(max_result_nodes=objects)(query)
        assert serving(max_result_nodes=objects - 1).error(query)["code"] == "RESULT_TOO_LARGE"


def test_a_mutation_whose_result_is_too_large_says_that_it_was_stored(serving, mem):
    error = serving(max_result_nodes=2).error(RECORD_STEPS.replace("ids", "rewards { id }"), steps=[STEP] * 2)
    assert "'recordSteps' were stored" in error["message"]
    assert mem.reward.get_policy_summary()["total"] == 2


def test_a_walk_may_spend_its_budget_unevenly(mem):
    ids = mem.policy().record_steps(Step(f"s{i}", "go", episode="e") for i in range(10))
    found = walk_within(core_of(mem), [ids[0], ids[8], ids[9]], "successors", 20, budget=10)
    assert {id: len(nodes) for id, nodes in found.items()} == {ids[0]: 9, ids[8]: 1, ids[9]: 0}
    assert walk_within(core_of(mem), [ids[0], ids[8], ids[9]], "successors", 20, budget=9) is None


def test_long_texts_count_against_the_results_size(serving, mem):
    mem.record_reward("long " * 200, "go", 1, id="n")
    api = serving(max_result_bytes=2000)
    assert api('{ reward(id: "n") { state } }')
    assert api.error('{ reward(id: "n") { state again: state } }')["code"] == "RESULT_TOO_LARGE"


def doubling_fragments(count):
    chain = "".join(f"fragment f{i} on Query {{ ...f{i + 1} ...f{i + 1} }}" for i in range(count))
    return f"{{ ...f0 }} {chain} fragment f{count} on Query {{ __typename }}"


STEP = {"state": "a", "action": "b"}
PAST_LIMITS = [
    ("MAX_QUERY_DEPTH", hops(11), {}),
    ("MAX_QUERY_DEPTH", "{ a " * 5000 + "}" * 5000, {}),
    ("MAX_ALIASES", "{" + " ".join(f"a{i}: __typename" for i in range(101)) + "}", {}),
    ("MAX_QUERY_FIELDS", doubling_fragments(60), {}),
    ("MAX_QUERY_TOKENS", '{ act(state: "a", validActions: [' + '"a" ' * 50_000 + "]) }", {}),
    ("MAX_QUERY_LENGTH", "{ __typename }" + " " * 2**20, {}),
    ("MAX_PAGE_SIZE", "{ valueBackup { states(first: 1001) { nodes { text } } } }", {}),
    ("MAX_TOP_K", '{ search(query: "a", topK: 1001) { id } }', {}),
    ("MAX_TOP_K", '{ experiences(intent: "a", topKSemantic: 1001) { id } }', {}),
    ("MAX_HORIZON", "query ($h: Int) { valueBackup(horizon: $h) { converged } }", {"h": 10_001}),
    ("MAX_DEPTH", '{ successors(state: "a", depth: 1001) { action } }', {}),
    ("MAX_STEPS", '{ plan(state: "a", maxSteps: 1001) { value } }', {}),
    ("MAX_BATCH", RECORD_STEPS, {"steps": [STEP] * 10_001}),
    ("MAX_TEXT_BYTES", RECORD_STEPS, {"steps": [STEP, STEP | {"outcome": "é" * (2**17 + 1)}]}),
    (
        "MAX_JSON_DEPTH",
        RECORD_STEPS,
        {"steps": [STEP | {"context": json.loads('{"a":' * 70 + "1" + "}" * 70)}]},
    ),
    (
        "MAX_TEXT_BYTES",
        'mutation ($m: JSON!) { recordChat(messages: $m, episode: "a") { id } }',
        {"m": [{"role": "user", "content": "hi"}, {"role": "assistant", "content": "a" * (2**18 + 1)}]},
    ),
]


@pytest.mark.parametrize(
    ("setting", "query", "variables"), PAST_LIMITS, ids=[each[0] for each in PAST_LIMITS]
)
def test_a_refusal_names_the_limit(api, mem, setting, query, variables):
    error = api.error(query, **variables)
    assert error["code"] == "LIMIT_EXCEEDED"
    assert f"GRAPHMEM_{setting}." in error["message"]
    assert mem.policies() == []


def test_a_query_too_repetitive_to_validate_is_told_so(api):
    assert "repeats its fields" in api.error("{" + "__typename " * 300 + "}")["message"]


def test_many_fragments_may_ask_for_the_same_fields(api):
    names = [f"f{i}" for i in range(50)]
    fragments = "".join(f"fragment {name} on Query {{ __typename policy {{ name }} }}" for name in names)
    assert "errors" not in api.post("{ ..." + " ...".join(names) + "}" + fragments).json()


def test_what_is_just_within_the_limits_is_stored(serving, mem):
    api, text = serving(max_batch=3), "é" * 2**17
    assert len(api(RECORD_STEPS, steps=[STEP | {"outcome": text}] * 3)["ids"]) == 3
    assert mem.reward.get_top_rewards()[0].outcome == text
    inline = "mutation { recordSteps(steps: [" + '{state: "a", action: "b"}' * 4 + "]) { ids } }"
    assert api.error(inline)["code"] == "LIMIT_EXCEEDED"


def test_a_body_past_the_limit_gets_413_whether_or_not_it_declares_its_size(serving):
    http, body = serving(max_request_bytes=100).http, b'{"query": "{ __typename }"}'
    assert http.post("/graphql", content=body.ljust(100), headers=JSON).status_code == 200
    for content in (body.ljust(101), iter([body, b" " * 100])):
        assert http.post("/graphql", content=content, headers=JSON).status_code == 413


def test_slow_requests_block_no_other_policy_and_overload_gets_503(serving, mem, monkeypatch):
    for name in ("slow", "quick", "third"):
        mem.record_reward("known", "go", 1, policy=name)
    embedding, release, waiting = core_of(mem).embedding, threading.Event(), threading.Semaphore(0)
    embed = embedding.embed

    def slowly(texts):
        waiting.release()
        release.wait(60)
        return embed(texts)

    monkeypatch.setattr(embedding, "embed", slowly)
    api = serving(max_requests=4)

    def ask(policy, state):
        return api.post(f'{{ bestAction(policy: "{policy}", state: "{state}") {{ action }} }}')

    with ThreadPoolExecutor(4) as threads:
        try:
            held = [threads.submit(ask, "slow", "known by now") for _ in range(3)]
            assert all(waiting.acquire(timeout=60) for _ in held)
            assert ask("slow", "known").status_code == 503
            assert ask("quick", "known").json() == {"data": {"bestAction": {"action": "go"}}}
            held.append(threads.submit(ask, "third", "known by now"))
            assert waiting.acquire(timeout=60)
            refusal = ask("quick", "known")
            assert (refusal.status_code, refusal.headers["retry-after"]) == (503, "1")
            assert [api.http.get(path).status_code for path in ("/healthz", "/readyz", "/metrics")] == [
                200
            ] * 3
        finally:
            release.set()
    assert [each.result().status_code for each in held] == [200] * 4
    assert ask("slow", "known").status_code == 200
