import asyncio
import os
import sys

import httpx
import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from graphmem import StoreUnavailableError
from graphmem.config import store_file
from tests.support.internals import core_of

READERS = {"get_advice", "explain", "plan", "predecessors", "judge", "recall_lessons"}
STEP = {"state": "disk is full", "action": "clean", "reward": 1}
LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


async def converse(transport, *calls, **options):
    async with Client(transport, **options) as client:
        names = {tool.name for tool in (await client.list_tools()).tools}
        return names, *[await client.call_tool(*call) for call in calls]


def over_http(url, token, *calls, **options):
    async def run():
        async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"} if token else {}) as http:
            return await converse(streamable_http_client(url, http_client=http), *calls, **options)

    return asyncio.run(run())


@pytest.fixture
def url(mem, serve):
    return serve(mem, token="write", read_token="read", max_horizon=5, max_text_bytes=100) + "/mcp"


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_official_client_records_and_asks_in_the_policy_that_the_url_names(url, mem, mode):
    calls = ("record_step", STEP), ("get_advice", {"state": "disk is full"})
    names, _, advice = over_http(f"{url}?policy=ops", "write", *calls, mode=mode)
    assert names > READERS and advice.structured_content["advice"][0]["action"] == "clean"
    assert mem.policies() == ["ops"]


def test_the_read_token_sees_and_runs_only_the_reading_tools(url, mem):
    names, written, read = over_http(url, "read", ("record_step", STEP), ("plan", {"state": "s"}))
    assert (names, written.is_error, read.is_error, mem.policies()) == (READERS, True, False, [])


def test_a_stranger_is_refused(url):
    with pytest.RaisesGroup(MCPError, flatten_subgroups=True, allow_unwrapped=True):
        over_http(url, None)
    token = {"Authorization": "Bearer write"}
    statuses = [
        httpx.post(url, json=LIST, headers=headers).status_code
        for headers in (
            {},
            token | {"Origin": "https://other.example"},
            token | {"Host": "other.example"},
            token,
        )
    ]
    assert statuses == [401, 403, 403, 200]
    assert [httpx.get(url, headers=headers).status_code for headers in ({}, token)] == [401, 405]


def test_the_servers_limits_hold_and_its_internals_stay_hidden(url, mem, config, monkeypatch):
    place = config.arango.url if config.arango else str(store_file(config))
    errors = iter([StoreUnavailableError(f"The store at {place} is full."), ValueError("private")])

    def fail(*given, **named):
        raise next(errors)

    monkeypatch.setattr(core_of(mem).store, "survey", fail)
    calls = [("plan", {"state": "s", "horizon": 6}), ("record_step", STEP | {"outcome": "x" * 101})]
    _, *results = over_http(url, "write", *calls, *[("record_step", STEP)] * 2)
    causes = ["MAX_HORIZON", "MAX_TEXT_BYTES", "STORE_UNAVAILABLE: The store is full", "INTERNAL_ERROR"]
    for cause, result in zip(causes, results, strict=True):
        assert result.is_error and cause in result.content[0].text and "private" not in result.content[0].text


@pytest.mark.parametrize("config", ["sqlite"], indirect=True)
@pytest.mark.parametrize("token", ["write", "read"])
def test_the_command_bridges_a_stdio_client_with_the_tokens_rights(url, mem, token):
    arguments = ["-m", "graphmem", "mcp", "--url", url, "--policy", "ops"]
    bridge = StdioServerParameters(
        command=sys.executable, args=arguments, env=os.environ | {"GRAPHMEM_TOKEN": token}
    )
    names, *_ = asyncio.run(converse(bridge, ("record_step", STEP)))
    assert (names > READERS, mem.policies()) == ((True, ["ops"]) if token == "write" else (False, []))
