"""The embedded store as a file, which tests copy, move and damage."""

import contextlib
import sqlite3

from graphmem import AgentMemory, MemoryConfig, Step
from graphmem.records.progress import unwatched
from graphmem.store import open_store
from graphmem.store.sqlite.schema import PAGE_SIZE
from tests.support.embedders import WordEmbedder


def opened(path, **settings):
    return AgentMemory(MemoryConfig(path=path, **settings), WordEmbedder())


def store_at(path, progress=unwatched, **settings):
    return contextlib.closing(open_store(MemoryConfig(path=path, **settings), progress))


def run_sql(path, script):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def rows_of(path, query):
    with contextlib.closing(sqlite3.connect(path)) as db:
        return db.execute(query).fetchall()


def files(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def write(mem, word, count=1):
    mem.policy().record_steps(Step(f"{word} {n}", "a", 1, id=f"{word}-{n}") for n in range(count))


def nodes_in(path):
    """Of a file that must be sound."""
    with opened(path, create=False) as mem:
        assert rows_of(path, "PRAGMA integrity_check") == [("ok",)]
        return mem.reward.get_policy_summary()["total"]


def root_of(path, name):
    return rows_of(path, f"SELECT rootpage FROM sqlite_master WHERE name = '{name}'")[0][0]


def page_with(path, text):
    return path.read_bytes().index(text) // PAGE_SIZE + 1


def destroy(path, page):
    with path.open("r+b") as file:
        file.seek((page - 1) * PAGE_SIZE)
        file.write(bytes(PAGE_SIZE))
