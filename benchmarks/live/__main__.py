"""Play an agent with each kind of memory, from empty, and print how many tasks it solves."""

import argparse
import json
import sys
from contextlib import closing
from pathlib import Path

import httpx

from benchmarks.decisions.model import CachedModel
from benchmarks.live.agents import Agent, Answers, Endpoint, Scripted
from benchmarks.live.arms import ARMS
from benchmarks.live.greenhouse import GREENHOUSE
from benchmarks.live.oncall import ONCALL
from benchmarks.live.play import Played, play
from benchmarks.live.results import draw_curves, print_tables, second_half
from benchmarks.speed.corpus import CACHE

WORLDS = {world.name: world for world in (ONCALL, GREENHOUSE)}
_SCRIPT = "A scripted agent, and no language model"


def main() -> int:
    options = _options()
    agent, title = _agent(options)
    print(title)
    embedder, results = CachedModel(), {world: {arm: [] for arm in options.arms} for world in options.worlds}
    for seed in options.seeds:
        for name, arms in results.items():
            for arm, runs in arms.items():
                with closing(ARMS[arm](WORLDS[name], embedder)) as memory:
                    runs.append(list(play(WORLDS[name], agent, memory, seed, options.tasks)))
                print(
                    f"{name}, seed {seed}, {arm}: {second_half(runs)[-1]:.0f}%", file=sys.stderr, flush=True
                )
                if options.transcripts:
                    _write(options.transcripts / f"{name}-{arm}-{seed}.jsonl", runs[-1])
    print_tables(results)
    if options.curves:
        draw_curves(results, title, options.curves)
    leads = (second_half(arms["graphmem"]) - second_half(arms["none"]) for arms in results.values())
    return int(options.quick and any(lead.mean() <= 0 for lead in leads))


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.live", description=__doc__)
    agents, add = parser.add_mutually_exclusive_group(required=True), parser.add_argument
    agents.add_argument("--url", help="an OpenAI-compatible endpoint, such as http://127.0.0.1:11434/v1")
    agents.add_argument("--local", help="a model to run here: a GGUF file, a folder or a Hugging Face name")
    agents.add_argument("--scripted", action="store_true", help="a script in place of a model")
    agents.add_argument("--quick", action="store_true", help="one short scripted run; advice must help")
    add("--model", help="the model's name at the endpoint")
    add("--worlds", nargs="+", choices=WORLDS, default=list(WORLDS))
    add("--arms", nargs="+", choices=ARMS, default=list(ARMS))
    add("--seeds", nargs="+", type=int, default=[1, 2, 3])
    add("--tasks", type=int, default=150, help="how many tasks each run has")
    add("--int8", action="store_true", help="run the local model in 8 bits, for speed on an x86 processor")
    add("--answers", type=Path, default=CACHE / "live.db", help="where the model's answers are kept")
    add("--curves", type=Path, metavar="PNG", help="draw the learning curves")
    add("--transcripts", type=Path, metavar="FOLDER", help="write every task there, with its advice")
    options = parser.parse_args()
    if options.url and not options.model:
        parser.error("--url needs --model")
    if options.tasks < 2:
        parser.error("--tasks must be at least 2, so that a run has a second half")
    if options.quick:
        options.worlds, options.arms, options.seeds, options.tasks = list(WORLDS), list(ARMS), [0], 80
    return options


def _agent(options: argparse.Namespace) -> tuple[Agent, str]:
    if not (options.url or options.local):
        return Scripted(), _SCRIPT
    options.answers.parent.mkdir(parents=True, exist_ok=True)
    if options.url:
        return Endpoint(options.url, options.model, Answers(options.answers)), options.model
    from benchmarks.live.local_model import LocalModel

    model = LocalModel(options.local, Answers(options.answers), in_8_bits=options.int8)
    return model, Path(options.local).name


def _write(path: Path, run: list[Played]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(task._asdict())}\n" for task in run), encoding="utf-8")


if __name__ == "__main__":
    try:
        sys.exit(main())
    except httpx.TransportError as error:
        sys.exit(f"The endpoint did not answer: {error}. The answers so far are kept, so run this again.")
