"""Whatever is sent gets an error with a code or is stored faithfully, and the policy stays readable."""

import json

import graphql
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphmem.server.graphql.schema import schema
from tests.server.clients import JSON, RECORD_STEPS, RUNBOOK

ODD_TEXTS = ["", " ", "\0", "a\0b", "\ud800", "a\udfffb", "😀", "'\"\\%/", "\r\n", "e\u0301", "x" * 1100]
ODD_NUMBERS = [0, -1, 2**31 - 1, 2**31, 10**400, 1e100, -1e100, 1.7e308, 5e-324, float("inf"), float("nan")]
ODD_TIMES = ["0001-01-01T00:00+23:00", "9999-12-31T23:59:59-23:00", "0001-01-01", "9999-12-31", "2026-02-30"]

texts = st.sampled_from(ODD_TEXTS) | st.text(max_size=10)
numbers = st.sampled_from(ODD_NUMBERS) | st.floats() | st.integers()
keys = texts | st.sampled_from(["role", "content", "tool_calls", "type"])
anything = st.recursive(
    st.none() | st.booleans() | numbers | texts | st.sampled_from(["user", "assistant", "tool"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=6,
)

USUAL = {
    "String": st.sampled_from(["default", "disk is full", "restart"]),
    "ID": st.sampled_from(["c0", "h1", "hasty", "new"]),
    "Int": st.integers(1, 3),
    "Float": st.sampled_from([0.5, 1]),
    "Boolean": st.booleans(),
    **{
        name: st.sampled_from(list(kind.values))
        for name, kind in schema.type_map.items()
        if graphql.is_enum_type(kind)
    },
    "JSON": st.sampled_from(
        [{"customer": "acme"}, [{"role": "user", "content": "disk"}, {"role": "assistant"}]]
    ),
    "DateTime": st.sampled_from(ODD_TIMES),
}
ODD = {"String": texts, "ID": texts, "Int": numbers, "Float": numbers}


def values_of(kind):
    """Mostly of the right type, so that they get past graphql-core and reach the memory."""
    kind = graphql.get_nullable_type(kind)
    if graphql.is_list_type(kind):
        return st.lists(values_of(kind.of_type), max_size=3)
    if graphql.is_input_object_type(kind):
        return inputs_of(kind.fields)
    return st.integers(0, 5).flatmap(lambda n: ODD.get(kind.name, anything) if n == 5 else USUAL[kind.name])


def inputs_of(members):
    needed = {name for name, each in members.items() if graphql.is_required_argument(each) or name == "state"}
    return st.fixed_dictionaries(
        {name: values_of(members[name].type) for name in sorted(needed)},
        optional={name: values_of(each.type) for name, each in members.items() if name not in needed},
    )


def selection_of(kind, depth=2):
    kind = graphql.get_named_type(kind)
    if graphql.is_leaf_type(kind):
        return ""
    fields = (
        name + selection_of(field.type, depth - 1)
        for name, field in kind.fields.items()
        if not field.args.keys() & {"state", "states"}
        and (depth or graphql.is_leaf_type(graphql.get_named_type(field.type)))
    )
    return f" {{ __typename {' '.join(fields)} }}"


def call_of(operation, name, field):
    declared = ", ".join(
        f"${arg}: {each.type if graphql.is_required_argument(each) else graphql.get_nullable_type(each.type)}"
        for arg, each in field.args.items()
    )
    passed = ", ".join(f"{arg}: ${arg}" for arg in field.args)
    query = f"{operation} ({declared}) {{ {name}({passed}){selection_of(field.type)} }}"
    return st.tuples(st.just(query), inputs_of(field.args))


calls = st.one_of(
    call_of(operation, name, field)
    for operation, root in (("query", schema.query_type), ("mutation", schema.mutation_type))
    for name, field in root.fields.items()
    if field.args
)

READ_ALL = """{ valueBackup { converged states { nodes { value actions { value score stdError } } } }
    rankActions(state: "the disk is full") { value score earned }
    policies { summary { avgReward } rewards { nodes { context createdAt } } } }"""


def codes_of(reply):
    assert reply.status_code < 500
    codes = {error["extensions"]["code"] for error in reply.json().get("errors", ())}
    assert "INTERNAL_ERROR" not in codes
    return codes


@pytest.mark.slow
def test_any_call_with_any_arguments_leaves_the_policy_readable(api, policy):
    @settings(max_examples=150)
    @given(calls)
    def check(call):
        query, variables = call
        assert "INVALID_QUERY" not in codes_of(api.post(query, **variables))
        if query.startswith("mutation"):
            assert codes_of(api.post(READ_ALL)) <= {"CONFLICT"}  # The policy may now hold lessons.
            policy.delete()
            policy.record_steps(RUNBOOK)

    policy.record_steps(RUNBOOK)
    check()


def test_a_step_is_refused_or_stored_faithfully(api, policy):
    query = RECORD_STEPS.replace("ids", "rewards { state action reward outcome context }")
    usual = {"state": "a", "action": "b", "reward": 1, "outcome": "", "context": {}}

    @settings(max_examples=100)
    @given(
        st.dictionaries(st.sampled_from(["state", "action", "outcome"]), texts, max_size=1),
        st.just({})
        | st.fixed_dictionaries({"reward": numbers})
        | st.builds(lambda v: {"context": {"k": v}}, anything),
    )
    def check(worded, valued):
        step = usual | worded | valued
        reply = api.post(query, steps=[step])
        if not codes_of(reply):
            assert reply.json()["data"]["recordSteps"]["rewards"] == [
                step | {"reward": float(step["reward"])}
            ]
            assert not codes_of(api.post(READ_ALL))

    check()


def test_a_damaged_request_gets_an_error_with_a_code(api):
    whole = json.dumps(
        {"query": RECORD_STEPS, "variables": {"steps": [{"state": "a", "action": "b"}]}}
    ).encode()

    @settings(max_examples=100)
    @given(st.integers(0, len(whole)), st.integers(0, 5), st.binary(max_size=4))
    def check(at, cut, inserted):
        reply = api.http.post("/graphql", content=whole[:at] + inserted + whole[at + cut :], headers=JSON)
        assert codes_of(reply) or reply.json()["data"]["recordSteps"]["ids"]

    check()


def rewarding(literal):
    return f'mutation {{ recordReward(input: {{state: "a", action: "b", reward: {literal}}}) {{ id }} }}'


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (b"", "BAD_REQUEST"),
        (b'{"query": "\xff"}', "BAD_REQUEST"),
        (b'[{"query": "{ __typename }"}]', "BAD_REQUEST"),
        (b'{"query": "{ __typename }", "variables": [1]}', "BAD_REQUEST"),
        (b'{"query": "{ __typename }", "operationName": "other"}', "BAD_REQUEST"),
        (b'{"query": "{ __typename }", "variables": {"n": ' + b"9" * 5000 + b"}}", "BAD_REQUEST"),
        (b"[" * 100_000, "LIMIT_EXCEEDED"),
        ("{ unknown }", "INVALID_QUERY"),
        ("{ \ud800 }", "INVALID_QUERY"),
        ("{ }", "INVALID_QUERY"),
        ("subscription { __typename }", "INVALID_QUERY"),
        ("{ ...a } fragment a on Query { ...a }", "INVALID_QUERY"),
        (f"{{ valueBackup(horizon: {'9' * 5000}) {{ converged }} }}", "INVALID_QUERY"),
        (f"mutation {{ deleteWhere(context: {{a: {'9' * 5000}}}) }}", "INVALID_INPUT"),
        ("mutation { deleteWhere(context: {a: 1e999}) }", "INVALID_INPUT"),
        ("mutation ($v: Int) { deleteWhere(context: {a: $v, b: [$v], c: 1e999}) }", "INVALID_INPUT"),
        (rewarding("1e999"), "INVALID_INPUT"),
        (rewarding("1.7e308"), "INVALID_INPUT"),
        (rewarding('"1"'), "INVALID_QUERY"),
    ],
    ids=lambda value: ascii(value[:40]),
)
def test_odd_requests_get_their_code_and_store_nothing(api, mem, body, code):
    reply = (
        api.http.post("/graphql", content=body, headers=JSON) if isinstance(body, bytes) else api.post(body)
    )
    assert codes_of(reply) == {code}
    assert len(reply.content) < 2000
    assert mem.policies() == []


def test_a_null_variable_for_an_argument_that_cannot_be_null_is_bad_input(api):
    error = api.error("query ($p: String) { valueBackup(policy: $p) { converged } }", p=None)
    assert error["code"] == "INVALID_INPUT"
    assert "policy" in error["message"]
