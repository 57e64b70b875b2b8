"""What GraphQL over HTTP adds, and what several clients get."""

import itertools
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks.service.process import Server
from benchmarks.speed.measure import at_least, bound, interleaved
from graphmem import AgentMemory, MemoryConfig

QUERY = "query($state: String) { bestAction(state: $state) { action value } }"
CLIENTS = 8
_ROUNDS = 4


def measure(mem: AgentMemory, config: MemoryConfig, wordings: Iterator[str], seconds: float) -> None:
    # A background analysis would take one of the cores.
    with Server(config, GRAPHMEM_ANALYSIS_INTERVAL="0") as server:
        _requests_a_second(server, wordings, CLIENTS, seconds / 2)
        _overhead(mem, server, list(itertools.islice(wordings, 105)))
        rates = {1: 0.0, CLIENTS: 0.0}
        for _, clients in itertools.product(range(_ROUNDS), rates):
            rates[clients] += _requests_a_second(server, wordings, clients, seconds) / _ROUNDS
    one, many = rates.values()
    at_least(
        f"Requests a second, {CLIENTS} clients", f"{many:.0f}", "one client", f"{one:.0f}", many / one, 1.7
    )


def _overhead(mem: AgentMemory, server: Server, new: list[str]) -> None:
    with server.connect() as ask:
        calls = {
            "http": lambda i: ask(QUERY, state=new[i]),
            "direct": lambda i: mem.policy().best_action(new[i]),
        }
        taken = interleaved(100, calls, warm=5, burst=5)
    bound("A new wording, over HTTP", taken["http"], "in process", taken["direct"])


def _requests_a_second(server: Server, wordings: Iterator[str], clients: int, seconds: float) -> float:
    started = time.monotonic()

    def client(_: int) -> int:
        done = 0
        with server.connect() as ask:
            while time.monotonic() < started + seconds:
                ask(QUERY, state=next(wordings))
                done += 1
        return done

    with ThreadPoolExecutor(clients) as pool:
        return sum(pool.map(client, range(clients))) / (time.monotonic() - started)
