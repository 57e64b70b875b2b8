import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from graphmem import AgentMemory, InvalidInputError, Step
from graphmem.store.arango import changes, layout, statements
from tests.support.embedders import WordEmbedder
from tests.support.internals import core_of
from tests.support.stores import environment

WRITER = """
import json, sys
from concurrent.futures import ThreadPoolExecutor
from graphmem import AgentMemory
from tests.support.embedders import WordEmbedder

def write(thread):
    episode = policy.episode(f"{sys.argv[1]} {thread}")
    for step in range(6):
        episode.record(f"room {step}", f"door {thread % 3}", thread - step)
    episode.finish(1)
    mem.record_reward("the same", "for all", 1, id="shared")
    mem.experience.feedback([lesson.id], 1)

with AgentMemory(embedder=WordEmbedder(16)) as mem, ThreadPoolExecutor(8) as pool:
    policy, lesson = mem.policy(), mem.experience.write("an intent", "a lesson", id="lesson")
    print("ready", flush=True), input()
    list(pool.map(write, range(8)))
    print("written", flush=True), input()
    print(json.dumps([policy.value_backup().value(f"room {step}") for step in range(6)]))
"""


@pytest.mark.slow
def test_two_processes_with_eight_writers_each_lose_and_double_nothing(config, db):
    options = {"env": os.environ | environment(config), "cwd": Path(__file__).parents[3], "text": True}
    options |= {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen([sys.executable, "-c", WRITER, "one"], **options) as one,
        subprocess.Popen([sys.executable, "-c", WRITER, "two"], **options) as two,
    ):
        for stage in ("ready\n", "written\n"):
            assert [process.stdout.readline() for process in (one, two)] == [stage, stage]
            for process in (one, two):
                print(file=process.stdin, flush=True)
        values = [json.loads(process.stdout.readline()) for process in (one, two)]
    with AgentMemory(config, WordEmbedder(16)) as mem:
        nodes = core_of(mem).store.nodes_in_order("default", limit=999)
        assert [node.position for node in nodes] == list(range(16 * 6 + 1))
        assert len({(node.episode, node.index) for node in nodes}) == len(nodes)
        assert db.collection("memory_relations").count() == 16 * 5
        assert mem.experience.retrieve("an intent")[0].uses == 16
        afresh = [mem.policy().value_backup().value(f"room {step}") for step in range(6)]
    assert values[0] == values[1] == pytest.approx(afresh)


def test_a_read_sees_each_write_of_another_replica(config, mem):
    with AgentMemory(config, WordEmbedder()) as other:
        for reward in range(1, 4):
            node = other.record_reward("here", f"go {reward}", reward)
            assert mem.policy().best_action("here").action == f"go {reward}"
        other.reward.delete(node.id)
        assert mem.policy().best_action("here").action == "go 2"


def test_the_log_is_trimmed_and_a_reader_past_its_end_reloads(mem, db, monkeypatch):
    monkeypatch.setattr(layout, "LOG_LENGTH", 4)
    store = core_of(mem).store
    ids = mem.policy().record_steps([Step(f"room {i}", "go") for i in range(6)])
    heads = []
    for id in ids[:5]:
        heads.append(store.head("default"))
        mem.reward.delete(id)
    assert db.collection("change_log").count() == 4
    within, beyond = store.changes("default", heads[1]), store.changes("default", heads[0])
    assert (within.reset, within.removed, within.rows) == (False, [1, 2, 3, 4], [])
    assert (beyond.reset, [row.id for row in beyond.rows]) == (True, ids[5:])


@pytest.mark.slow
def test_a_policy_of_2501_nodes_is_written_read_and_deleted_whole_in_pages(config, db, monkeypatch):
    monkeypatch.setattr(changes, "PAGE", 1000)
    monkeypatch.setattr(statements, "_PURGE_PAGE", 1000)
    monkeypatch.setattr(statements, "QUERY_BYTES", 2**19)
    with AgentMemory(config, WordEmbedder(4)) as mem:
        policy = mem.policy()
        ids = policy.record_steps([Step(f"room {i}", "go", 1, episode="e") for i in range(2501)])
        assert [node.id for node in mem.reward.get_by_policy("default", 9999)] == ids
        assert len(policy.plan("room 0", max_steps=9999).steps) == 2501
        assert len(core_of(mem).store.vectors("default", "state")[0]) == 2501
        assert policy.delete()
    assert {name for name in layout.COLLECTIONS if db.collection(name).count()} == {"store_meta"}


def test_a_batch_too_large_for_a_transaction_is_refused_whole(mem, monkeypatch):
    monkeypatch.setattr(statements, "TRANSACTION_BYTES", 2**20)
    with pytest.raises(InvalidInputError, match="transaction holds 1 MiB"):
        mem.policy().record_steps([Step(f"room {i}", "go") for i in range(1000)])
    assert mem.policies() == []
