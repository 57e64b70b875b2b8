import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from graphmem import AgentMemory, NotFoundError, StoreError
from graphmem.store import open_store
from graphmem.store.arango import layout
from tests.support.embedders import WordEmbedder
from tests.support.internals import core_of
from tests.support.standin import StandIn
from tests.support.stores import as_user, driver

LAYOUT = Path(__file__).parents[3] / "schema" / "arango.json"


def problems(mem):
    return {finding.check: finding for finding in core_of(mem).store.check() if finding.status != "ok"}


def create_database(config):
    with driver(config.arango, "_system") as system:
        system.create_database(config.arango.database)


def test_the_layout_is_the_one_written_out():
    described = json.dumps(layout.describe(), indent=2) + "\n"
    assert LAYOUT.read_text() == described, "Write json.dumps(layout.describe(), indent=2) there."


def test_first_use_creates_that_layout_also_when_several_start_at_once(config, db):
    def start(number):
        with AgentMemory(config, WordEmbedder(16)) as mem:
            mem.record_reward("here", "go", number)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(start, range(6)))
    assert db.collection("reward_nodes").count() == 6
    written = json.loads(LAYOUT.read_text())
    assert {c["name"]: c["type"] for c in db.collections() if not c["system"]} == {
        name: collection["type"] for name, collection in written["collections"].items()
    }
    for name, collection in written["collections"].items():
        indexes = [
            index["fields"] for index in db.collection(name).indexes() if index["type"] == "persistent"
        ]
        assert sorted(indexes) == sorted(collection["persistent_indexes"])
        assert db.collection(name).properties()["sync"]
    assert {graph["name"] for graph in db.graphs()} == written["graphs"].keys()


def test_without_create_nothing_is_created(config, db):
    with pytest.raises(NotFoundError, match=config.arango.database):
        open_store(replace(config, create=False))
    create_database(config)
    with pytest.raises(NotFoundError):
        open_store(replace(config, create=False))
    assert not db.has_collection("store_meta")


def test_another_programs_collections_are_left_alone(config, db):
    create_database(config)
    db.create_collection("reward_nodes")
    with pytest.raises(StoreError, match="did not create"):
        open_store(config)
    assert not db.has_collection("store_meta")


def test_a_newer_format_is_refused(config, mem, db):
    db.collection("store_meta").update({"_key": "format", "version": layout.FORMAT_VERSION + 1})
    with pytest.raises(StoreError, match=rf"version {layout.FORMAT_VERSION + 1}.*Upgrade"):
        open_store(config)


def test_rights_to_one_existing_database_are_enough():
    with StandIn(password="secret") as server, server.database() as config:
        create_database(config)
        with AgentMemory(as_user(config, "rw"), WordEmbedder(16)) as mem:
            mem.record_reward("the battery is low", "charge", 1)
            assert problems(mem) == {}
        with AgentMemory(as_user(config, "ro"), WordEmbedder(16)) as mem:
            assert mem.policy().best_action("the battery is very low").action == "charge"
            assert problems(mem)["rights"].status == "failure"
            with pytest.raises(StoreError, match="Grant the user"):
                mem.record_reward("here", "go", 1)


def test_a_read_only_users_writes_are_refused_with_the_cause_and_are_no_outage():
    with StandIn(password="secret") as server, server.database() as config:
        with AgentMemory(config, WordEmbedder(16)) as mem:
            mem.record_reward("the battery is low", "charge", 1, id="kept")
        with AgentMemory(as_user(config, "ro"), WordEmbedder(16)) as mem:
            for write in (
                lambda: mem.record_reward("here", "go", 1),
                lambda: mem.reward.delete("kept"),
                mem.policy().analyze,
                mem.policy().delete,
            ):
                with pytest.raises(StoreError, match=r"may only read.*read-only mode") as raised:
                    write()
                assert raised.value.code == "STORE_ERROR"
            assert mem.reward.retrieve("kept")


def test_cluster_settings_reach_the_new_database():
    with StandIn("--cluster") as server:
        for one_shard in (True, False):
            with server.database() as config, driver(config.arango) as db:
                arango = replace(config.arango, replication_factor=3, write_concern=2, one_shard=one_shard)
                with AgentMemory(replace(config, arango=arango)) as mem:
                    assert problems(mem).keys() == (set() if one_shard else {"cluster"})
                for properties in (db.properties(), db.collection("reward_nodes").properties()):
                    assert (properties["replication_factor"], properties["write_concern"]) == (3, 2)


def test_the_cure_for_dangling_edges_works(mem, db):
    ids = [mem.record_reward(state, "go", 0).id for state in "abc"]
    for source, target in ((0, 1), (1, 2), (0, 0)):
        mem.reward.record_transition(ids[source], ids[target], "go")
    assert problems(mem) == {}
    db.collection("reward_nodes").delete(ids[1])
    assert [node["id"] for node in mem.reward.get_successor_states(ids[0], depth=5)] == [ids[0]]
    finding = problems(mem)["edges"]
    assert (finding.status, finding.detail[:7]) == ("failure", "2 edges")
    db.aql.execute(finding.cure.partition(": ")[2])
    assert (problems(mem), db.collection("memory_relations").count()) == ({}, 1)


def test_the_cure_for_a_lost_index_or_graph_works(config, mem, db):
    db.collection("reward_nodes").delete_index("by_state_id")
    db.delete_graph("state_graph")
    finding = problems(mem)["layout"]
    assert "state_id" in finding.detail and "state_graph" in finding.detail
    db.delete_document(next(word for word in finding.cure.split() if "/" in word))
    open_store(config).close()
    assert problems(mem) == {}
