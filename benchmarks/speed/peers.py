"""Chroma as its docs set it up for text embeddings, on the same model and runtime as graphmem."""

import os
from pathlib import Path

from graphmem import Step
from graphmem.config import DEFAULT_MODEL
from graphmem.embedders.models import load_model
from graphmem.embedders.protocol import Vectors

os.environ["ANONYMIZED_TELEMETRY"] = "False"

CHROMA_ANSWERS = """
import sys, time, chromadb
from graphmem.embedders.models import OnnxMiniLM
collection, model = chromadb.PersistentClient(sys.argv[1]).get_collection("memories"), OnnxMiniLM()
for wording in sys.argv[2:]:
    assert collection.query(query_embeddings=model.embed_batch([wording]), n_results=20)["ids"][0]
    result.setdefault("answered", time.time())
"""


def embed(text: str) -> Vectors:
    return load_model(DEFAULT_MODEL).embed_batch([text])


class Chroma:
    def __init__(self, folder: Path) -> None:
        import chromadb

        self.folder = folder
        self._collection = chromadb.PersistentClient(folder).get_or_create_collection(
            "memories", configuration={"hnsw": {"space": "cosine"}}, embedding_function=None
        )
        self._size = self._collection.count()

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

    def turn(self, step: Step, following: str) -> None:
        self.add([step])
        self.query(following)
