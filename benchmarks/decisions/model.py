"""The default model behind a cache on disk, so that a text is embedded once for all rows and runs."""

import sqlite3
from collections.abc import Iterable

import numpy as np

from benchmarks.speed.corpus import CACHE
from graphmem import Step
from graphmem.config import DEFAULT_MODEL
from graphmem.embedders.models import load_model
from graphmem.records.identity import observation_text


class CachedModel:
    def __init__(self) -> None:
        CACHE.mkdir(parents=True, exist_ok=True)
        self._disk = sqlite3.connect(CACHE / "decisions.db", timeout=60, check_same_thread=False)
        self._disk.execute("PRAGMA synchronous = OFF")
        self._disk.execute("CREATE TABLE IF NOT EXISTS vectors (text TEXT PRIMARY KEY, vector BLOB)")
        self._unsearched: set[str] = set()

    def skip_observations(self, steps: Iterable[Step]) -> None:
        """A step's observation vector serves only `search`, which no row calls. These get the zero vector."""
        self._unsearched = {observation_text(step.state, step.action, step.outcome) for step in steps}

    def embed_batch(self, texts: list[str]) -> np.ndarray:
        found = {text: self._stored(text) for text in texts}
        if missing := [text for text, vector in found.items() if vector is None]:
            new = dict(zip(missing, map(bytes, load_model(DEFAULT_MODEL).embed_batch(missing)), strict=True))
            with self._disk:
                self._disk.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", new.items())
            found |= new
        return np.array([np.frombuffer(found[text], np.float32) for text in texts])

    def _stored(self, text: str) -> bytes | None:
        if text in self._unsearched:
            return bytes(4 * 384)
        row = self._disk.execute("SELECT vector FROM vectors WHERE text = ?", [text]).fetchone()
        return row and row[0]
