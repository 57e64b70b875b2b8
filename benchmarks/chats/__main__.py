"""Score advice and the judge on new tasks, beside simpler recipes. Prints a Markdown table for each log."""

import argparse
import sys
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks.chats.as_steps import print_as_steps
from benchmarks.chats.cost import print_cost
from benchmarks.chats.folds import draw_figures
from benchmarks.chats.importing import print_import_rates
from benchmarks.chats.logs import HashedWords, made_up_runs, read_runs, write_runs
from benchmarks.chats.texts import print_texts
from benchmarks.decisions.model import CachedModel

_ADVICE = ("commonest", "nearest")
_JUDGE = ("length", "shuffled", "agent")
_BASELINES = {
    "commonest": "commonest action",
    "nearest": "nearest state",
    "length": "run length",
    "shuffled": "shuffled ratings",
    "agent": "the agent alone",
}
# A row's title, its measure, what is measured, and the baselines.
_ROWS = [
    ("Agreement with successful runs, with `messages=`", "all", "messages", _ADVICE),
    ("The same, on turns that call a tool", "tools", "messages", _ADVICE),
    ("With `state_from_messages` alone", "all", "text", _ADVICE),
    ("The judge's AUC among the runs of one task", "auc", "judge", _JUDGE),
    ("The same, less each agent's mean value", "fair", "judge", _JUDGE[:2]),
    ("Points gained by keeping the best of four runs", "gain", "judge", _JUDGE),
    ("AUC at the first call, before it runs", "auc", "call", ()),
    ("The same, less each agent's mean value", "fair", "call", ()),
    ("AUC after a quarter of a run", "auc", "quarter", ()),
    ("The same, less each agent's mean value", "fair", "quarter", ()),
    ("AUC after half of it", "auc", "half", ()),
    ("The same, less each agent's mean value", "fair", "half", ()),
]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chats", description=__doc__)
    add = parser.add_argument
    add(
        "logs",
        type=Path,
        nargs="*",
        help="JSON lines, perhaps gzipped, with task, agent, reward and messages",
    )
    add("--draws", type=int, default=3, help="how many draws of the folds to average")
    add("--hashed-words", action="store_true", help="use a word hash in place of the default model")
    add(
        "--cost",
        type=int,
        metavar="TURNS",
        help="time the calls on so many reworded turns of the logs instead",
    )
    add("--as-steps", action="store_true", help="give the logs as plain steps, before and after an analysis")
    add("--texts", action="store_true", help="count what `advise` says, with true and with shuffled ratings")
    add("--import", dest="imports", action="store_true", help="time `graphmem import` on the logs instead")
    add("--quick", action="store_true", help="one draw on a made-up log; fails unless it beats the baselines")
    options = parser.parse_args()
    if missing := [str(log) for log in options.logs if not log.is_file()]:
        parser.error(f"{missing[0]} is not a file")
    if options.quick:
        found = draw_figures(made_up_runs(), HashedWords(), 0)
        _print_table("Made up", [found])
        with TemporaryDirectory() as folder:  # Too small to meet the target: it only proves that this runs.
            write_runs(log := Path(folder, "made-up.jsonl"), made_up_runs(tasks=12, tries=2))
            print_import_rates(log)
        return int(found["all messages"] <= found["all commonest"] or found["auc judge"] < 0.9)
    if not options.logs:
        parser.error("name a log, or give --quick")
    if options.cost:
        print_cost([run for log in options.logs for run in read_runs(log)], options.cost)
        return 0
    for log in options.logs:
        if options.imports:
            print_import_rates(log)
            continue
        runs = read_runs(log)
        model = HashedWords() if options.hashed_words else CachedModel()
        if options.texts:
            print_texts(log.name, runs, model)
        elif options.as_steps:
            print_as_steps(log.name, runs, model)
        else:
            _print_table(log.name, [draw_figures(runs, model, seed) for seed in range(options.draws)])
    return 0


def _print_table(title: str, draws: list[dict[str, float]]) -> None:
    def shown(name: str, *, with_range: bool = False) -> str:
        found, digits = [draw[name] for draw in draws], 1 if name.startswith("gain") else 3
        spread = (
            f" ({min(found):.{digits}f} to {max(found):.{digits}f})" if with_range and len(found) > 1 else ""
        )
        return f"{fmean(found):.{digits}f}{spread}"

    print(f"\n| {title} | graphmem | Beside |\n|---|---|---|")
    for row, measure, own, others in _ROWS:
        beside = ", ".join(f"{_BASELINES[other]} {shown(f'{measure} {other}')}" for other in others)
        print(f"| {row} | {shown(f'{measure} {own}', with_range=True)} | {beside} |", flush=True)


if __name__ == "__main__":
    sys.exit(main())
