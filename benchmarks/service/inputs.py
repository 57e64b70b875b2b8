"""Seeded, generated input to every GraphQL field, every MCP tool and the trace route.

Most of it has the right types and names stored things, so that it reaches the memory. Nothing may get a 500
or an internal error, and afterwards the store must be sound.
"""

import base64
import copy
import functools
import gzip
import json
import random
from collections import Counter

import graphql

import graphmem
from benchmarks.service import sample
from benchmarks.service.process import empty_store, finish, parser
from graphmem import AgentMemory, InvalidInputError
from graphmem.chats.traces.otlp import request_of
from graphmem.server.graphql.schema import schema
from tests.server.clients import JSON, Client
from tests.support import spans
from tests.support.chats import CAREFUL, HASTY, call, result, together
from tests.support.embedders import WordEmbedder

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
IDS = [*EPISODES, "step-1", "step-7", "lesson-0"]
# By an argument's name in lower case, without underscores.
USUAL = {
    **dict.fromkeys(["policy", "name"], ("robot", "shop", "shop", "experience", "new")),
    **dict.fromkeys(["episode", "episodes"], EPISODES),
    **dict.fromkeys(["id", "ids", "fromid", "toid"], IDS),
    **dict.fromkeys(["by", "groupby"], ("site", "model")),
    "lessons": ["experience"],
    "statekey": ["dock 1"],
    "messages": CHATS,
    "context": [{"site": 1}, {"model": 0}, {"arguments": {"n": 1}, "reply": "Hi"}],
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
    return not codes, is_wrong and f"{reply.text[:200]} for {query[:200]} with {variables!a:.600}"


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


def one_round(arango_url, seed, repeats):
    """On a new store, each field and tool so many times, in any order."""
    inputs, embedder = Inputs(seed), WordEmbedder(dimension=16)
    with empty_store(arango_url) as config:
        with AgentMemory(config, embedder) as memory, Client.of(memory, log_requests=False) as api:
            sample.fill(memory)
            roots = (("query", schema.query_type), ("mutation", schema.mutation_type))
            trials = [
                (f"GraphQL {name}", functools.partial(ask_graphql, api, inputs, operation, root, name))
                for operation, root in roots
                for name in root.fields
            ]
            for tool in post_mcp(api, "tools/list", {}).json()["result"]["tools"]:
                trials.append((f"MCP {tool['name']}", functools.partial(ask_mcp, api, inputs, tool)))
            trials = [*trials, *[("traces", functools.partial(send_traces, api, inputs))] * 15] * repeats
            random.Random(seed).shuffle(trials)
            # Else little would be left for the others to work on.
            trials.sort(key=lambda trial: trial[0] == "GraphQL deletePolicy")
            for name, trial in trials:
                yield name, *trial()
        broken = [found for found in graphmem.diagnose(config, embedder) if found.status == "failure"]
        yield "stores checked", True, broken and str(broken)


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
        f"{sum(n for name, n in answered.items() if name.startswith(surface)):,} with no error"
        for surface in ("GraphQL", "MCP", "traces", "stores checked")
    }
    finish(figures | {"never without an error": [name for name in sent if not answered[name]]}, failures)
