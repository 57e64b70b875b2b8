"""python -m benchmarks.report [LOG...] [--quick] [--cost TURNS]"""

import argparse
import sys
from pathlib import Path

from benchmarks.chats.logs import read_runs
from benchmarks.report.cost import print_cost
from benchmarks.report.habits import print_habits
from benchmarks.report.lift import print_lift
from benchmarks.report.logs import planted_runs

parser = argparse.ArgumentParser(prog="python -m benchmarks.report")
parser.add_argument("logs", nargs="*", type=Path, help="runs of chats, as for benchmarks.chats")
parser.add_argument("--quick", action="store_true", help="fewer trials")
parser.add_argument("--cost", type=int, metavar="TURNS", help="only time it, on that many turns")
arguments = parser.parse_args()

logs = {path.name.partition(".")[0]: read_runs(path) for path in arguments.logs}
if arguments.cost:
    print_cost([run for runs in logs.values() for run in runs] or planted_runs(0), arguments.cost)
else:
    has_passed = print_habits(logs, 20 if arguments.quick else 100)
    print()
    has_passed &= print_lift(40 if arguments.quick else 1000)
    sys.exit(0 if has_passed else "A promise of the report was broken.")
