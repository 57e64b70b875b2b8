"""Print how well lessons are written and judged. It exits with 1 if a quick run shows a fault."""

import argparse
import json
import sys
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.chats.logs import HashedWords, read_runs
from benchmarks.decisions.model import CachedModel
from benchmarks.lessons import cost, logs, trials
from benchmarks.live.agents import Answers
from benchmarks.live.results import interval
from benchmarks.report.logs import PLANTED, planted_runs
from benchmarks.speed.corpus import CACHE

PARTS = ("trials", "success", "logs", "cost", "spread", "writer")
_MEMRL_SHOWS = (2, 3, 4)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.lessons", description=__doc__)
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=PARTS)
    add("--logs", nargs="+", type=Path, default=[], help="logs of rated runs, as benchmarks.chats reads them")
    add("--tasks", type=Path, help="LifelongAgentBench's task texts, for the spread of their cosines")
    add("--episodes", type=int, default=4000, help="how many the comparison with MemRL plays")
    add("--writer", help="a model that words the logs' lessons, as benchmarks.live takes one with --local")
    add("--show", action="store_true", help="print each lesson that a log gives")
    add("--quick", action="store_true", help="one short run of the trial and of the search")
    options = parser.parse_args()
    if options.quick:
        return _quick()
    if "trials" in options.parts:
        _trials()
    if "success" in options.parts:
        _success(options.episodes)
    if "logs" in options.parts:
        _logs(options.logs, options.show)
    if "cost" in options.parts:
        _cost(options.logs)
    if "spread" in options.parts and options.tasks:
        _spread(options.tasks)
    if "writer" in options.parts and options.writer:
        _writer(options.logs, options.writer, options.show)
    return 0


def _quick() -> int:
    settled, runs = trials.settled_pair(0), planted_runs(0)
    lessons, _ = logs.lessons_of(runs, HashedWords())
    is_fooled = logs.is_fooled(runs, HashedWords(), 0)
    print(f"Settled at episode {settled}. Shuffled ratings gave a lesson: {is_fooled}.")
    print(*(each.experience for each in lessons), sep="\n")
    return int(settled is None or is_fooled or not any(PLANTED in each.experience for each in lessons))


def _trials() -> None:
    settled = [each for each in map(trials.settled_pair, range(20)) if each]
    print(f"+30 and -30 points, settled within 400: {len(settled)} of 20, at a median of {median(settled)}")
    proven = sum(map(trials.is_ever_proven, range(20)))
    print(f"Worth nothing, ever proven in 2,000: {proven} of 20", flush=True)
    faded = [each for each in map(trials.episodes_to_fade, range(10)) if each]
    print(f"No longer helping, back on trial within 600: {len(faded)} of 10, at a median of {median(faded)}")


def _success(episodes: int) -> None:
    shows = " | ".join(f"MemRL, {each} shown | Lead" for each in _MEMRL_SHOWS)
    print(f"\n| Lessons | Episodes | graphmem | {shows} |\n|{'---|' * (3 + 2 * len(_MEMRL_SHOWS))}")
    for mix in trials.MIXES:
        ours, *theirs = (
            100 * np.array([trials.success(seed, mix, episodes, shown) for seed in range(5)])
            for shown in (None, *_MEMRL_SHOWS)
        )
        for half, name in enumerate(("All", "Second half")):
            cells = (
                f"{each[:, half].mean():.1f} | {interval(ours[:, half] - each[:, half], 1)}"
                for each in theirs
            )
            print(f"| {mix} | {name} | {ours[:, half].mean():.1f} | {' | '.join(cells)} |", flush=True)


def _logs(paths: list[Path], show: bool) -> None:
    print("\n| Log | Runs | Lessons | Seconds | Shuffled, of 20 | Shuffled and growing, of 20 |")
    print("|---" * 6 + "|")
    embedder, named = CachedModel(), {path.name.partition(".")[0]: read_runs(path) for path in paths}
    for name, runs in {"generated": planted_runs(0), **named}.items():
        lessons, seconds = logs.lessons_of(runs, embedder)
        once, ever = (
            sum(test(runs, embedder, s) for s in range(20)) for test in (logs.is_fooled, logs.is_ever_fooled)
        )
        print(f"| {name} | {len(runs):,} | {len(lessons)} | {seconds:.1f} | {once} | {ever} |", flush=True)
        for lesson in lessons if show else ():
            print(f"- {lesson.experience}", file=sys.stderr)


def _cost(paths: list[Path]) -> None:
    for path in paths:
        found = cost.cost(read_runs(path), 100)
        print(
            f"{path.name}: advise takes {found.without:.1f} ms, and {found.with_lessons:.1f} with lessons: "
            f"{found.with_lessons / found.without:.2f}×, and {found.first_turn_ratio:.2f}× on first turns. "
            f"{found.shown_share:.0%} of turns show lessons, with {found.mean_tokens:.0f} tokens a turn "
            f"on average and {found.most_tokens} at most."
        )


def _writer(paths: list[Path], source: str, show: bool) -> None:
    from benchmarks.live.local_model import LocalModel

    model = LocalModel(source, Answers(CACHE / "writer.db"), in_8_bits=True)
    for path in paths:
        runs = read_runs(path)
        templates = [each.experience for each in logs.lessons_of(runs, CachedModel())[0]]
        lessons, asked = logs.written_by(model.write, runs, CachedModel())
        texts = [each.experience for each in lessons]
        worded, single = set(texts[: len(templates)]) - set(templates), texts[len(templates) :]
        print(
            f"{path.name}: it worded {len(worded)} of {len(templates)} lessons anew, "
            f"and wrote {len(single)} from {asked - len(templates)} single runs."
        )
        for text in texts if show else ():
            print(f"- {text}", file=sys.stderr)


def _spread(path: Path) -> None:
    tasks = list(map(json.loads, path.read_bytes().splitlines()))
    for suite in sorted({task["suite"] for task in tasks}):
        vectors = CachedModel().embed_batch([task["instruction"] for task in tasks if task["suite"] == suite])
        cosines = (vectors @ vectors.T)[np.triu_indices(len(vectors), 1)]
        print(f"{suite}: the cosines of {len(vectors)} tasks are {cosines.mean():.2f} ± {cosines.std():.2f}")


if __name__ == "__main__":
    sys.exit(main())
