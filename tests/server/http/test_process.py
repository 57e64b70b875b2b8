"""`graphmem serve` itself, with the default model."""

import json
import re
import socket
import time

import pytest

import graphmem
from benchmarks.service.process import PATIENCE, Server
from graphmem import AgentMemory, InvalidInputError, MemoryConfig, Step
from graphmem.server.config import ServerConfig
from graphmem.server.http import runner

pytestmark = pytest.mark.slow

RECORD = (
    'mutation { recordReward(input: {id: "late", state: "private words", action: "go", reward: 1}) { id } }'
)


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("workers", ["1", "2"])
def test_it_serves_analyses_in_the_background_and_finishes_its_requests_on_sigterm(config, workers):
    with AgentMemory(config) as mem:
        steps = [Step(f"room {i % 4}", f"door {i % 3}", i % 2, episode=f"e{i // 2}") for i in range(250)]
        mem.policy().record_steps(steps[:125])
        mem.policy().analyze()
        mem.policy().record_steps(steps[125:])
    with Server(config, "--workers", workers, GRAPHMEM_ANALYSIS_INTERVAL="0.1") as server:
        for _ in range(10):
            with server.connect() as ask:
                assert ask('{ bestAction(state: "room 1") { exact } }') == {"exact": True}
        with server.connect() as ask:
            counted = 'graphmem_request_seconds_count{field="bestAction"} 10.0'
            eventually(lambda: counted in ask.get("/metrics")[1])
            eventually(lambda: '"event": "analysis"' in server.log)
            assert ask("{ policy { analysis { steps } } }") == {"analysis": {"steps": 250}}

        body = json.dumps({"query": RECORD}).encode()
        with (
            socket.create_connection(("127.0.0.1", server.port), PATIENCE) as late,
            late.makefile("rb") as reply,
        ):
            late.sendall(
                b"POST /graphql HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
                b"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n" % len(body)
            )
            assert b" 100 " in reply.readline()
            server.process.terminate()
            time.sleep(1)
            late.sendall(body)
            assert b'{"id":"late"}' in reply.read()
        assert server.process.wait(PATIENCE) == 0
        lines = [json.loads(line) for line in server.log.splitlines() if line.startswith("{")]
        assert [line["fields"] for line in lines if "fields" in line][-1] == ["recordReward"]
        assert [line["event"] for line in lines].count("analysis") == 1
        assert not re.search("private|room|Traceback", server.log)
    with AgentMemory(config) as mem:
        assert mem.reward.retrieve("late")


def test_workers_serve_the_tenants_of_a_file_and_close_their_stores(tmp_path):
    tokens = {name: f"the-token-of-{name}" for name in ("acme", "globex")}
    lines = [f"{name},{token},{name}.db" for name, token in tokens.items()]
    (file := tmp_path / "tenants.csv").write_text("\n".join(["tenant,token,db", *lines]))
    with Server(MemoryConfig(path=tmp_path / "unused.db"), "--tenants", file, "--workers", "2") as server:
        for name, token in tokens.items():
            with graphmem.connect(f"http://127.0.0.1:{server.port}", token=token) as memory:
                memory.policy(name).configure(discount=0.5)
                assert memory.policies() == [name]
        assert server.stop() == 0
        assert '"tenant": "globex"' in server.log and "the-token" not in server.log
    assert {path.name for path in tmp_path.iterdir()} == {"acme.db", "globex.db", "tenants.csv"}


def test_a_port_in_use_is_named():
    with runner._listening(ServerConfig(port=0)) as taken, pytest.raises(InvalidInputError, match="--port"):
        runner._listening(ServerConfig(port=taken.getsockname()[1]))


def test_workers_do_not_each_get_a_temporary_store_of_their_own():
    with AgentMemory(MemoryConfig(path=":memory:")) as mem, pytest.raises(InvalidInputError, match="share"):
        runner.serve_memory(mem, ServerConfig(port=0, workers=2))
