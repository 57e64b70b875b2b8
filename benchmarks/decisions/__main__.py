"""Score graphmem's decisions beside simpler recipes and the optimum. Prints a Markdown table."""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.decisions import table
from benchmarks.decisions.model import CachedModel
from benchmarks.decisions.rows import Row, quick_rows, rows
from benchmarks.decisions.trial import Trial


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.decisions", description=__doc__)
    add = parser.add_argument
    add(
        "--quick",
        action="store_true",
        help="six rows, without Java; fails if the mean of a row's seeds misses its target",
    )
    add("--only", nargs="+", metavar="TEXT", help="the rows whose names have one of these in them")
    add(
        "--seeds",
        type=int,
        nargs="+",
        metavar="N",
        help="default: from 0, as many as the row has",
    )
    add(
        "--tau-bench",
        type=Path,
        metavar="FILE",
        help="tau-bench's historical_trajectories/gpt-4o-airline.json",
    )
    add("--lifelong", type=Path, metavar="FILE", help="JSON lines with suite, instruction and skills")
    add(
        "--keep", type=Path, metavar="FOLDER", help="keep stores and results here, and go on from those in it"
    )
    add("--curves", type=Path, metavar="IMAGE", help="draw the learning curves")
    options = parser.parse_args()
    for file in (options.tau_bench, options.lifelong):
        if file and not file.is_file():
            parser.error(f"{file} is not a file")
    known = quick_rows() if options.quick else rows(options.tau_bench, options.lifelong)
    chosen = [row for row in known if not options.only or any(text in row.name for text in options.only)]
    if not chosen:
        parser.error(f"no such row; there are: {', '.join(row.name for row in known)}")
    model, finished = CachedModel(), []

    print(table.HEADING)
    for row in chosen:
        with tempfile.TemporaryDirectory() as scratch:
            results = [
                _result(row, seed, options.keep or Path(scratch), model)
                for seed in options.seeds or range(row.seeds)
            ]
        finished.append((row, results))
        print(*(table.line(figure, results) for figure in row.figures), sep="\n", flush=True)
    if options.curves:
        table.plot_curves(finished, options.curves)
    return int(
        options.quick and not all(table.is_met(f, found) for row, found in finished for f in row.figures)
    )


def _result(row: Row, seed: int, folder: Path, model: CachedModel) -> dict[str, object]:
    folder.mkdir(parents=True, exist_ok=True)
    file, started = folder / f"{row.name}-{seed}.json", time.monotonic()
    if not file.exists():
        file.write_text(json.dumps(row.run(Trial(seed, file.with_suffix(".db"), model))))
        print(f"{row.name}, seed {seed}: {time.monotonic() - started:.0f} s", file=sys.stderr)
    return json.loads(file.read_text())


if __name__ == "__main__":
    sys.exit(main())
