"""Logs of runs, and an embedder that costs nothing."""

import gzip
import json
import random
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from graphmem import Step, steps_from_messages


class Run(NamedTuple):
    """One agent's rated attempt at a task."""

    task: str
    agent: str
    reward: float
    messages: list[dict[str, Any]]

    @property
    def turns(self) -> list[int]:
        """The places of the assistant's messages."""
        return [place for place, message in enumerate(self.messages) if message["role"] == "assistant"]

    def steps(self, episode: str | None = None) -> list[Step]:
        steps = steps_from_messages(self.messages, self.reward, episode=episode)
        return [replace(step, context={**(step.context or {}), "agent": self.agent}) for step in steps]


def read_runs(path: Path) -> list[Run]:
    """Read a log with one run a line: its `task`, `reward`, OpenAI's `messages` and perhaps `agent`."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines if line.strip()]
    runs = (Run(str(row["task"]), str(row.get("agent")), row["reward"], row["messages"]) for row in rows)
    return [run for run in runs if run.turns]


def write_runs(path: Path, runs: list[Run]) -> None:
    """Write a log that `read_runs` and `graphmem import` can read."""
    path.write_text("".join(f"{json.dumps(run._asdict())}\n" for run in runs), encoding="utf-8")


def made_up_runs(tasks: int = 30, tries: int = 5) -> list[Run]:
    """A small log with a known answer: a run succeeds if it looks the thing up before it acts."""
    draw, runs = random.Random(0), []
    things = ["order", "invoice", "booking", "subscription", "voucher"]
    for task in range(tasks):
        thing, verb = things[task % len(things)], ["cancel", "renew", "refund"][task % 3]
        detail = " ".join("".join(draw.choices("abcdefghij", k=6)) for _ in range(4))
        for _ in range(tries):
            is_careful = draw.random() < 0.5
            messages: list[dict[str, Any]] = [
                {"role": "user", "content": f"Please {verb} my {thing}: {detail}"}
            ]
            for tool, result in [(f"find_{thing}", "one is open")] * is_careful + [(verb, "done")]:
                call = {"function": {"name": tool, "arguments": "{}"}}
                messages += [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "content": result}]
            runs.append(
                Run(str(task), "", float(is_careful), [*messages, {"role": "assistant", "content": "Done."}])
            )
    return runs


class HashedWords:
    """An embedder that sums a random vector for each word, for quick runs and timings without the model."""

    def __init__(self) -> None:
        self._table = np.random.default_rng(0).standard_normal((8192, 64)).astype(np.float32)

    def embed_batch(self, texts: list[str]) -> np.ndarray:
        codes = ([zlib.crc32(word.encode()) % 8192 for word in text.split() or [""]] for text in texts)
        return np.array([self._table[each].sum(axis=0) for each in codes])
