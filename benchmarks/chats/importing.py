"""How many turns a second `graphmem import` stores with the default model, from its start to its exit."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from graphmem import AgentMemory, MemoryConfig

LEAST_TURNS_A_SECOND = 500
_OPTIONS = {"With its analysis": [], "With `--no-analyze`": ["--no-analyze"]}


def print_import_rates(log: Path) -> None:
    """Import the log into a new store, with its analysis and without. Processor time counts every core."""
    print(f"\n| {log.name} | Turns | Time | Processor time | Turns a second | Target |\n{'|---' * 6}|")
    for title, options in _OPTIONS.items():
        turns, seconds, processor = _imported(log, options)
        verdict = f"≥ {LEAST_TURNS_A_SECOND}" + ", **missed**" * (turns / seconds < LEAST_TURNS_A_SECOND)
        figures = f"{turns:,} | {seconds:.1f} s | {processor:.1f} s | {turns / seconds:,.0f}"
        print(f"| {title} | {figures} | {verdict} |", flush=True)


def _imported(log: Path, options: list[str]) -> tuple[int, float, float]:
    """The turns that the command stored, and the seconds that it took on the clock and on the processor."""
    settings = {name: value for name, value in os.environ.items() if not name.startswith("GRAPHMEM_")}
    command = [sys.executable, "-m", "graphmem", "import", str(log), *options]
    with TemporaryDirectory() as folder:
        path, before, started = Path(folder, "chats.db"), os.times(), time.perf_counter()
        subprocess.run(command, env=settings | {"GRAPHMEM_DB": str(path)}, check=True, stdout=subprocess.PIPE)
        seconds, after = time.perf_counter() - started, os.times()
        with AgentMemory(MemoryConfig(path=path)) as memory:
            turns = int(memory.reward.get_policy_summary()["total"])
    processor = after.children_user + after.children_system - before.children_user - before.children_system
    return turns, seconds, processor
