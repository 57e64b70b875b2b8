"""What GraphQL over HTTP adds."""

import itertools
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks.service.process import Server
from benchmarks.speed.measure import bound, interleaved, state
from graphmem import AgentMemory, MemoryConfig

QUERY = "query($state: String) { bestAction(state: $state) { action value } }"
CLIENTS = 8


def measure(mem: AgentMemory, config: MemoryConfig, wordings: Iterator[str], seconds: float) -> None:
    for workers in (1, 2):
        # A background analysis would take one of the cores.
        with Server(config, "--workers", str(workers), GRAPHMEM_ANALYSIS_INTERVAL="0") as server:
            _requests_a_second(server, wordings, seconds / 2)  # Each worker loads its table.
            if workers == 1:
                _overhead(mem, server, list(itertools.islice(wordings, 105)))
            rate = _requests_a_second(server, wordings, seconds)
            state(f"The same, {CLIENTS} clients, `--workers {workers}`", f"{rate:.0f} requests a second")


def _overhead(mem: AgentMemory, server: Server, new: list[str]) -> None:
    with server.connect() as ask:
        calls = {
            "http": lambda i: ask(QUERY, state=new[i]),
            "direct": lambda i: mem.policy().best_action(new[i]),
        }
        taken = interleaved(100, calls, warm=5, burst=5)
    bound("A new wording, over HTTP", taken["http"], "in process", taken["direct"], 1.5)


def _requests_a_second(server: Server, wordings: Iterator[str], seconds: float) -> float:
    started = time.monotonic()

    def client(_: int) -> int:
        done = 0
        with server.connect() as ask:
            while time.monotonic() < started + seconds:
                ask(QUERY, state=next(wordings))
                done += 1
        return done

    with ThreadPoolExecutor(CLIENTS) as pool:
        return sum(pool.map(client, range(CLIENTS))) / (time.monotonic() - started)
