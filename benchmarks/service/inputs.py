"""Seeded, generated input to every GraphQL field, every MCP tool and the trace route.

Most of it has the right types and names stored things, so that it reaches the memory. Nothing may get a 500
or an internal error, a refusal may change nothing, and afterwards the store must be sound. The server has a
second tenant, whose store may neither show nor change. Python's calls on lessons and rules, the hooks'
events and the file of tenants get such input too.
"""

import base64
import copy
import functools
import gzip
import json
import random
import tempfile
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import graphql

import graphmem
from benchmarks.service import call_inputs, hook_inputs, sample, tenant_inputs
from benchmarks.service.process import empty_store, finish, parser
from benchmarks.service.tenant_damage import WORD, fill_neighbour
from graphmem import InvalidInputError
from graphmem.chats.traces.otlp import request_of
from graphmem.server.config import ServerConfig
from graphmem.server.graphql.schema import schema
from graphmem.server.stores import TenantStores
from graphmem.store.rules import new_rule
from tests.server.clients import JSON, Client
from tests.server.tenancy import bearer, tenant
from tests.support import spans
from tests.support.chats import CAREFUL, HASTY, call, result, together
from tests.support.embedders import WordEmbedder
from tests.support.internals import core_of
from tests.support.logs import exported

TEXTS = [
    "",
    " ",
    "\0",
    "a\0b",
    "\ud800",
    "😀",
    "'\"\\%/*[",
    "\r\n",
    "e\u0301",
    "x" * 1100,
    "User:",
    "null",
    "{",
    "-1",
]
NUMBERS = [0, -1, 2**31 - 1, 2**63, 10**400, 1e100, -1e100, 1.7e308, 5e-324, float("inf"), float("nan")]
TIMES = [
    "0001-01-01T00:00+23:00",
    "9999-12-31T23:59:59-23:00",
    "0001-01-01",
    "9999-12-31",
    "2024-01-31T09:30Z",
]
KEYS = ["role", "content", "type", "name", "arguments", "reply", "graphmem:turn", "trace_id", "span", "site"]
BLOCKS = [
    {"role": "user", "content": [{"type": "text", "text": "Refund the lamp"}]},
    {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "refund", "input": {"n": 1}}]},
    {
        "role": "user",
        "content": [{"type": "tool_result", "tool_use_id": "a", "content": "no", "is_error": True}],
    },
    {"type": "function_call", "name": "look", "arguments": "{}", "call_id": "b"},
    {"type": "function_call_output", "call_id": "b", "output": "ok"},
    {"role": "model", "parts": [{"functionCall": {"name": "look", "args": {}}}, {"text": "Done"}]},
]
CHATS = [
    CAREFUL,
    HASTY,
    CAREFUL[:3],
    BLOCKS,
    [HASTY[0], together(call("a"), call("b", n=[1])), result("Error: x")],
]
EPISODES = ["chat-1", "chat-2", "walk-0", "walk-1", "traced-1", "new"]
RULE_ID = new_rule("ban", sample.BANNED, None, None, datetime.now(UTC)).id
IDS = [*EPISODES, "step-1", "step-7", "lesson-0", RULE_ID]
# By an argument's name in lower case, without underscores.
USUAL = {
    **dict.fromkeys(["policy", "name"], ("robot", "shop", "shop", "coder", "experience", "new")),
    **dict.fromkeys(["episode", "episodes"], EPISODES),
    **dict.fromkeys(["id", "ids", "fromid", "toid"], IDS),
    **dict.fromkeys(["by", "groupby"], ("site", "model")),
    "lessons": ["experience"],
    **dict.fromkeys(["action", "old", "new"], ("left", "wait", "look", "refund")),
    "statekey": ["dock 1"],
    "messages": CHATS,
    "context": [{"site": 1}, {"model": 0}, call_inputs.HERE, {"arguments": {"n": 1}, "reply": "Hi"}],
}
WORDS = ["the robot is in room 3", "left", "refund", "User: Please refund my order"]
SCALARS = {
    "String": WORDS,
    "ID": IDS,
    "Int": [1, 2, 5],
    "Float": [0.5, 1],
    "Boolean": [True, False],
    "DateTime": TIMES,
}
JSON_TYPES = {"string": "String", "integer": "Int", "number": "Float", "boolean": "Boolean"}
MCP = JSON | {"accept": "application/json, text/event-stream"}


class Inputs:
    def __init__(self, seed):
        self._draw = random.Random(seed)
        self.choice, self.chance = self._draw.choice, self._draw.random

    def anything(self, depth=2):
        kind = self._draw.randrange(6 if depth else 4)
        if kind < 4:
            return self.choice([TEXTS, TEXTS, NUMBERS, [None, True, "user", "assistant", "tool"]][kind])
        items = [self.anything(depth - 1) for _ in range(self._draw.randrange(3))]
        return items if kind == 4 else {self.choice(KEYS): item for item in items}

    def mutated(self, value):
        """With one part replaced or removed, also inside JSON that a text holds."""
        if isinstance(value, str) and value.startswith(("[{", '{"')) and self.chance() < 0.9:
            return json.dumps(self.mutated(json.loads(value)))
        if not isinstance(value, dict | list) or not value or self.chance() < 0.04:
            return self.anything()
        value = copy.copy(value)
        key = self.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if self.chance() < 0.06:
            del value[key]
        else:
            value[key] = self.mutated(value[key])
        return value

    def value(self, name, kind):
        name = name.lower().replace("_", "")
        if name == "request":
            traces = self.traces()
            return base64.b64encode(traces).decode() if isinstance(traces, bytes) else traces
        if kind not in SCALARS:
            value = self.choice(USUAL.get(name, USUAL["context"]))
            return self.mutated(value) if self.chance() < 0.4 else value
        if self.chance() < 0.1:
            return self.choice(NUMBERS if kind in ("Int", "Float") else TEXTS)
        return self.choice(USUAL.get(name, SCALARS[kind]))

    def of_graphql(self, name, kind):
        kind = graphql.get_nullable_type(kind)
        if graphql.is_list_type(kind):
            return [self.of_graphql(name, kind.of_type) for _ in range(self._draw.randrange(3))]
        if graphql.is_input_object_type(kind):
            return self.arguments(kind.fields)
        return self.choice(list(kind.values)) if graphql.is_enum_type(kind) else self.value(name, kind.name)

    def arguments(self, members):
        needed = {name for name, each in members.items() if graphql.is_required_argument(each)}
        return {name: self.of_graphql(name, members[name].type) for name in self._some(members, needed)}

    def query(self, operation, root, name):
        declared, variables = [], {}

        def select(parent, name, depth):
            field, passed = parent.fields[name], []
            for argument, value in self.arguments(field.args).items():
                variables[variable := f"v{len(variables)}"] = value
                declared.append(f"${variable}: {field.args[argument].type}")
                passed.append(f"{argument}: ${variable}")
            kind, asked = (
                graphql.get_named_type(field.type),
                f"{name}({', '.join(passed)})" if passed else name,
            )
            if graphql.is_leaf_type(kind):
                return asked
            leaves = [
                n for n, f in kind.fields.items() if graphql.is_leaf_type(graphql.get_named_type(f.type))
            ]
            others = [n for n in kind.fields if n not in leaves and depth and self.chance() < 0.2 * depth]
            return f"{asked} {{ __typename {' '.join(select(kind, n, depth - 1) for n in leaves + others)} }}"

        selection = select(root, name, 3)
        return (
            f"{operation} {'(' + ', '.join(declared) + ')' if declared else ''} {{ {selection} }}",
            variables,
        )

    def of_tool(self, tool):
        def of(name, shape):
            if shape["type"] == "array" and name != "messages":
                return [of(name, shape["items"]) for _ in range(self._draw.randrange(3))]
            return self.value(name, JSON_TYPES.get(shape["type"]))

        members, needed = tool["inputSchema"]["properties"], tool["inputSchema"].get("required", ())
        arguments = {name: of(name, members[name]) for name in self._some(members, needed)}
        return self.mutated(arguments) if self.chance() < 0.15 else arguments

    def traces(self):
        convention = self.choice([spans.genai, spans.openinference, spans.openllmetry])
        trace, session = self._draw.randint(1, 9), self.choice([None, *EPISODES])
        some = spans.traced(self.choice(CHATS[:3]), convention, trace=trace, session=session)
        ran = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": "refund",
            "gen_ai.tool.call.result": "ok",
        }
        some.append(spans.span(7, ran, trace=trace))
        for attribute in (attribute for each in some for attribute in each["attributes"]):
            if self.chance() < 0.1:
                value = self.mutated(attribute["value"]["stringValue"])
                attribute["value"] = {"stringValue": value if isinstance(value, str) else json.dumps(value)}
        some = [self.mutated(each) if self.chance() < 0.05 else each for each in some]
        request = spans.request(some, **{"graphmem.policy": self.value("policy", "String")})
        request = self.mutated(request) if self.chance() < 0.2 else request
        try:
            return self.damaged(request_of(request).SerializeToString()) if self.chance() < 0.5 else request
        except InvalidInputError:
            return request

    def damaged(self, body):
        at = self._draw.randrange(len(body) + 1)
        return body[:at] + self._draw.randbytes(1) + body[at + 1 :] if self.chance() < 0.3 else body

    def _some(self, names, needed):
        likely = {
            "policy": 0.95,
            "name": 0.95,
            "state": 0.6,
            "messages": 0.4,
            "snapshot": 0.02,
            "after": 0.05,
        }
        return [name for name in names if name in needed or self.chance() < likely.get(name, 0.25)]


def ask_graphql(api, inputs, *field):
    query, variables = inputs.query(*field)
    reply = api.post(query, **variables)
    codes = {error["extensions"]["code"] for error in reply.json().get("errors", ())}
    # An invalid query would be this generator's fault, and would try nothing.
    is_wrong = reply.status_code >= 500 or codes & {"INTERNAL_ERROR", "INVALID_QUERY", "STORE_ERROR"}
    # An error further down comes from reading the result of a call that was taken.
    is_refused = any(len(error.get("path", ())) <= 1 for error in reply.json().get("errors", ()))
    return not is_refused, is_wrong and f"{reply.text[:200]} for {query[:200]} with {variables!a:.600}"


def post_mcp(api, method, params):
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    return api.http.post("/mcp", content=body, headers=MCP)


def ask_mcp(api, inputs, tool):
    reply = post_mcp(api, "tools/call", {"name": tool["name"], "arguments": (given := inputs.of_tool(tool))})
    answer = reply.json()
    said = answer["result"]["content"][0]["text"] if answer.get("result", {}).get("isError") else None
    # The SDK gives only the tool's name for an exception that graphmem did not expect.
    is_internal = said and (said.endswith(tool["name"]) or "INTERNAL_ERROR" in said or "STORE_ERROR" in said)
    is_wrong = reply.status_code >= 500 or is_internal or answer.get("error", {}).get("code") == -32603
    return "result" in answer and not said, is_wrong and f"{reply.text[:200]} for {given!a:.600}"


def send_traces(api, inputs):
    traces, headers = inputs.traces(), {"content-type": "application/x-protobuf"}
    body, headers = (traces, headers) if isinstance(traces, bytes) else (json.dumps(traces).encode(), JSON)
    if inputs.chance() < 0.2:
        body, headers = inputs.damaged(gzip.compress(body, mtime=0)), headers | {"content-encoding": "gzip"}
    reply = api.http.post("/v1/traces", content=body, headers=headers)
    return (
        reply.status_code == 200,
        reply.status_code >= 500 and f"{reply.content[:200]} for {traces!a:.2000}",
    )


def trials_of(api, memory, inputs):
    """A name and a function for each field, tool and call. It gives whether it was taken, and any failure."""
    for operation, root in (("query", schema.query_type), ("mutation", schema.mutation_type)):
        for name in root.fields:
            yield f"GraphQL {name}", functools.partial(ask_graphql, api, inputs, operation, root, name)
    for tool in post_mcp(api, "tools/list", {}).json()["result"]["tools"]:
        yield f"MCP {tool['name']}", functools.partial(ask_mcp, api, inputs, tool)
    yield from [("traces", functools.partial(send_traces, api, inputs))] * 15
    for name, *call_and_arguments in call_inputs.calls(memory):
        yield f"Python {name}", functools.partial(call_inputs.trial, inputs, *call_and_arguments)


def on_a_server(arango_url, seed, repeats):
    """On a new store, each field, tool and call so many times, in any order."""
    inputs, embedder = Inputs(seed), WordEmbedder(dimension=16)
    settings = {"tenants": "tenants.csv", "log_requests": False}
    with empty_store(arango_url) as config, empty_store(arango_url) as neighbours:
        tenants = [tenant("own", config), tenant("neighbour", neighbours)]
        with (
            TenantStores(tenants, ServerConfig(**settings), embedder) as stores,
            Client.of(stores, **settings) as api,
            stores.using("own") as own,
            stores.using("neighbour") as neighbour,
        ):
            sample.fill(own.memory)
            fill_neighbour(neighbour.memory)
            neighbour.memory.policy("robot").explain(WORDS[0])  # So that any shared cache has its texts.
            theirs, answers = exported(neighbour.memory).splitlines()[1:], []
            api.http.headers.update(bearer("own"))
            api.http.event_hooks["response"].append(lambda reply: answers.append(reply.read()))
            trials = list(trials_of(api, own.memory, inputs)) * repeats
            random.Random(seed).shuffle(trials)
            # Else little would be left for the others to work on.
            trials.sort(key=lambda trial: trial[0] == "GraphQL deletePolicy")
            for name, trial in trials:
                before = _revisions(own.memory)
                is_taken, failure = trial()
                if not is_taken and _revisions(own.memory) != before:
                    failure = failure or f"it is refused, and changes the store: {answers[-1][:300]}"
                yield name, is_taken, failure
            is_seen = any(WORD.encode() in answer for answer in answers)
            is_changed = exported(neighbour.memory).splitlines()[1:] != theirs
        broken = [found for found in graphmem.diagnose(config, embedder) if found.status == "failure"]
        broken += ["the neighbour's data was seen"] * is_seen + ["the neighbour's data changed"] * is_changed
        yield "stores checked", True, broken and str(broken)


def _revisions(memory):
    return {head.policy: (head.epoch, head.revision) for head in core_of(memory).store.heads()}


def one_round(arango_url, seed, repeats):
    yield from on_a_server(arango_url, seed, repeats)
    inputs = Inputs(seed)
    with tempfile.TemporaryDirectory() as folder:
        yield from hook_inputs.trials(inputs, Path(folder).resolve(), sessions=repeats)
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(25 * repeats):
            yield "files of tenants", *tenant_inputs.trial(inputs, Path(folder))


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--rounds", type=int, default=30)
    arguments = options.parse_args()
    rounds, repeats = (1, 3) if arguments.quick else (arguments.rounds, 8)
    sent, answered, failures = Counter(), Counter(), []
    for seed in range(arguments.seed, arguments.seed + rounds):
        for name, is_answered, failure in one_round(arguments.arango_url, seed, repeats):
            sent[name] += 1
            answered[name] += is_answered
            failures += [f"Seed {seed}, {name}: {failure}"] if failure else []
    figures = {
        surface: f"{sum(n for name, n in sent.items() if name.startswith(surface)):,} sent, "
        f"{sum(n for name, n in answered.items() if name.startswith(surface)):,} taken"
        for surface in ("GraphQL", "MCP", "traces", "Python", "hook", "files of tenants", "stores checked")
    }
    finish(figures | {"never taken": [name for name in sent if not answered[name]]}, failures)
