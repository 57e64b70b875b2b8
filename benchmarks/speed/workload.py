"""The memories that every system stores, and the stores that hold them for graphmem."""

import contextlib
import json
import os
import random
import subprocess
import sys
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.speed import corpus
from graphmem import ArangoConfig, MemoryConfig, Step
from graphmem.config import DEFAULT_MODEL
from graphmem.embedders.models import load_model
from graphmem.embedders.protocol import Vectors, unit

BATCH = 5000


@dataclass(frozen=True)
class Run:
    size: int
    folder: Path
    peers: bool
    arango_url: str | None

    @contextlib.contextmanager
    def store(self) -> Iterator[MemoryConfig]:
        """An empty store, removed afterwards."""
        name = f"speed_{uuid.uuid4().hex}"
        if self.arango_url is None:
            try:
                yield MemoryConfig(path=self.folder / name)
            finally:
                for file in self.folder.glob(f"{name}*"):
                    file.unlink()
            return
        from arango.client import ArangoClient

        arango = ArangoConfig.from_env(url=self.arango_url, database=name)
        try:
            yield MemoryConfig(arango=arango)
        finally:
            system = ArangoClient(self.arango_url).db("_system", arango.username, arango.password)
            system.delete_database(name, ignore_missing=True)


def environment(config: MemoryConfig) -> dict[str, str]:
    """For another process on that store."""
    inherited = {k: v for k, v in os.environ.items() if k not in ("GRAPHMEM_DB", "GRAPHMEM_ARANGO_URL")}
    if config.arango is None:
        return inherited | {"GRAPHMEM_DB": str(config.path)}
    return inherited | {
        "GRAPHMEM_ARANGO_URL": config.arango.url,
        "GRAPHMEM_ARANGO_DATABASE": config.arango.database,
    }


def run_child(program: str, env: dict[str, str], *arguments: str) -> dict[str, float]:
    """Run Python code that may fill `result`. Gives that, and its peak memory as `peak_mb` (Linux)."""
    report = """
import json, os
status = dict(line.split(':') for line in open('/proc/self/status'))
print(json.dumps(result | {'peak_mb': int(status['VmHWM'].split()[0]) / 1024}), flush=True)
os._exit(0)"""
    command = [sys.executable, "-c", f"result = {{}}\n{program}{report}", *arguments]
    result: dict[str, float] = json.loads(subprocess.run(command, env=env, check=True, stdout=-1).stdout)
    return result


def episodes(texts: list[str]) -> list[Step]:
    """Ten steps each, over ten actions. Half of them end in a reward of 1."""
    draw = random.Random(0)
    return [
        Step(
            text,
            action_at(i),
            float(i % 10 == 9 and draw.random() < 0.5),
            episode=f"episode {i // 10}",
            terminated=i % 10 == 9,
        )
        for i, text in enumerate(texts)
    ]


def action_at(i: int) -> str:
    return corpus.ACTIONS[i * 7 % 10]


class CachedEmbedder:
    """The default model, with the vectors of some memories ready.

    Past the first `real` memories, a vector is derived: a real one plus half of another.
    """

    def __init__(self, texts: list[str], real: int) -> None:
        observations = [f"{text}\n{action_at(i)}" for i, text in enumerate(texts)]
        self.states, self.observations = (
            _extended(corpus.embeddings(of[:real]), len(of)) for of in (texts, observations)
        )
        self._ready = dict(zip(texts, self.states, strict=True))
        self._ready.update(zip(observations, self.observations, strict=True))

    def add(self, texts: list[str]) -> Vectors:
        vectors = corpus.embeddings(texts)
        self._ready.update(zip(texts, vectors, strict=True))
        return vectors

    def embed_batch(self, texts: list[str]) -> Vectors:
        if all(text in self._ready for text in texts):
            return np.array([self._ready[text] for text in texts])
        return np.asarray(load_model(DEFAULT_MODEL).embed_batch(texts))


def _extended(real: Vectors, size: int) -> Vectors:
    draw, vectors = np.random.default_rng(0), np.empty((size, real.shape[1]), np.float32)
    for start in range(0, size, len(real)):
        part = unit(real + real[draw.permutation(len(real))] / 2) if start else real
        vectors[start : start + len(real)] = part[: size - start]
    return vectors


def recall(found: list[list[int]], vectors: Vectors, queries: Vectors, k: int) -> str:
    """The share of the exact `k` nearest that was found, given as rows of `vectors`."""
    exact = (np.argpartition(vectors @ query, -k)[-k:] for query in queries)
    return f"{np.mean([np.isin(best, rows).mean() for best, rows in zip(exact, found, strict=True)]):.3f}"
