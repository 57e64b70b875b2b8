"""Chroma and mem0 at their defaults, persistent, on the same embedding model and runtime as graphmem."""

import os
import uuid
from pathlib import Path
from types import SimpleNamespace

from benchmarks.speed.corpus import CACHE
from benchmarks.speed.workload import BATCH
from graphmem import Step
from graphmem.config import DEFAULT_MODEL
from graphmem.embedders.models import load_model
from graphmem.embedders.protocol import Vectors

os.environ |= {"ANONYMIZED_TELEMETRY": "False", "MEM0_TELEMETRY": "False", "MEM0_DIR": str(CACHE / "mem0")}

CHROMA_FIRST_ANSWER = """
import sys, chromadb
from graphmem.embedders.models import OnnxMiniLM
collection = chromadb.PersistentClient(sys.argv[2]).get_collection("memories")
query = OnnxMiniLM().embed_batch([sys.argv[1]])
assert collection.query(query_embeddings=query, n_results=20)["ids"][0]
"""


def embed(text: str) -> Vectors:
    return load_model(DEFAULT_MODEL).embed_batch([text])


class Chroma:
    def __init__(self, folder: Path) -> None:
        import chromadb

        self.folder = folder
        self._collection = chromadb.PersistentClient(folder).create_collection("memories")
        self._size = 0

    def add(self, steps: list[Step], vectors: Vectors | None = None) -> None:
        self._collection.add(
            ids=[str(self._size + i) for i in range(len(steps))],
            embeddings=embed(steps[0].state) if vectors is None else vectors,
            documents=[step.state for step in steps],
            metadatas=[{"action": step.action, "reward": step.reward} for step in steps],
        )
        self._size += len(steps)

    def query(self, text: str) -> list[int]:
        found = self._collection.query(query_embeddings=embed(text), n_results=20)
        return [int(id) for id in found["ids"][0]]


class Mem0:
    """Its loading is not measured, so it goes straight into its vector store, which is kept between runs."""

    def __init__(self, steps: list[Step], vectors: Vectors) -> None:
        from mem0 import Memory

        path, unused = CACHE / f"mem0-{len(steps)}", {"provider": "openai", "config": {"api_key": "unused"}}
        store = {"path": str(path), "on_disk": True, "embedding_model_dims": vectors.shape[1]}
        self._memory = Memory.from_config(
            {"vector_store": {"provider": "qdrant", "config": store}, "llm": unused, "embedder": unused}
        )
        self._memory.embedding_model = SimpleNamespace(embed=lambda text, action: embed(text)[0].tolist())
        loaded = self._memory.vector_store.client.count("mem0").count
        for start in range(loaded, len(steps), BATCH):
            rows = range(start, min(start + BATCH, len(steps)))
            self._memory.vector_store.insert(
                vectors[rows].tolist(),
                [{"data": steps[row].state, "user_id": "default"} for row in rows],
                [str(uuid.UUID(int=row)) for row in rows],
            )

    def search(self, text: str) -> list[int]:
        found = self._memory.search(text, filters={"user_id": "default"})
        return [uuid.UUID(result["id"]).int for result in found["results"]]
