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
from benchmarks.speed.measure import state
from graphmem import AgentMemory, ArangoConfig, MemoryConfig, PolicySettings, Step
from graphmem.config import DEFAULT_MODEL
from graphmem.embedders.models import load_model
from graphmem.embedders.protocol import Vectors, unit
from graphmem.records.identity import state_id

BATCH = 5000

ANSWERS = """
import sys, time
from graphmem import AgentMemory
result["opened"] = time.time()
policy = AgentMemory().policy()
for wording in sys.argv[1:]:
    assert policy.best_action(wording)
    result.setdefault("answered", time.time())
"""


@dataclass(frozen=True)
class Run:
    size: int
    folder: Path
    peers: bool
    arango_url: str | None

    @property
    def rounds(self) -> int:
        return min(self.size // 30, 1000)

    @property
    def warm(self) -> int:
        """How many rounds are not counted. After a pause, Chroma takes a hundred to come up to speed."""
        return min(self.size // 100, 200)

    @contextlib.contextmanager
    def store(self) -> Iterator[MemoryConfig]:
        """An empty store, removed afterwards. No analysis starts by itself while something is timed."""
        name = f"speed_{uuid.uuid4().hex}"
        if self.arango_url is None:
            try:
                yield MemoryConfig(path=self.folder / name, auto_analyze=False)
            finally:
                for file in self.folder.glob(f"{name}*"):
                    file.unlink()
            return
        from arango.client import ArangoClient

        arango = ArangoConfig.from_env(url=self.arango_url, database=name)
        try:
            yield MemoryConfig(arango=arango, auto_analyze=False)
        finally:
            system = ArangoClient(self.arango_url).db("_system", arango.username, arango.password)
            system.delete_database(name, ignore_missing=True)


def environment(config: MemoryConfig) -> dict[str, str]:
    """The environment variables that point another process at that store."""
    inherited = {k: v for k, v in os.environ.items() if k not in ("GRAPHMEM_DB", "GRAPHMEM_ARANGO_URL")}
    inherited["GRAPHMEM_AUTO_ANALYZE"] = str(config.auto_analyze)
    if config.arango is None:
        return inherited | {"GRAPHMEM_DB": str(config.path)}
    return inherited | {
        "GRAPHMEM_ARANGO_URL": config.arango.url,
        "GRAPHMEM_ARANGO_DATABASE": config.arango.database,
    }


def remove_snapshot_files(config: MemoryConfig) -> None:
    for file in config.path.parent.glob(f"{config.path.name}-snapshot-*") if config.path else ():
        file.unlink()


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


def episodes(texts: list[str], name: str = "episode") -> list[Step]:
    """Episodes of ten steps through those texts, with ten actions. Half of them end in a reward of 1."""
    draw = random.Random(0)
    return [
        Step(
            text,
            action_at(i),
            float(i % 10 == 9 and draw.random() < 0.5),
            episode=f"{name} {i // 10}",
            terminated=i % 10 == 9,
        )
        for i, text in enumerate(texts)
    ]


def action_at(i: int) -> str:
    return corpus.ACTIONS[i * 7 % 10]


class CachedEmbedder:
    """The default model, with the vectors of some memories ready.

    Past the first `real` memories, a vector is derived: a real one plus half of another. A step's
    observation, which only `search` reads, gets its state's vector.
    """

    def __init__(self, texts: list[str], real: int) -> None:
        self.states = _extended(corpus.embeddings(texts[:real]), len(texts))
        self._ready = dict(zip(texts, self.states, strict=True))
        self._ready |= {f"{text}\n{action_at(i)}": self._ready[text] for i, text in enumerate(texts)}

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


def recall(found: list[list[int]], vectors: Vectors, queries: Vectors, limit: int) -> float:
    """The share of the exact nearest voters that were `found`, which has rows of `vectors` by query."""
    hits = []
    for start in range(0, len(queries), 50):
        for rows, cosines in zip(
            found[start : start + 50], queries[start : start + 50] @ vectors.T, strict=True
        ):
            best = np.argpartition(cosines, -limit)[-limit:]
            hits.append(np.isin(best[cosines[best] >= PolicySettings().min_similarity], rows))
    return float(np.concatenate(hits).mean())


def advice_recall(
    mem: AgentMemory,
    texts: list[str],
    vectors: Vectors,
    wordings: list[str],
    queries: Vectors,
    limit: int,
    peer: str = "",
    theirs: str = "",
) -> None:
    rows = {state_id("default", text, None): row for row, text in enumerate(texts)}
    least = PolicySettings().min_similarity
    hits = (mem._core.nearest_embedded_states("default", wording, limit, least) for wording in wordings)
    share = recall([[rows[hit.state_id] for hit in some] for some in hits], vectors, queries, limit)
    state(
        f"Recall of the {limit} nearest",
        f"{share:.3f}",
        peer,
        theirs,
        "≥ 0.99" + ", **missed**" * (share < 0.99),
    )
