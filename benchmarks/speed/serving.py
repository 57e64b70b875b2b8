"""What GraphQL over HTTP adds."""

import contextlib
import http.client
import itertools
import json
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks.speed.measure import bound, interleaved, state
from benchmarks.speed.workload import environment
from graphmem import AgentMemory, MemoryConfig

QUERY = "query($state: String) { bestAction(state: $state) { action value } }"
CLIENTS = 8


def measure(mem: AgentMemory, config: MemoryConfig, wordings: Iterator[str], seconds: float) -> None:
    for workers in (1, 2):
        with _server(config, workers) as port:
            _requests_a_second(port, wordings, seconds / 2)  # Each worker loads its table.
            if workers == 1:
                new, connection = list(itertools.islice(wordings, 105)), _connect(port)
                calls = {
                    "http": lambda i, new=new, connection=connection: _ask(connection, new[i]),
                    "direct": lambda i, new=new: mem.policy().best_action(new[i]),
                }
                taken = interleaved(100, calls, warm=5, burst=5)
                bound("A new wording, over HTTP", taken["http"], "in process", taken["direct"], 1.5)
            rate = _requests_a_second(port, wordings, seconds)
            state(f"The same, {CLIENTS} clients, `--workers {workers}`", f"{rate:.0f} requests a second")


@contextlib.contextmanager
def _server(config: MemoryConfig, workers: int) -> Iterator[int]:
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "graphmem", "serve", "--port", str(port), "--workers", str(workers)]
    # A background analysis would take one of the cores.
    env = environment(config) | {"GRAPHMEM_ANALYSIS_INTERVAL": "0"}
    with subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + 120
            while not _is_ready(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError("graphmem serve did not start.")
                time.sleep(0.2)
            yield port
        finally:
            server.terminate()


def _is_ready(port: int) -> bool:
    with contextlib.suppress(OSError), contextlib.closing(_connect(port)) as connection:
        connection.request("GET", "/readyz")
        return connection.getresponse().status == 200
    return False


def _connect(port: int) -> http.client.HTTPConnection:
    return http.client.HTTPConnection("127.0.0.1", port, timeout=60)


def _ask(connection: http.client.HTTPConnection, wording: str) -> None:
    body = json.dumps({"query": QUERY, "variables": {"state": wording}}).encode()
    connection.request("POST", "/graphql", body, {"Content-Type": "application/json"})
    answer = json.load(connection.getresponse())
    if "errors" in answer:
        raise RuntimeError(answer["errors"])


def _requests_a_second(port: int, wordings: Iterator[str], seconds: float) -> float:
    started = time.monotonic()

    def client(_: int) -> int:
        done = 0
        with contextlib.closing(_connect(port)) as connection:
            while time.monotonic() < started + seconds:
                _ask(connection, next(wordings))
                done += 1
        return done

    with ThreadPoolExecutor(CLIENTS) as pool:
        return sum(pool.map(client, range(CLIENTS))) / (time.monotonic() - started)
