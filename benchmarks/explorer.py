"""How long each screen of the explorer takes on a large policy, beside the same on a small one.

python -m benchmarks.explorer [LOG...] [--turns N] [--store PATH] [--quick]
"""

import argparse
import itertools
import json
import random
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import urlencode

from playwright.sync_api import Page, sync_playwright

from benchmarks.chats.cost import reworded
from benchmarks.chats.logs import Run, made_up_runs, read_runs
from benchmarks.service.process import Server
from benchmarks.speed.corpus import ACTIONS, sentences
from graphmem import AgentMemory, MemoryConfig, Step, connect, import_file

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
_SMALL, _STEPS_A_STATE, _PROJECTS, _USERS = 50, 10, 12, 500
# From a change of the address until the screen is drawn. It gives the error that the page shows, if any.
_GO = """async (hash) => {
  history.pushState(null, "", hash);
  dispatchEvent(new Event("popstate"));
  do await new Promise(requestAnimationFrame);
  while (document.querySelector("main").ariaBusy === "true");
  return document.querySelector("#error:not([hidden])")?.innerText;
}"""
_COUNT_REQUESTS = """{
  const plain = fetch;
  window.requestsUnderWay = 0;
  window.fetch = (...given) => (requestsUnderWay++, plain(...given).finally(() => requestsUnderWay--));
}"""

Screens = dict[str, dict[str, str]]


class Times(NamedTuple):
    """A screen's seconds. `whole` is the `first` visit with what it does not wait for, such as the judge."""

    first: float
    whole: float
    again: float
    after_a_write: float


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.explorer")
    parser.add_argument("logs", nargs="*", type=Path, help="runs of chats, as for benchmarks.chats")
    parser.add_argument("--turns", type=int, default=100_000, help="of chats, and as many steps of a planner")
    parser.add_argument("--store", type=Path, help="keep the store there, or use the one that is there")
    parser.add_argument("--quick", action="store_true", help="a small store, and one round")
    arguments = parser.parse_args()
    turns, rounds = (1000, 1) if arguments.quick else (arguments.turns, 3)
    runs = [run for path in arguments.logs for run in read_runs(path)] or made_up_runs()
    sizes = {"large": turns} | ({} if arguments.quick else {"small": turns // _SMALL})
    with TemporaryDirectory() as folder:
        config = MemoryConfig(path=arguments.store or Path(folder, "explorer.db"))
        if not (arguments.store and arguments.store.exists()):
            _fill(config, runs, sizes, Path(folder))
        with Server(config, GRAPHMEM_ANALYSIS_INTERVAL="0") as server, sync_playwright() as playwright:
            url = f"http://127.0.0.1:{server.port}"
            page = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=_QUIET
            ).new_page()
            page.add_init_script(_COUNT_REQUESTS)
            page.goto(f"{url}/#policy=experience")
            times = {size: _measure(page, url, size, runs, rounds) for size in sizes}
    titles = "First", "First, with what loads later", "Again", "After a write", "Again, over the small policy"
    print(f"| Seconds, at {turns:,} turns or steps | {' | '.join(titles)} |\n{'|---' * 6}|")
    for name, own in times["large"].items():
        ratio = f"{own.again / times['small'][name].again:.1f}×" if "small" in times else ""
        print(f"| {name} | {' | '.join(f'{each:.2f}' for each in own)} | {ratio} |")


def _fill(config: MemoryConfig, runs: list[Run], sizes: dict[str, int], folder: Path) -> None:
    with AgentMemory(config) as memory:
        for size, turns in sizes.items():
            (log := folder / f"{size}.jsonl").write_text("".join(_lines(runs, turns)), encoding="utf-8")
            import_file(memory, log, policy=f"{size} chats")
            memory.policy(f"{size} steps").record_steps(_walks(turns))
            for kind in ("chats", "steps"):
                memory.policy(f"{size} {kind}").analyze_if_due()
            memory.policy(f"{size} chats").learn()
        memory.experience.write("a task", "a lesson")


def _lines(runs: list[Run], turns: int) -> Iterator[str]:
    for number, run in enumerate(reworded(runs)):
        whose = {"user": f"user-{number % _USERS}", "project": f"project-{number % _PROJECTS}"}
        yield f"{json.dumps({'id': f'chat-{number}', **run._asdict(), **whose})}\n"
        if (turns := turns - len(run.turns)) <= 0:
            return


def _walks(steps: int) -> Iterator[Step]:
    """Episodes of ten steps among states that recur, in which an action mostly leads to one state."""
    draw, states = random.Random(0), sentences(steps // _STEPS_A_STATE, 0)
    for episode in range(steps // 10):
        at = draw.randrange(len(states) // 10)
        for step in range(10):
            action, context = draw.randrange(3), {"project": f"project-{episode % _PROJECTS}"}
            reward = float(step == 9 and at % 2)
            yield Step(
                states[at],
                ACTIONS[action],
                reward,
                episode=str(episode),
                terminated=step == 9,
                context=context,
            )
            at = (3 * at + action + (draw.random() < 0.1)) % len(states)


def _measure(page: Page, url: str, size: str, runs: list[Run], rounds: int) -> dict[str, Times]:
    times, numbers, (start, goal, avoided) = {}, itertools.count(time.time_ns()), sentences(20, 0)[::7]
    with connect(url) as memory:
        chats, steps = memory.policy(f"{size} chats"), memory.policy(f"{size} steps")
        writes = {
            chats.name: lambda: chats.record_chat(runs[0].messages, episode=str(next(numbers)), reward=1),
            steps.name: lambda: steps.record_steps([Step(start, ACTIONS[0], next_state=avoided)]),
        }
        for policy, screens in [(chats, _of_chats(runs)), (steps, _of_steps(start, goal, avoided))]:
            own = {name: {"policy": policy.name, **address} for name, address in screens.items()}
            times |= _of_policy(page, own, writes[policy.name], rounds)
    return times


def _of_policy(page: Page, screens: Screens, write: Callable[[], object], rounds: int) -> dict[str, Times]:
    def seconds(address: dict[str, str], before: Callable[[], object] = lambda: None) -> list[float]:
        before()
        started = time.perf_counter()
        if error := page.evaluate(_GO, f"#{urlencode(address)}"):
            sys.exit(f"{address} shows an error: {error}")
        taken = time.perf_counter() - started
        page.wait_for_function("() => !window.requestsUnderWay", timeout=0)
        return [taken, time.perf_counter() - started]

    first = {name: seconds(address) for name, address in screens.items()}
    again = [{name: seconds(address) for name, address in screens.items()} for _ in range(rounds)]
    written = [{name: seconds(address, write) for name, address in screens.items()} for _ in range(rounds)]
    return {
        name: Times(*first[name], *(median(each[name][0] for each in some) for some in (again, written)))
        for name in screens
    }


def _of_chats(runs: list[Run]) -> Screens:
    run = max(runs[:50], key=lambda each: len(each.turns))
    return {
        "Chats: opening the policy, at its overview": {},
        "The overview of one project": {"context": '{"project": "project-1"}'},
        "The overview, compared by agent": {"by": "agent"},
        "The map": {"view": "map"},
        "The episodes": {"view": "episodes"},
        "A search": {"view": "episodes", "text": "cancel"},
        "A transcript": {"view": "episode", "id": "chat-1"},
        "Ask, with a request": {"state": run.messages[0]["content"]},
        "Ask, with a chat": {"state": json.dumps(run.messages[: run.turns[-1]])},
        "The lessons": {"view": "lessons"},
        "The rules": {"view": "rules"},
    }


def _of_steps(start: str, goal: str, avoided: str) -> Screens:
    return {
        "A planner: opening the policy, at its overview": {},
        "Its map": {"view": "map"},
        "Its episodes": {"view": "episodes"},
        "A search of its steps": {"view": "episodes", "text": start.split()[-1]},
        "One episode": {"view": "episode", "id": "1"},
        "Ask": {"state": start},
        "Ask, with a goal and a state to avoid": {"state": start, "goal": goal, "avoidStates": avoided},
        "Ask, with a filter": {"state": start, "where": "project=project-1"},
    }


if __name__ == "__main__":
    main()
