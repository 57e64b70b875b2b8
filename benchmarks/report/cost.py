"""How long a report and the explorer's overview take on a large policy, beside reading its steps."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.chats.cost import in_batches, reworded
from benchmarks.chats.logs import HashedWords, Run
from graphmem import AgentMemory, MemoryConfig

_REPEATS = 3
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def print_cost(runs: list[Run], turns: int) -> None:
    with TemporaryDirectory() as folder:
        path = Path(folder, "chats.db")
        verb = [sys.executable, "-m", "graphmem", "report", "--db", str(path)]

        def command(*options: str) -> Callable[[], object]:
            return lambda: subprocess.run([*verb, *options], check=True, capture_output=True)

        with AgentMemory(MemoryConfig(path=path), HashedWords()) as memory:
            policy = memory.policy()
            stored = sum(len(policy.record_steps(steps)) for steps in in_batches(reworded(runs), turns))
            times = {"`graphmem report`, with no analysis": _seconds(command())}
            policy.analyze()
            times["`graphmem report`, from the start of its process"] = _seconds(command())
            times["The same with `--by`"] = _seconds(command("--by", "agent"))

            def newly_opened() -> None:
                with AgentMemory(MemoryConfig(path=path), HashedWords()) as other:
                    other.policy().report()

            times["`report()` on a newly opened memory"] = _seconds(newly_opened)

            def after_a_chat() -> None:
                policy.record_chat(runs[0].messages, episode=policy.episode().id, reward=runs[0].reward)
                policy.report()

            times["`report()` on one in use, after a new chat"] = _seconds(after_a_chat)
            times["Reading every episode's steps"] = _seconds(
                lambda: policy.steps_of(each.id for each in policy.episodes(limit=turns))
            )
        if browser := shutil.which("chromium"):
            first, again = zip(*(_overviews(path, browser) for _ in range(_REPEATS)), strict=True)
            times["The overview in a browser, as a new server's first request"] = median(first)
            times["The same, once the server has the policy"] = median(again)
    print(f"| {stored:,} turns | Seconds |\n|---|---|")
    print("\n".join(f"| {name} | {seconds:.2f} |" for name, seconds in times.items()))


def _seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(_REPEATS):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return median(times)


def _overviews(path: Path, browser: str) -> list[float]:
    from playwright.sync_api import sync_playwright

    command = [sys.executable, "-m", "graphmem", "serve", "--db", str(path), "--port", "0"]
    variables = os.environ | {"GRAPHMEM_LOG_REQUESTS": "0"}
    with (
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=variables
        ) as server,
        sync_playwright() as playwright,
    ):
        try:
            url = next(line for line in server.stdout if "explorer at" in line).split()[-1]
            chromium, times = playwright.chromium.launch(executable_path=browser, args=_QUIET), []
            time.sleep(3)  # A server loads its embedder as it starts.
            for page in (chromium.new_page(), chromium.new_page()):
                started = time.perf_counter()
                page.goto(url)
                page.wait_for_function("() => document.querySelector('#overview .tiles')")
                times.append(time.perf_counter() - started)
            return times
        finally:
            server.terminate()
