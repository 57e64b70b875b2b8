import contextlib
import sqlite3

import pytest

from graphmem import AgentMemory, MemoryConfig, Step
from graphmem.store.sqlite import segments
from tests.support.embedders import WordEmbedder
from tests.support.internals import core_of


@pytest.fixture(params=[1, 500], ids=["many keys", "few keys"])
def mem(request, tmp_path, monkeypatch):
    monkeypatch.setattr(segments, "_MANY_KEYS", request.param)
    with AgentMemory(MemoryConfig(path=tmp_path / "m.db"), WordEmbedder()) as mem:
        yield mem


def sql(mem, statement):
    with contextlib.closing(sqlite3.connect(core_of(mem).config.path)) as db, db:
        return db.execute(statement).fetchall()


def record_in_a_later_segment(mem, *steps):
    """As if a million steps had come and gone."""
    sql(mem, "UPDATE policies SET written = written + 1000000")
    sql(mem, "UPDATE sqlite_sequence SET seq = seq + 2000000 WHERE name = 'vectors'")
    mem.policy().record_steps(steps)


def test_a_text_keeps_one_vector_and_finds_its_nodes_in_every_segment(mem):
    for number, other in enumerate(["red", "green", "blue"]):
        record_in_a_later_segment(mem, Step("disk full", "clean", number, id=str(number)), Step(other, "go"))
    assert sql(mem, "SELECT count(*), count(DISTINCT id >> 18) FROM vectors") == [(8, 3)]
    assert [node.id for node in mem.reward.search("disk full clean", top_k=2)] == ["0", "1"]
    assert mem.reward.get_best_action("disk full", top_k=1) == ("clean", 1)


def test_a_vector_goes_with_its_last_node_and_can_come_back(mem):
    for id in "ab":
        record_in_a_later_segment(mem, Step("disk full", "clean", 1, id=id), Step(f"other {id}", "go"))
    mem.record_reward("other b", "go", 0)
    for id, vectors in (("a", 6), ("b", 4)):
        mem.reward.delete(id)
        assert sql(mem, "SELECT count(*) FROM vectors") == [(vectors,)]
    assert mem.policy().best_action("the disk is full") is None
    mem.record_reward("disk full", "clean", 1)
    assert mem.policy().best_action("the disk is full").action == "clean"


@pytest.mark.parametrize(
    ("query", "index"),
    [
        (f"nodes WHERE {segments.ALL_NODES} AND state_id = 1", "nodes_by_state (<expr>=? AND state_id=?)"),
        (f"nodes WHERE {segments.ALL_NODES} AND observation_id = 1", "(<expr>=? AND observation_id=?)"),
        (f"vectors WHERE {segments.ALL_VECTORS} AND kind = 0 AND key = 1", "(<expr>=? AND kind=? AND key=?)"),
    ],
    ids=["state", "observation", "vector"],
)
def test_a_look_up_reads_no_whole_table(mem, query, index):
    assert index in str(sql(mem, f"EXPLAIN QUERY PLAN SELECT * FROM {query}"))
