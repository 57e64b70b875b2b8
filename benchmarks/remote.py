"""What the client costs: to start, and for each `advise`, beside the same call in process."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.chats.logs import made_up_runs, read_runs
from benchmarks.service.process import Server
from benchmarks.speed.measure import Timing, interleaved, print_header, state
from graphmem import AgentMemory, MemoryConfig, connect

START = """
import sys, time
started = time.perf_counter()
import graphmem
memory = graphmem.connect(sys.argv[1])
connected = time.perf_counter()
memory.policies()
assert "numpy" not in sys.modules
print(connected - started, time.perf_counter() - started)
"""
PAST, LIVE = 100, 30


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "log", type=Path, nargs="?", help="runs, as benchmarks.chats takes; else made-up ones"
    )
    parser.add_argument("--quick", action="store_true", help="a few runs: only proves that it runs")
    options = parser.parse_args()
    runs = read_runs(options.log) if options.log else made_up_runs()
    past, live = (runs[:5], runs[5:8]) if options.quick else (runs[:PAST], runs[PAST : PAST + LIVE])
    turns = [
        (run.messages[:place], f"live-{number}") for number, run in enumerate(live) for place in run.turns
    ]
    print_header("The client")
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(MemoryConfig(path=Path(folder, "served.db")), GRAPHMEM_ANALYSIS_INTERVAL="0") as server,
        connect(f"http://127.0.0.1:{server.port}") as remote,
        AgentMemory(MemoryConfig(path=Path(folder, "local.db"))) as local,
    ):
        command = [sys.executable, "-c", START, remote.url]
        starts = [
            map(float, subprocess.check_output(command).split()) for _ in range(1 if options.quick else 9)
        ]
        for work, seconds in zip(
            ("`import graphmem` and `connect`", "To the first answer"), zip(*starts, strict=True), strict=True
        ):
            state(work, str(Timing(list(seconds))))
        policies = {"remote": remote.policy(), "local": local.policy()}
        for number, run in enumerate(past):
            for policy in policies.values():
                policy.record_chat(run.messages, episode=str(number), reward=run.reward)
        calls = {
            name: lambda turn, policy=policy: policy.advise(turns[turn][0], episode=turns[turn][1])
            for name, policy in policies.items()
        }
        taken = interleaved(len(turns) - 1, calls)
    more = [far - near for far, near in zip(taken["remote"].seconds, taken["local"].seconds, strict=True)]
    state(f"`advise` over HTTP, {len(more)} turns", str(taken["remote"]), "in process", str(taken["local"]))
    state("What HTTP adds to a turn", str(Timing(more)))


if __name__ == "__main__":
    main()
