"""Does an import scale? `python -m benchmarks.importing`

Ten times the rows may take at most twelve times as long, and the reader's memory may not grow with the file.
A cheap embedder stands in for the model, whose time would hide all else, and the analysis is left out.
"""

import argparse
import csv
import json
import multiprocessing
import random
import resource
import sys
import tempfile
import time
import zlib
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from graphmem import AgentMemory, MemoryConfig, import_file

STEPS_PER_EPISODE = 10
# 5,000 bytes a step, so that the long log has 1 GB.
PRINTED_LINES = 118
MOST_TIME_RATIO = 12
# Buffers of fixed size fill first: the scratch databases' caches, and the 8 MB that tell the encoding.
MOST_GROWTH_MB = 24


class TableEmbedder:
    """An embedder that sums two rows of a random table. Its vectors are as long as the default model's."""

    def __init__(self):
        self.table = np.random.default_rng(0).normal(size=(1024, 384)).astype(np.float32)

    def embed_batch(self, texts):
        digests = np.array([zlib.crc32(text.encode()) for text in texts])
        return self.table[digests % 1024] + self.table[digests // 1024 % 1024]


def steps(rows):
    """So many steps as rows of a table. No state repeats, which is the costly case."""
    draw = random.Random(0)
    for number in range(rows):
        yield {
            "episode": number // STEPS_PER_EPISODE,
            "state": f"Ticket {number}: service {draw.randrange(50)} is slow, and the queue keeps growing",
            "action": f"remedy {draw.randrange(12)}",
            "reward": round(draw.uniform(-1, 1), 2),
            "done": number % STEPS_PER_EPISODE == STEPS_PER_EPISODE - 1,
            "timestamp": time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(1_700_000_000 + number)),
        }


def runs(rows):
    messages = []
    for step in steps(rows):
        call = {"function": {"name": step["action"], "arguments": '{"force": true}'}}
        messages += [{"role": "user", "content": step["state"]}, {"role": "assistant", "tool_calls": [call]}]
        if step["done"]:
            yield {"task_id": step["episode"], "reward": step["reward"], "messages": messages}
            messages = []


def write_csv(out, rows):
    writer = csv.DictWriter(out, next(steps(1)))
    writer.writeheader()
    writer.writerows(steps(rows))


def write_array(out, items):
    out.writelines(f"{',' if number else '['}\n{json.dumps(item)}" for number, item in enumerate(items))
    out.write("\n]")


def write_sessions(out, rows):
    """Write the steps as Claude Code's sessions, all in one file. Tools' output is most of such a log."""
    printed = "".join(f"{line:4} total += price(item, {line}) * count\n" for line in range(PRINTED_LINES))
    for number, step in enumerate(steps(rows)):
        use = {"type": "tool_use", "id": str(number), "name": step["action"], "input": {"force": True}}
        answer = {"type": "tool_result", "tool_use_id": str(number), "content": f"{number}\n{printed}"}
        for role, content in (("user", step["state"]), ("assistant", [use]), ("user", [answer])):
            line = {
                "type": role,
                "sessionId": str(step["episode"]),
                "message": {"role": role, "content": content},
            }
            out.write(f"{json.dumps(line)}\n")


WRITERS = {
    "CSV": write_csv,
    "JSON Lines": lambda out, rows: out.writelines(f"{json.dumps(step)}\n" for step in steps(rows)),
    "JSON": lambda out, rows: write_array(out, steps(rows)),
    "chats in JSON": lambda out, rows: write_array(out, runs(rows)),
    "Claude Code": write_sessions,
}


def measure(path, rows):
    """The import's seconds, and the process's peak megabytes before its first write."""
    peaks = []

    def watch(stage, share):
        if stage in ("Checking", "Comparing"):
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            peaks[:] = [peak / (2**20 if sys.platform == "darwin" else 2**10)]

    with AgentMemory(MemoryConfig(path=path.with_suffix(".db")), TableEmbedder()) as memory:
        started = time.perf_counter()
        report = import_file(memory, path, analyze=False, progress=watch)
        seconds = time.perf_counter() - started
        assert report.added == memory.reward.get_policy_summary()["total"] == rows
    return seconds, peaks[0]


def measure_apart(write, rows):
    """Write a log and `measure` its import in a new process, so that no earlier peak of memory counts."""
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, spawn) as process:
        path = Path(folder, "log")
        with path.open("w", newline="") as out:
            write(out, rows)
        return process.submit(measure, path, rows).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a small size: only proves that it runs")
    quick = parser.parse_args().quick
    few, many, around = (100, 1000, 1) if quick else (20_000, 200_000, 2)
    print(
        f"| Format | {few:,} steps | {many:,} steps | Ratio | Reader's peak memory |\n|---|---|---|---|---|"
    )
    missed = []
    for name, write in WRITERS.items():
        # One short run is at the mercy of the machine's drift, so several lie around the long one.
        before = [measure_apart(write, few) for _ in range(around)]
        long, large = measure_apart(write, many)
        short, small = np.mean(before + [measure_apart(write, few) for _ in range(around)], axis=0)
        times = f"{short:.2f} s | {long:.2f} s | {long / short:.1f}"
        print(f"| {name} | {times} | {small:.0f} MB, then {large:.0f} MB |", flush=True)
        if long / short > MOST_TIME_RATIO or large - small > MOST_GROWTH_MB:
            missed.append(name)
    if missed and not quick:
        sys.exit(f"A target was missed for: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
